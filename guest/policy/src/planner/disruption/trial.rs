//! Tries one move on the fleet, and keeps it or takes it back.

use std::fmt;

use bayplan_contract::words::capacity;
use bayplan_contract::{Move, Removal, keys};

use super::Shrinker;
use super::candidates::Candidate;
use crate::planner::alternatives::dearest_needed;
use crate::planner::fleet::Mark;
use crate::planner::phrases::counted;
use crate::planner::placing::{self, Style};
use crate::planner::rejections::Rejections;
use crate::planner::{headroom, moves, sizes};

/// The packer's steps for one trial, for each unit of effort.
const STEPS_PER_EFFORT: u64 = 8_000;

/// Why a move is not made. Reads as a phrase that follows "it".
pub(super) enum Failure {
    /// With the reason, if anybody asked.
    Homeless(Option<String>),
    NoSaving {
        now: f64,
        then: f64,
        least: f64,
        priced: bool,
        ranking: Option<Ranking>,
    },
    Incomparable,
    Doubtful,
    Estimated,
    Untried,
    /// For the size of the pool with this name.
    Needed(String),
    /// It has no pod, but room that this asks for.
    HoldsHeadroom(String),
    /// Its pods would take the room that this asks for.
    CrowdsOut(String),
    /// By the commitment with this name.
    PaidFor(String),
}

/// How the costs of a move differ from the catalog's prices, which are what the operator pays.
pub(super) struct Ranking {
    /// Such as `the policy ranks`.
    ranker: String,
    /// What the old nodes, and the new ones, cost more than they are ranked at.
    old: f64,
    new: f64,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Homeless(None) => write!(f, "runs a pod that would get no other node"),
            Self::Homeless(Some(why)) => write!(f, "runs a pod that would get no other node ({why})"),
            Self::NoSaving { now, then, ranking: Some(Ranking { ranker, old, new }), .. } => {
                write!(
                    f,
                    "costs ${:.4} an hour, and other nodes for its pods would cost ${:.4}, ",
                    now + old,
                    then + new
                )?;
                write!(f, "but {ranker} them as ${now:.4} and ${then:.4}, which is not worth a move")
            }
            Self::NoSaving { now, then, priced: true, .. } if then >= now => {
                write!(f, "costs ${now:.4} an hour, and other nodes for its pods would cost ${then:.4}")
            }
            Self::NoSaving { now, then, least, priced: true, .. } => {
                write!(
                    f,
                    "would save only ${:.4} an hour, too little for the pods that it would disturb (${least:.4} would do)",
                    now - then
                )
            }
            Self::NoSaving { .. } => write!(f, "is about as small as other nodes for its pods would be"),
            Self::Incomparable => write!(f, "cannot be compared with its replacement, as only one of them has a price"),
            Self::Doubtful => {
                write!(f, "could be replaced for less, but machines like the new ones have lately failed to come")
            }
            Self::Estimated => write!(f, "could be replaced for less only by spot prices that are estimates"),
            Self::Needed(pool) => write!(f, "is needed for the minimum size of pool {pool}"),
            Self::HoldsHeadroom(owner) => write!(f, "holds room for {owner}, which would cost about as much elsewhere"),
            Self::CrowdsOut(owner) => {
                write!(f, "runs pods that the scheduler would put in the room that {owner} keeps")
            }
            Self::PaidFor(name) => {
                write!(f, "is paid for by the commitment {name}, so that moving its pods saves too little")
            }
            Self::Untried => write!(f, "could be replaced for less, and waits for its turn"),
        }
    }
}

