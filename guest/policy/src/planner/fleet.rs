//! The nodes as the plan leaves them: their room, their counters, and a journal to take changes back.

use bayplan_contract::words::phase;
use bayplan_contract::{Node, Snapshot};
use rustc_hash::FxHashMap;

use super::bits::Bits;
use super::limits::Limits;
use super::model::{Tenant, Variant, World};
use super::packing::{add_scaled, fits};

const UNKNOWN_HOST: usize = u32::MAX as usize;

/// A node that hosts pods: an existing one, at its index in the snapshot, or after those a planned one.
pub(super) struct Host {
    pub(super) site: usize,
    /// Whether pods may be planned onto it.
    pub(super) open: bool,
    /// Whether the plan drains it.
    pub(super) is_drained: bool,
    /// The pods that are planned onto it.
    pub(super) arrivals: Vec<u32>,
    /// Whether it is planned for the size of its pool, and so needs no pod.
    pub(super) is_required: bool,
}

impl Host {
    /// Of a planned host: whether it is to be launched.
    pub(super) fn is_bought(&self) -> bool {
        self.is_required || !self.arrivals.is_empty()
    }
}

/// One counter's numbers. Domains with none are left out.
#[derive(Clone, Default)]
pub(super) struct Tally {
    matched: FxHashMap<u32, u32>,
    repelling: FxHashMap<u32, u32>,
}

impl Tally {
    pub(super) fn matched(&self, domain: u32) -> u32 {
        self.matched.get(&domain).copied().unwrap_or(0)
    }

    pub(super) fn repels(&self, domain: u32) -> bool {
        self.repelling.contains_key(&domain)
    }

    /// How many domains hold a pod.
    pub(super) fn populated(&self) -> usize {
        self.matched.len()
    }
}

#[derive(Clone, Copy)]
enum Change {
    Seated { host: usize, pod: u32 },
    Unseated { host: usize, pod: u32 },
    Lifted { pod: u32 },
    Opened,
    Scrapped { host: usize },
    Retyped { host: usize, from: usize },
}

/// A point in the journal to go back to.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    journal: usize,
    /// Hosts from this index on were planned after it.
    pub(super) hosts: usize,
}

pub(super) struct Fleet<'w, 'a> {
    pub(super) world: &'w World<'a>,
    pub(super) hosts: Vec<Host>,
    /// The existing nodes in the order in which they are filled. Planned hosts follow them.
    pub(super) order: Vec<usize>,
    pub(super) tallies: Vec<Tally>,
    /// The tallies before anything was planned. Empty unless some offer is in doubt.
    pub(super) bound: Vec<Tally>,
    pub(super) limits: Limits<'w, 'a>,
    /// The sites of the existing and the planned nodes, but for those that may never come.
    pub(super) occupied: Bits,
    /// By offer: how many are planned.
    planned_of_offer: Vec<i32>,
    /// Counted work, for those that must bound theirs.
    pub(super) steps: u64,
    /// New nodes that cost more than this are of no use, so the packer need not look for the best of them.
    pub(super) ceiling: f64,
    /// By counter of a spread over nodes: how many pods a planned node may take beyond the skew.
    pub(super) head_starts: FxHashMap<usize, u32>,
    /// Each host's room, end to end. That of pods that yield counts as free.
    free: Vec<i64>,
    /// By host: what the pods that yield hold.
    yielded: FxHashMap<usize, Vec<i64>>,
    /// By host and shared volume: how many pods use it there.
    attached: FxHashMap<(usize, u32), i32>,
    journal: Vec<Change>,
}

/// Whether it has yet to register, and its offering is in doubt.
fn may_never_come(snapshot: &Snapshot, node: &Node) -> bool {
    node.phase == phase::LAUNCHING
        && snapshot.offering(&node.choice()).is_some_and(|(of, offering)| of.doubt(offering) > 0)
}

