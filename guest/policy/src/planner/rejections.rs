//! Applies a group's rules to the offers one by one, to say which rule removed what.

use std::rc::Rc;

use bayplan_contract::words::topology;
use bayplan_contract::{Shape, format_amount, keys};

use super::bits::Bits;
use super::fleet::Fleet;
use super::model::{Rule, World};
use super::phrases::quantity;
use super::terms::{Obstacle, Terms};

/// A rule that removed offers.
pub(super) struct Stage {
    /// Names the rule.
    pub(super) rule: String,
    /// How many instance types were left without an offer.
    pub(super) removed: usize,
    /// What to say if it removed the last offer.
    pub(super) reason: String,
    /// What would let the pod through.
    pub(super) remedy: &'static str,
}

pub(super) struct Rejections<'f, 'w, 'a> {
    fleet: &'f Fleet<'w, 'a>,
    group: usize,
    pub(super) offers: Bits,
    pub(super) stages: Vec<Stage>,
    /// Whether each stage counts the types that it removes, which takes long.
    counts: bool,
}

impl<'f, 'w, 'a> Rejections<'f, 'w, 'a> {
    /// Runs the rules that do not depend on what else is planned.
    pub(super) fn new(fleet: &'f Fleet<'w, 'a>, group: usize) -> Self {
        let world = fleet.world;
        let mut rejections =
            Self { fleet, group, offers: Bits::full(world.facts.len()), stages: Vec::new(), counts: true };
        rejections.run();
        rejections
    }

    /// Why a pod of the group gets no node. Thousands may ask, so rules that left it some offer are not run again.
    pub(super) fn reason(fleet: &'f Fleet<'w, 'a>, group: usize) -> String {
        let offers = Bits::clone(&fleet.world.holding(group));
        let mut rejections = Self { fleet, group, offers, stages: Vec::new(), counts: false };
        if rejections.offers.is_empty() {
            rejections.offers = Bits::full(fleet.world.facts.len());
            rejections.run();
        }
        rejections.against_the_plan().verdict().0
    }

    fn run(&mut self) {
        self.pools();
        self.labels_and_taints();
        self.vetoes_and_daemons();
        self.resources();
        self.supply();
    }

    fn shared(&self) -> Rc<Bits> {
        self.fleet.world.sites.sets.intern(self.offers.clone())
    }

    pub(super) fn types(&self) -> usize {
        let world = self.fleet.world;
        let mut types = Bits::empty(world.snapshot.instance_types.len());
        self.offers.iter().take_while(|_| self.counts).for_each(|offer| types.insert(world.facts[offer].instance_type));
        types.iter().count()
    }

    /// Keeps only `kept`. If that removes any, `describe` gets the first and gives the rule and the reason.
    fn narrow(&mut self, kept: &Bits, remedy: &'static str, describe: impl FnOnce(usize) -> (String, String)) {
        let Some(first) = self.offers.without(kept).iter().next() else { return };
        let before = self.types();
        self.offers.keep(kept);
        let (rule, reason) = describe(first);
        self.stages.push(Stage { rule, removed: before - self.types(), reason, remedy });
    }

    fn pools(&mut self) {
        let snapshot = self.fleet.world.snapshot;
        let removed = snapshot.instance_types.len() - self.types();
        let (reason, remedy) = match (snapshot.pools.is_empty(), snapshot.instance_types.is_empty()) {
            (true, _) => ("there is no pool to launch from", "create a Pool"),
            (_, true) => ("the catalog has no instance type", "add an InstanceType"),
            _ => ("no instance type meets the requirements of any pool", "loosen a pool's requirements"),
        };
        if removed > 0 || self.offers.is_empty() {
            self.stages.push(Stage { rule: "pool requirements".into(), removed, reason: reason.into(), remedy });
        }
    }