impl Shrinker<'_, '_, '_> {
    /// Closes the nodes and takes their pods off them.
    fn vacate(&mut self, batch: &[&Candidate]) -> (Mark, Vec<u32>) {
        let start = self.fleet.mark();
        self.covered = self.fleet.limits.commitments.covered();
        for candidate in batch {
            let host = &mut self.fleet.hosts[candidate.node];
            (host.open, host.is_drained) = (false, true);
            // Otherwise a pool at its limit could never replace a node.
            self.fleet.limits.release(candidate.node, 1);
        }
        let mut pods: Vec<u32> = batch.iter().flat_map(|candidate| &candidate.pods).copied().collect();
        pods.iter().for_each(|&pod| self.fleet.lift(pod));
        for &&Candidate { node, .. } in batch {
            let headroom = Vec::from_iter(self.fleet.headroom_on(node));
            headroom.iter().for_each(|&pod| self.fleet.unseat(node, pod));
            pods.extend(headroom);
        }
        (start, pods)
    }

    fn undo(&mut self, batch: &[&Candidate], start: Mark) {
        self.fleet.roll_back(start);
        for candidate in batch {
            let host = &mut self.fleet.hosts[candidate.node];
            (host.open, host.is_drained) = (candidate.takes_pods, false);
            self.fleet.limits.release(candidate.node, -1);
        }
    }

    /// Removes a node if its pods fit on the others.
    pub(super) fn try_deleting(&mut self, candidate: &Candidate) -> Result<(), Failure> {
        let (start, pods) = self.vacate(&[candidate]);
        let keeps_size = candidate.pool.is_none_or(|pool| sizes::lacking(self.fleet, pool) == 0);
        let all_seated = keeps_size && placing::place_on_existing(self.fleet, &pods);
        let verdict = if all_seated { self.weigh(&[candidate], start) } else { Err(Failure::Homeless(None)) };
        match verdict {
            Ok(saving) => self.commit(&[candidate], start, saving),
            Err(_) => self.undo(&[candidate], start),
        }
        verdict.map(drop)
    }

    /// Replaces the nodes if they must go or that is worth it. Returns those that go.
    pub(super) fn try_replacing(&mut self, batch: &[&Candidate]) -> Result<Vec<usize>, Failure> {
        let (start, verdict) = self.repack(batch);
        let saving = verdict.inspect_err(|_| self.undo(batch, start))?;
        self.commit(batch, start, saving);
        Ok(batch.iter().map(|candidate| candidate.node).collect())
    }

    /// Replaces the batch, or the part of one, that clears its hurdle by most. Fails as the last batch does.
    pub(super) fn try_replacing_best<'c>(
        &mut self,
        batches: impl Iterator<Item = &'c [&'c Candidate]>,
    ) -> Result<Vec<usize>, Failure> {
        let (mut best, mut failure) = (None::<(f64, Vec<&Candidate>)>, Failure::Untried);
        for batch in batches {
            let mut next = Some(batch.to_vec());
            while let Some(batch) = next.take() {
                match self.rehearse(&batch) {
                    Ok((gain, changed)) => {
                        // Swapping a node for its like disturbs pods, so it must earn its part of the move.
                        next = Some(changed).filter(|changed| (1..batch.len()).contains(&changed.len()));
                        if best.as_ref().is_none_or(|(most, _)| gain >= *most) {
                            best = Some((gain, batch));
                        }
                    }
                    Err(why) => failure = why,
                }
            }
        }
        self.try_replacing(&best.ok_or(failure)?.1)
    }

    /// By how much replacing the nodes would clear their hurdle, and those that it would not buy again. Changes nothing.
    pub(super) fn rehearse<'c>(&mut self, batch: &[&'c Candidate]) -> Result<(f64, Vec<&'c Candidate>), Failure> {
        let (start, verdict) = self.repack(batch);
        let outcome = verdict.map(|saving| (saving - self.least_saving(batch), self.not_bought_again(batch, start)));
        self.undo(batch, start);
        outcome
    }

    /// Whether the node could go now, and replacing it would take an offer that is in doubt. Changes nothing.
    pub(super) fn needs_doubted(&mut self, candidate: &Candidate) -> bool {
        if self.fleet.steps > self.limit || self.budgets.objection(self.fleet.world, candidate).is_some() {
            return false;
        }
        self.fleet.steps += STEPS_PER_EFFORT * u64::from(self.fleet.world.settings.effort);
        let (start, _) = self.repack(&[candidate]);
        let is_doubted = self.bought(start).any(|offer| self.fleet.world.facts[offer].tier.doubt > 0);
        self.undo(&[candidate], start);
        is_doubted
    }

    fn repack(&mut self, batch: &[&Candidate]) -> (Mark, Result<f64, Failure>) {
        let (start, pods) = self.vacate(batch);
        let steps = STEPS_PER_EFFORT * u64::from(self.fleet.world.settings.effort);
        let (world, pools) = (self.fleet.world, batch.iter().filter_map(|candidate| candidate.pool));
        let fixed = pools.clone().filter(|&pool| world.snapshot.pools[pool].is_fixed());
        fixed.for_each(|pool| _ = sizes::fill(self.fleet, pool));
        self.fleet.ceiling = self.ceiling(batch);
        let mut left = placing::place(self.fleet, &pods, Style { settle: false, steps });
        self.fleet.ceiling = f64::INFINITY;
        // Headroom keeps no node that must go.
        left.retain(|&pod| batch[0].compulsion.is_none() || !world.is_headroom(pod));
        let too_small = pools.into_iter().find(|&pool| !sizes::fill(self.fleet, pool));
        let why = |&pod: &u32| Rejections::reason(self.fleet, self.fleet.world.group_of(pod));
        let verdict = match (left.first(), too_small) {
            (Some(pod), _) => Err(Failure::Homeless(
                (batch[0].compulsion.is_some() || self.is_asked_about(batch[0])).then(|| why(pod)),
            )),
            (None, Some(pool)) => Err(Failure::Needed(world.snapshot.pools[pool].name.clone())),
            (None, None) => {
                self.weigh(batch, start).map_err(|failure| self.in_plain_words(failure, batch[0], &pods, start))
            }
        };
        (start, verdict)
    }

    /// The most that new nodes may cost. It is not known under commitments, and whoever asks is told their best cost.
    fn ceiling(&self, batch: &[&Candidate]) -> f64 {
        let is_committed = self.covered > 0.0 || self.fleet.limits.commitments.has_credit();
        if is_committed || batch[0].compulsion.is_some() || self.is_asked_about(batch[0]) {
            return f64::INFINITY;
        }
        batch.iter().map(|candidate| candidate.cost).sum::<f64>() - self.least_saving(batch)
    }

    /// What keeps a node whose going would save too little, if that is more than the price of its pods.
    fn in_plain_words(&self, failure: Failure, candidate: &Candidate, pods: &[u32], start: Mark) -> Failure {
        let (world, node) = (self.fleet.world, &self.fleet.world.snapshot.nodes[candidate.node]);
        let is_required = self.fleet.hosts[start.hosts..].iter().any(|host| host.is_required);
        let owner = pods.first().and_then(|&pod| world.group(world.group_of(pod)).stands_in_for());
        let commitment = node.commitment().filter(|_| self.fleet.limits.commitments.covered() < self.covered);
        match (failure, owner, commitment) {
            (Failure::NoSaving { .. }, ..) if is_required => Failure::Needed(node.pool.clone().unwrap_or_default()),
            (Failure::NoSaving { .. }, Some(owner), _) => Failure::HoldsHeadroom(owner.to_owned()),
            (Failure::NoSaving { .. }, _, Some(name)) => Failure::PaidFor(name.to_owned()),
            (failure, ..) => failure,
        }
    }

    /// The offers of the nodes that were planned since `start`.
    fn bought(&self, start: Mark) -> impl Iterator<Item = usize> {
        self.fleet.hosts[start.hosts..].iter().filter(|host| host.is_bought()).map(|host| host.site)
    }

    /// None if every node of the move is ranked at its price.
    fn ranking(&self, batch: &[&Candidate], start: Mark) -> Option<Ranking> {
        let world = Some(self.fleet.world).filter(|world| world.is_repriced)?;
        let metered = batch.iter().filter(|candidate| !world.snapshot.nodes[candidate.node].is_prepaid());
        let old = metered.filter_map(|candidate| world.offer_of_node[candidate.node]);
        Some(Ranking {
            ranker: world.ranker(old.clone().chain(self.bought(start)))?,
            old: old.map(|offer| world.discount(offer)).sum(),
            new: self.bought(start).map(|offer| world.discount(offer)).sum(),
        })
    }

    fn not_bought_again<'c>(&self, batch: &[&'c Candidate], start: Mark) -> Vec<&'c Candidate> {
        let world = self.fleet.world;
        let mut bought: Vec<usize> = self.bought(start).collect();
        let stays_changed = |candidate: &&Candidate| {
            let node = &world.snapshot.nodes[candidate.node];
            let alike = |&offer: &usize| {
                [keys::INSTANCE_TYPE, keys::CAPACITY_TYPE]
                    .iter()
                    .all(|key| world.sites.offers[offer].get(key) == node.label(key))
            };
            bought.iter().position(alike).map(|at| bought.swap_remove(at)).is_none()
        };
        batch.iter().copied().filter(stays_changed).collect()
    }

    /// What moving the pods of these nodes must save an hour.
    fn least_saving(&self, batch: &[&Candidate]) -> f64 {
        let (settings, now) = (self.fleet.world.settings, batch.iter().map(|candidate| candidate.cost).sum::<f64>());
        let pods: usize = batch.iter().map(|candidate| candidate.pods.len()).sum();
        let hurdle: f64 = batch.iter().map(|candidate| candidate.hurdle).sum();
        hurdle.max(now * settings.min_saving_ratio).max(pods as f64 * settings.min_saving_per_pod).max(1e-9)
    }

    /// How much of a replacement's saving rests on estimates: a new spot node may cost its on-demand price, and an old one next to nothing.
    fn uncertain_saving(&self, batch: &[&Candidate], start: Mark) -> f64 {
        let world = self.fleet.world;
        let Some(discount) = world.snapshot.spot_estimate().filter(|_| self.bought(start).next().is_some()) else {
            return 0.0;
        };
        let is_spot =
            |it: &&&Candidate| world.snapshot.nodes[it.node].label(keys::CAPACITY_TYPE) == Some(capacity::SPOT);
        let new =
            self.bought(start).filter(|&offer| world.sites.offers[offer].offering.capacity_type == capacity::SPOT);
        batch.iter().filter(is_spot).map(|candidate| candidate.cost).sum::<f64>()
            + new.map(|offer| world.facts[offer].cost * discount / (1.0 - discount)).sum::<f64>()
    }

    /// What the move planned since `start` saves an hour, if it should be made.
    fn weigh(&mut self, batch: &[&Candidate], start: Mark) -> Result<f64, Failure> {
        let world = self.fleet.world;
        let now: f64 = batch.iter().map(|candidate| candidate.cost).sum();
        let hosts = (start.hosts..self.fleet.hosts.len()).filter(|&host| self.fleet.hosts[host].is_bought());
        let then: f64 = hosts.map(|host| dearest_needed(self.fleet, host)).sum();
        // Moves are judged by the whole bill, which each lowers, so none can undo another.
        let then = then + (self.covered - self.fleet.limits.commitments.covered());
        let is_free = batch.iter().all(|candidate| candidate.pods.is_empty()) && self.bought(start).next().is_none();
        let (priced, least) = (batch[0].priced, self.least_saving(batch));
        if batch[0].compulsion.is_some() || is_free {
            Ok(now - then)
        } else if self.bought(start).any(|offer| world.facts[offer].priced != priced) {
            Err(Failure::Incomparable)
        } else if now - then >= least && self.bought(start).any(|offer| world.facts[offer].tier.doubt > 0) {
            Err(Failure::Doubtful)
        } else if now - then < least {
            Err(Failure::NoSaving { now, then, least, priced, ranking: self.ranking(batch, start) })
        } else if now - then - self.uncertain_saving(batch, start) < least {
            Err(Failure::Estimated)
        } else if let Some(pod) = headroom::crowded_out(self.fleet, start) {
            Err(Failure::CrowdsOut(world.group(world.group_of(pod)).stands_in_for().unwrap_or_default().to_owned()))
        } else {
            Ok(now - then)
        }
    }

    fn commit(&mut self, batch: &[&Candidate], start: Mark, saving: f64) {
        let world = self.fleet.world;
        // The move must be worth making even if every launch falls back on its dearest alternative.
        let uncertain = self.uncertain_saving(batch, start);
        let discount = world.snapshot.spot_estimate().filter(|_| uncertain > 0.0).unwrap_or(0.0);
        let spare = (saving - uncertain - self.least_saving(batch)) * (1.0 - discount);
        let spare = spare / self.bought(start).count().max(1) as f64;
        let allowance = if batch[0].compulsion.is_some() { f64::INFINITY } else { spare };
        let (launches, placements) = moves::since(self.fleet, start, allowance);
        self.fleet.hosts[start.hosts..].iter_mut().for_each(|host| host.open = false);
        let receivers = match placements.as_slice() {
            [only] => only.node.clone(),
            several => counted(several.len(), "other node"),
        };
        let new = match launches.as_slice() {
            [only] => format!("a new {}", only.choice.instance_type),
            several => counted(several.len(), "new node"),
        };
        let pods = if batch.len() == 1 {
            "its pods".to_owned()
        } else {
            format!("its pods and those of {}", counted(batch.len() - 1, "more node"))
        };
        let for_less = match self.ranking(batch, start) {
            _ if !batch[0].priced => "for less".to_owned(),
            Some(Ranking { ranker, old, new }) => {
                let (billed, way) = ((saving + old - new).abs(), if saving + old < new { "more" } else { "less" });
                format!("for ${billed:.4} an hour {way}, which {ranker} as ${saving:.4} less")
            }
            None => format!("for ${saving:.4} an hour less"),
        };
        let reason = |candidate: &Candidate| match (&candidate.compulsion, launches.is_empty(), placements.is_empty()) {
            (Some(why), ..) => why.clone(),
            (_, true, true) => "it is empty".to_owned(),
            (_, false, _) if candidate.pods.is_empty() => format!("it has no pod, and {new} will do {for_less}"),
            (_, true, false) => format!("{pods} fit on {receivers}"),
            (_, false, true) => format!("{pods} fit on {new} {for_less}"),
            (_, false, false) => format!("{pods} fit on {new} and {receivers} {for_less}"),
        };
        let mut removals = Vec::new();
        for candidate in batch {
            self.budgets.spend_node(world, candidate);
            self.budgets.spend_evictions(world, candidate);
            let (node, reason) = (world.snapshot.nodes[candidate.node].name.clone(), reason(candidate));
            self.outcome.explain_node(&node, || format!("It goes: {reason}."));
            removals.push(Removal { node, cause: candidate.cause.into(), reason });
        }
        self.outcome.moves.push(Move { launches, placements, removals, ..Move::default() });
    }
}