impl<'w, 'a> Fleet<'w, 'a> {
    pub(super) fn new(world: &'w World<'a>) -> Self {
        let nodes = &world.snapshot.nodes;
        let host = |(index, node): (usize, &Node)| {
            let usable = [phase::LAUNCHING, phase::STARTING, phase::RUNNING].contains(&node.phase.as_str());
            Host {
                site: world.site_of_node(index),
                open: usable && node.slice.is_none(),
                is_drained: false,
                arrivals: Vec::new(),
                is_required: false,
            }
        };
        let mut order: Vec<usize> = (0..nodes.len()).collect();
        order.sort_by_key(|&node| nodes[node].phase != phase::RUNNING);
        let mut fleet = Self {
            world,
            hosts: nodes.iter().enumerate().map(host).collect(),
            order,
            tallies: world.counters.iter().map(|_| Tally::default()).collect(),
            bound: Vec::new(),
            limits: Limits::new(world),
            occupied: Bits::from_fn(world.sites.count(), |site| {
                site.checked_sub(world.site_of_node(0))
                    .is_some_and(|node| !may_never_come(world.snapshot, &nodes[node]))
            }),
            planned_of_offer: vec![0; world.facts.len()],
            steps: 0,
            ceiling: f64::INFINITY,
            free: nodes.iter().flat_map(|node| world.room_of(&node.allocatable)).collect(),
            head_starts: FxHashMap::default(),
            yielded: FxHashMap::default(),
            attached: FxHashMap::default(),
            journal: Vec::new(),
        };
        fleet.count_residents();
        if world.facts.iter().any(|facts| facts.tier.doubt > 0) {
            fleet.bound.clone_from(&fleet.tallies);
        }
        fleet
    }

    /// Counts the bound pods, and keeps room for DaemonSets that have yet to arrive.
    fn count_residents(&mut self) {
        let world = self.world;
        let mut awaited = world.daemon_sites.clone();
        for pod in &world.snapshot.pods {
            let Some(node) = pod.node.map(|node| node as usize) else { continue };
            self.occupy(node, pod.group as usize, 1, pod.terminating);
            if let Some(daemon) = world.group(pod.group as usize).daemon_set {
                awaited[daemon as usize].remove(world.site_of_node(node));
            }
        }
        for (daemon, sites) in awaited.iter().enumerate() {
            let tenant = world.snapshot.groups.len() + daemon;
            for node in sites.iter_from(world.site_of_node(0)).map(|site| site - world.site_of_node(0)) {
                self.occupy(node, tenant, 1, false);
            }
        }
    }

    /// Small gaps are used up first, which keeps large ones whole and lets the emptiest nodes go.
    pub(super) fn fill_fullest_first(&mut self) {
        let (nodes, mut order) = (&self.world.snapshot.nodes, std::mem::take(&mut self.order));
        order.sort_by_cached_key(|&node| {
            let lanes = self.free(node).iter().zip(self.world.room_of(&nodes[node].allocatable));
            let shares = lanes.filter(|(free, _)| **free > 0).map(|(free, all)| *free as f64 / all.max(1) as f64);
            (nodes[node].phase != phase::RUNNING, shares.fold(1.0, f64::min).to_bits())
        });
        self.order = order;
    }

    pub(super) fn is_planned(&self, host: usize) -> bool {
        host >= self.world.snapshot.nodes.len()
    }

    pub(super) fn planned(&self) -> std::ops::Range<usize> {
        self.world.snapshot.nodes.len()..self.hosts.len()
    }

    /// Whether more than headroom is planned onto the host.
    pub(super) fn is_receiving(&self, host: usize) -> bool {
        self.hosts[host].arrivals.iter().any(|&pod| !self.world.is_headroom(pod))
    }

    pub(super) fn headroom_on(&self, host: usize) -> impl Iterator<Item = u32> {
        self.hosts[host].arrivals.iter().copied().filter(|&pod| self.world.is_headroom(pod))
    }

    /// The host at a position in the filling order.
    pub(super) fn host_at(&self, position: usize) -> Option<usize> {
        let planned = || self.planned().nth(position - self.order.len());
        self.order.get(position).copied().or_else(planned)
    }

    pub(super) fn free(&self, host: usize) -> &[i64] {
        let width = self.world.resources.len();
        &self.free[host * width..][..width]
    }

    fn free_mut(&mut self, host: usize) -> &mut [i64] {
        let width = self.world.resources.len();
        &mut self.free[host * width..][..width]
    }

    pub(super) fn has_room(&self, host: usize, group: usize) -> bool {
        let tenant = &self.world.tenants[group];
        fits(&tenant.need, self.free(host))
            && (!tenant.is_meek && tenant.shared_volumes.is_empty() || self.has_room_for_more(host, tenant))
    }