    fn labels_and_taints(&mut self) {
        let world = self.fleet.world;
        let shape = &world.group(self.group).shape;
        self.narrow(&world.without_idle_tpus(self.group, self.shared()), "have a pool offer other types", |_| {
            ("its need of no TPU".into(), "the pools offer only TPU hosts, and it requests no TPU".into())
        });
        for rule in shape.node_rules.iter().filter(|rule| rule.weight == 0) {
            let remedy = "change that rule, or have a pool offer such nodes";
            let describe = |test: String| {
                (format!("{} {test}", rule.source), format!("no pool offers a node for its {}: {test}", rule.source))
            };
            if let Some(wanted) = rule.terms.iter().flatten().find(|it| rule.is_of_claim() && it.operator == "Exists") {
                self.narrow(
                    &world.sites.passing(rule),
                    "list such devices in an InstanceType, or run one such node",
                    |_| {
                        let reason = format!("no pool is known to offer a {}, for its {}", wanted.key, rule.source);
                        (format!("its {}", rule.source), reason)
                    },
                );
            } else if let [term] = rule.terms.as_slice() {
                for requirement in term {
                    self.narrow(&world.sites.meeting(requirement), remedy, |_| describe(requirement.to_string()));
                }
            } else {
                let term = |term: &Vec<_>| term.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ");
                let test = || {
                    rule.terms
                        .iter()
                        .map(term)
                        .reduce(|a, b| format!("{a}, or {b}"))
                        .unwrap_or_else(|| "it has no term".into())
                };
                self.narrow(&world.sites.passing(rule), remedy, |_| describe(test()));
            }
        }
        // A pod that only a tainted pool could hold should hear about the taint, not about a missing GPU.
        let tolerated = world.sites.tolerating(shape, false);
        let fitting = world.cheapest_fit(self.group, &self.offers);
        let only_tainted = fitting.is_some() && world.cheapest_fit(self.group, &self.offers.and(&tolerated)).is_none();
        if only_tainted {
            self.resources();
        }
        self.narrow(&tolerated, "add that toleration", |offer| {
            let pool = world.sites.offers[offer].pool;
            let taint = shape.untolerated(&pool.taints).map(ToString::to_string).unwrap_or_default();
            ("taints".into(), format!("does not tolerate the taint {taint} of pool {}", pool.name))
        });
    }

    fn vetoes_and_daemons(&mut self) {
        let (world, group) = (self.fleet.world, self.group);
        for veto in world.vetoes(group, &self.offers) {
            let (by, why) = (veto.by, veto.reason);
            self.narrow(&veto.allowed, veto.remedy, |_| {
                (format!("{by} ({why})"), format!("{by} allows no node for it: {why}"))
            });
        }

        let remedy = "keep that DaemonSet off some pool, or change the pod";
        for rule in &world.profile(group).hard().rules {
            let kept = world.beside_daemons(group, &[*rule], self.shared());
            self.narrow(&kept, remedy, |offer| {
                let daemon =
                    world.daemons_on(offer).find(|&daemon| world.tenants[daemon].marks.contains(&rule.counter));
                let name =
                    daemon.map_or("", |daemon| &world.snapshot.daemon_sets[daemon - world.snapshot.groups.len()].name);
                let rule = describe_rule(world, &world.group(group).shape, rule);
                (
                    format!("DaemonSet {name}"),
                    format!("its {rule} conflicts with DaemonSet {name} on every node that it could use"),
                )
            });
        }
        self.narrow(&world.beside_daemons(group, &[], self.shared()), remedy, |_| {
            (
                "DaemonSets".into(),
                "a DaemonSet's anti-affinity, host port or requests keep it off every node that it could use".into(),
            )
        });
    }

    fn resources(&mut self) {
        let (world, need) = (self.fleet.world, self.fleet.world.need(self.group));
        let largest = |offers: &Bits, lane: usize| {
            offers.iter().map(|offer| world.machines[offer].room[lane]).max().unwrap_or(0).max(0)
        };
        if let Some((name, amount)) = world.unobtainable(&world.group(self.group).shape) {
            let wanted = quantity(name, *amount);
            self.narrow(&Bits::default(), "request less, or have a pool offer a type with enough", |_| {
                (format!("room for {wanted}"), format!("needs {wanted}; no allowed type has any"))
            });
        }
        // A resource that no offer has enough of is the plainest cause, so it goes first.
        let mut lanes: Vec<usize> = (0..need.len()).filter(|&lane| need[lane] > 0).collect();
        lanes.sort_by_cached_key(|&lane| largest(&self.offers, lane) >= need[lane]);
        for (position, lane) in lanes.into_iter().enumerate() {
            let (name, most) = (world.resources[lane], largest(&self.offers, lane));
            let kept = self.offers.filter(|offer| world.machines[offer].room[lane] >= need[lane]);
            let roomiest =
                self.offers.iter().max_by_key(|&offer| world.bare_rooms[offer][lane]).filter(|_| kept.is_empty());
            let alone = Vec::from_iter((0..need.len()).map(|each| if each == lane { need[lane] } else { i64::MIN }));
            let daemon = roomiest.and_then(|offer| world.daemon_in_the_way(offer, &alone));
            let remedy = if daemon.is_some() {
                "shrink that DaemonSet, or allow larger types"
            } else {
                "request less, or have a pool offer a type with enough"
            };
            self.narrow(&kept, remedy, |_| {
                let wanted = quantity(name, need[lane]);
                let among = if position == 0 { "" } else { " that has the rest" };
                let reason = match most {
                    0 => format!("needs {wanted}; no allowed type{among} has any"),
                    _ => format!("needs {wanted}; the largest allowed type{among} has {}", format_amount(name, most)),
                };
                (
                    format!("room for {wanted}"),
                    reason + &daemon.map(|why| format!(" left, as {why}")).unwrap_or_default(),
                )
            });
        }
    }