    /// Counts the volumes that it would attach, and the room that it cannot preempt.
    #[cold]
    fn has_room_for_more(&self, host: usize, tenant: &Tenant) -> bool {
        let (mut need, mut free) = (tenant.need.clone(), self.free(host).to_vec());
        let is_new = |volume: u32| self.attached.get(&(host, volume)).is_none_or(|users| *users == 0);
        tenant.shared_volumes.iter().filter(|(volume, _)| is_new(*volume)).for_each(|(_, lane)| need[*lane] += 1);
        self.yielded.get(&host).into_iter().filter(|_| tenant.is_meek).for_each(|held| add_scaled(&mut free, held, -1));
        fits(&need, &free)
    }

    pub(super) fn head_start(&self, counter: usize) -> u32 {
        self.head_starts.get(&counter).copied().unwrap_or(0)
    }

    /// Whether a node for one of the group's pods could be launched in the region, within limits.
    pub(super) fn may_buy(&self, group: usize, variant: &Variant, region: usize) -> bool {
        variant.offers[region].as_ref().is_some_and(|offers| {
            self.limits.reach().is_none() || self.limits.cheapest_fit(self.world.need(group), offers).is_some()
        })
    }

    /// What the pods planned onto a host need together.
    pub(super) fn load(&self, host: usize) -> Vec<i64> {
        let (mut load, mut volumes) = (vec![0; self.world.resources.len()], Vec::new());
        for tenant in self.hosts[host].arrivals.iter().map(|&pod| &self.world.tenants[self.world.group_of(pod)]) {
            add_scaled(&mut load, &tenant.need, 1);
            volumes.extend_from_slice(&tenant.shared_volumes);
        }
        volumes.sort_unstable();
        volumes.dedup();
        volumes.into_iter().for_each(|(_, lane)| load[lane] += 1);
        load
    }

    fn occupy(&mut self, host: usize, tenant: usize, copies: i32, terminating: bool) {
        let Tenant { need, yields, shared_volumes, .. } = &self.world.tenants[tenant];
        if *yields {
            self.hold_for_now(host, need, copies)
        } else {
            add_scaled(self.free_mut(host), need, (-copies).into())
        }
        for &(volume, lane) in shared_volumes {
            let users = self.attached.entry((host, volume)).or_default();
            let change = i64::from(*users + copies > 0) - i64::from(*users > 0);
            *users += copies;
            self.free_mut(host)[lane] -= change;
        }
        self.tally(tenant, self.hosts[host].site, Some(host), copies, terminating);
    }

    fn hold_for_now(&mut self, host: usize, need: &[i64], copies: i32) {
        add_scaled(self.yielded.entry(host).or_insert_with(|| vec![0; need.len()]), need, copies.into());
    }

    fn tally(&mut self, tenant: usize, site: usize, host: Option<usize>, copies: i32, terminating: bool) {
        let adjust = |counts: &mut FxHashMap<u32, u32>, domain: u32| {
            let count = counts.entry(domain).or_default();
            *count = count.saturating_add_signed(copies);
            if *count == 0 {
                counts.remove(&domain);
            }
        };
        let (tenant, counters) = (&self.world.tenants[tenant], &self.world.counters);
        // By the time that a node is up, a pod that ends soon is no company, and is in the way only on its own node.
        let lasts = |counter: &&usize| {
            !(terminating && tenant.ends_soon) || counters[**counter].per_node() && !counters[**counter].attracts
        };
        for &counter in
            tenant.marks.iter().filter(lasts).filter(|&&it| !(terminating && counters[it].eligible.is_some()))
        {
            // A booked pod is on some node, so no other is the first of its kind.
            let host = host.or(counters[counter].attracts.then_some(UNKNOWN_HOST));
            if let Some(domain) = counters[counter].domain(site, host) {
                adjust(&mut self.tallies[counter].matched, domain);
            }
        }
        for &counter in tenant.repels.iter().filter(lasts) {
            if let Some(domain) = counters[counter].domain(site, host) {
                adjust(&mut self.tallies[counter].repelling, domain);
            }
        }
    }

    /// Counts pods in the domains of `site` before they have a node there; negative `copies` take that back.
    /// Bookings are not journalled: whoever makes them ends them.
    pub(super) fn book(&mut self, group: usize, site: usize, copies: i32) {
        self.tally(group, site, None, copies, false);
    }

    pub(super) fn seat(&mut self, host: usize, pod: u32) {
        self.occupy(host, self.world.group_of(pod), 1, false);
        self.hosts[host].arrivals.push(pod);
        self.journal.push(Change::Seated { host, pod });
    }