    fn supply(&mut self) {
        let world = self.fleet.world;
        let offers = &world.sites.offers;
        self.narrow(&self.offers.filter(|offer| offers[offer].pool.closed.is_none()), "reopen the pool", |offer| {
            let pool = offers[offer].pool;
            let reason = format!("pool {} {}", pool.name, pool.closed.as_deref().unwrap_or_default());
            (reason.clone(), reason)
        });
        self.narrow(
            &self.offers.filter(|offer| offers[offer].offering.available),
            "wait, or allow more types or zones",
            |_| ("stock-outs".into(), "every offering that it could use is out of stock".into()),
        );
        self.narrow(&world.for_sale, "shrink the DaemonSets, or allow larger types", |offer| {
            let daemon = world.daemon_in_the_way(offer, &vec![0; world.resources.len()]).unwrap_or_default();
            (
                "room for DaemonSets".into(),
                format!("the DaemonSets alone are too large for every type that it could use: {daemon}"),
            )
        });
    }

    /// Also runs the rules that depend on the plan as it stands.
    pub(super) fn against_the_plan(mut self) -> Self {
        let (fleet, world) = (self.fleet, self.fleet.world);
        let terms = Terms::new(fleet, self.group, world.profile(self.group).hard());
        let closed =
            terms.partition.regions.iter().filter(|(_, site)| terms.obstacle_in_region(fleet, *site).is_some());
        let open = closed.fold(self.offers.clone(), |open, (sites, _)| open.without(sites));
        self.narrow(&open, "loosen that rule, or have a pool offer more domains", |offer| {
            let obstacle = describe_obstacle(world, terms.group, terms.obstacle_in_region(fleet, offer));
            (obstacle.clone(), format!("{obstacle} rules out every domain in which it could get a node"))
        });
        let Some(reach) = fleet.limits.reach() else { return self };
        let mut in_stock = self.offers.clone();
        fleet.limits.used_up().for_each(|offer| in_stock.remove(offer));
        self.narrow(&in_stock, "reserve more, or allow another capacity type", |_| {
            ("counts".into(), "every offering that it could use is at its count".into())
        });
        self.narrow(&reach, "raise the limit", |offer| {
            let pool = world.sites.offers[offer].pool;
            let (name, limit) = &pool.limits[fleet.limits.exceeded(offer, 1).unwrap_or(0)];
            let limit = format!(
                "{} {}",
                format_amount(name, *limit),
                if name == keys::NODES && *limit == 1 { "node" } else { name }
            );
            (
                "pool limits".into(),
                format!("another node for it would exceed the limit of {limit} of pool {}", pool.name),
            )
        });
        self
    }

    /// Why a pod that got no node got none, and what would help.
    pub(super) fn verdict(&self) -> (String, &'static str) {
        let world = self.fleet.world;
        if let Some(stage) = self.stages.last().filter(|_| self.offers.is_empty()) {
            return (stage.reason.clone(), stage.remedy);
        }
        let (hard, shape) = (world.profile(self.group).hard(), &world.group(self.group).shape);
        let company = hard
            .rules
            .iter()
            .find(|rule| shape.topology.get(rule.origin).is_some_and(|each| each.kind == topology::AFFINITY));
        let pool =
            self.offers.iter().map(|offer| world.sites.offers[offer].pool).find(|pool| !pool.min_values.is_empty());
        match (company.filter(|_| hard.needs_company), pool, hard.rules.first()) {
            (Some(rule), ..) => (
                format!("no node that meets its {} has room for it", describe_rule(world, shape, rule)),
                "loosen that rule",
            ),
            (_, Some(pool), _) => {
                (format!("too few types could hold it to meet the minValues of pool {}", pool.name), "lower minValues")
            }
            (.., Some(rule)) => (
                format!("its {} depends on pods that get no node", describe_rule(world, shape, rule)),
                "make room for those pods",
            ),
            _ => ("the nodes that it could use are taken by other pods".into(), "raise the pools' limits"),
        }
    }
}

pub(super) fn describe_obstacle(world: &World<'_>, group: usize, obstacle: Option<Obstacle>) -> String {
    match obstacle {
        Some(Obstacle::Own(rule)) => format!("its {}", describe_rule(world, &world.group(group).shape, &rule)),
        _ => "another pod's anti-affinity or host port".into(),
    }
}

fn describe_rule(world: &World<'_>, shape: &Shape, rule: &Rule) -> String {
    let Some(origin) = shape.topology.get(rule.origin) else {
        let port = &shape.host_ports[rule.origin - shape.topology.len()];
        return format!("host port {}/{}", port.port, port.protocol);
    };
    let pods = world.snapshot.selectors.get(origin.selector as usize).map_or("", String::as_str);
    match origin.kind.as_str() {
        topology::SPREAD => format!("spread over {} (maxSkew {})", origin.key, origin.max_skew),
        kind => format!("pod {kind} on {} to {pods}", origin.key),
    }
}