    pub(super) fn unseat(&mut self, host: usize, pod: u32) {
        if let Some(at) = self.hosts[host].arrivals.iter().rposition(|&each| each == pod) {
            self.hosts[host].arrivals.remove(at);
            self.occupy(host, self.world.group_of(pod), -1, false);
            self.journal.push(Change::Unseated { host, pod });
        }
    }

    /// Takes a bound pod off its node.
    pub(super) fn lift(&mut self, pod: u32) {
        self.reside(pod, -1);
        self.journal.push(Change::Lifted { pod });
    }

    fn reside(&mut self, pod: u32, copies: i32) {
        let pod = &self.world.snapshot.pods[pod as usize];
        if let Some(node) = pod.node {
            self.occupy(node as usize, pod.group as usize, copies, pod.terminating);
        }
    }

    /// Plans a new node, and returns its host.
    pub(super) fn open(&mut self, offer: usize) -> usize {
        self.hosts.push(Host { site: offer, open: true, is_drained: false, arrivals: Vec::new(), is_required: false });
        self.free.resize(self.hosts.len() * self.world.resources.len(), 0);
        self.equip(self.hosts.len() - 1, 1);
        self.journal.push(Change::Opened);
        self.hosts.len() - 1
    }

    /// Gives up the nodes that were planned since `mark` and have no pod.
    pub(super) fn scrap_empty_since(&mut self, mark: Mark) {
        for host in mark.hosts..self.hosts.len() {
            if self.hosts[host].open && !self.hosts[host].is_bought() {
                self.hosts[host].open = false;
                self.equip(host, -1);
                self.journal.push(Change::Scrapped { host });
            }
        }
    }

    /// Changes what a planned node is. Its arrivals must be at home on the new offer, in the same domains.
    pub(super) fn retype(&mut self, host: usize, offer: usize) {
        self.journal.push(Change::Retyped { host, from: self.hosts[host].site });
        self.equip(host, -1);
        self.hosts[host].site = offer;
        self.equip(host, 1);
    }

    /// Gives a planned host the room, the DaemonSets and the claim on limits of its offer, or takes them away.
    fn equip(&mut self, host: usize, sign: i32) {
        let (world, offer) = (self.world, self.hosts[host].site);
        add_scaled(self.free_mut(host), &world.machines[offer].room, sign.into());
        for daemon in world.daemons_on(offer) {
            self.tally(daemon, offer, Some(host), sign, false);
            if world.tenants[daemon].yields {
                self.hold_for_now(host, world.need(daemon), sign);
            }
        }
        self.limits.claim(offer, sign.into());
        self.planned_of_offer[offer] += sign;
        if self.planned_of_offer[offer] > 0 && world.facts[offer].tier.doubt == 0 {
            self.occupied.insert(offer)
        } else {
            self.occupied.remove(offer)
        }
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { journal: self.journal.len(), hosts: self.hosts.len() }
    }

    pub(super) fn roll_back(&mut self, mark: Mark) {
        for change in self.journal.split_off(mark.journal).into_iter().rev() {
            match change {
                Change::Seated { host, pod } => self.unseat(host, pod),
                Change::Unseated { host, pod } => self.seat(host, pod),
                Change::Lifted { pod } => self.reside(pod, 1),
                Change::Retyped { host, from } => self.retype(host, from),
                Change::Scrapped { host } => {
                    self.hosts[host].open = true;
                    self.equip(host, 1);
                }
                Change::Opened => {
                    self.equip(self.hosts.len() - 1, -1);
                    self.hosts.pop();
                    self.free.truncate(self.hosts.len() * self.world.resources.len());
                }
            }
        }
        self.journal.truncate(mark.journal);
    }

    /// The (host, pod) seats taken since `mark` and still held, in order of host and pod.
    pub(super) fn seats_since(&self, mark: Mark) -> Vec<(usize, u32)> {
        let (mut seats, mut any_given_up) = (Vec::new(), false);
        for change in &self.journal[mark.journal..] {
            match *change {
                Change::Seated { host, pod } => seats.push((host, pod)),
                Change::Unseated { .. } => any_given_up = true,
                _ => {}
            }
        }
        seats.sort_unstable();
        if any_given_up {
            seats.dedup();
            seats.retain(|(host, pod)| self.hosts[*host].arrivals.contains(pod));
        }
        seats
    }
}
