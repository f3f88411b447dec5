//! Facts about nodes, pods, pools and instance types that travel in their `extensions`, and what follows from them for a removal.

use crate::words::{cause, protection};
use crate::{
    Decisions, Duration, InstanceType, Node, Offering, Pairs, PodGroup, Pool, Taint, Timestamp, lookup, set_pair,
};

/// With a condition's type: it is failing, since the time in the value if that is known.
const FAILING: &str = "failing/";
/// The node's Launch is known. With `/label/KEY` or `/taint/KEY:EFFECT`: what it was launched with.
const LAUNCHED: &str = "launched";
const LAUNCHED_LABEL: &str = "launched/label/";
const LAUNCHED_TAINT: &str = "launched/taint/";
const HELD: &str = "held";
const REPLACEMENT: &str = "replacement";
const GRACE_PERIOD: &str = "termination-grace-period";

const ENDS_SOON: &str = "ends-soon";
const NEVER_PREEMPTS: &str = "never-preempts";
/// With a number for the volume: the attach limit that it counts against.
const SHARED_VOLUME: &str = "shared-volume/";
/// Of decisions, with a number: something that the operator should know.
const NOTICE: &str = "notice/";
/// Of decisions, with a node's name: the cause for which it should go, a space, and why it stays.
const OVERDUE: &str = "overdue/";

/// With `ZONE/CAPACITY-TYPE`: the doubt or the suspicion of an instance type's offering.
const DOUBT: &str = "doubt/";
const SUSPICION: &str = "suspicion/";
/// With the name of a field of [`Burden`]. Those that are zero or empty are left out.
const BURDEN: &str = "burden/";

/// Of a snapshot.
const SPOT_ESTIMATE: &str = "spot-estimate";

impl crate::Snapshot {
    /// If its spot prices are only estimates: the share, below 1, that was taken off the on-demand prices.
    pub fn spot_estimate(&self) -> Option<f64> {
        lookup(&self.extensions, SPOT_ESTIMATE)?.parse().ok().filter(|share| (0.0..1.0).contains(share))
    }

    #[doc(hidden)]
    pub fn set_spot_estimate(&mut self, discount: f64) {
        set_pair(&mut self.extensions, SPOT_ESTIMATE, &discount.to_string());
    }
}

/// What evicting a node's pods would disturb, beyond their number.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Burden {
    /// What priorities and deletion costs add to a weight of 1 a pod, by Karpenter's formula. It may be negative.
    pub extra_weight: f64,
    /// How many are the only replica of their workload, which is down while they move.
    pub only_replicas: u32,
    /// How many belong to a StatefulSet, or have volumes that must be attached.
    pub stateful: u32,
    /// When each pod of a Job started.
    pub jobs_started_at: Vec<Timestamp>,
    /// If any belongs to a Deployment that is rolling out: when such a Deployment last made a pod.
    pub rolled_at: Option<Timestamp>,
}

fn under<'a>(extensions: &'a Pairs, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    extensions.iter().filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, value.as_str())))
}

impl Node {
    /// Each of its `...Ready` conditions that does not hold, with since when if that is known.
    pub fn failing_conditions(&self) -> impl Iterator<Item = (&str, Option<Timestamp>)> {
        under(&self.extensions, FAILING).map(|(kind, since)| (kind, since.parse().ok()))
    }

    /// Whether it has been up, and its kubelet is not Ready now.
    pub fn is_down(&self) -> bool {
        self.failing_conditions().any(|(kind, _)| kind == "Ready")
    }

    /// The labels and taints that its pool gave it at its launch, if that is known. Others may have edited them since.
    pub fn launched_with(&self) -> Option<(Pairs, Vec<Taint>)> {
        lookup(&self.extensions, LAUNCHED)?;
        let labels = under(&self.extensions, LAUNCHED_LABEL).map(|(key, value)| (key.to_owned(), value.to_owned()));
        let taints = under(&self.extensions, LAUNCHED_TAINT).filter_map(|(name, value)| {
            let (key, effect) = name.rsplit_once(':')?;
            Some(Taint { key: key.to_owned(), value: value.to_owned(), effect: effect.to_owned(), added_at: None })
        });
        Some((labels.collect(), taints.collect()))
    }

    /// Whether what protects it is only a passing hold of the controller's: a pause, a back-off or a breaker.
    pub fn is_held(&self) -> bool {
        lookup(&self.extensions, HELD).is_some()
    }

    #[doc(hidden)]
    pub fn set_held(&mut self) {
        set_pair(&mut self.extensions, HELD, "");
    }

    /// Whether it was bought for the pods of other nodes, rather than for new ones.
    pub fn is_replacement(&self) -> bool {
        lookup(&self.extensions, REPLACEMENT).is_some()
    }

    #[doc(hidden)]
    pub fn set_replacement(&mut self) {
        set_pair(&mut self.extensions, REPLACEMENT, "");
    }

    /// Whether a removal for this cause passes over what protects the node's pods: they are lost already, or
    /// its pool limits how long they may hold up a replacement.
    pub fn overrides_pods(&self, cause: &str, pool: Option<&Pool>) -> bool {
        let is_compulsory = matches!(cause, cause::DRIFTED | cause::EXPIRED | cause::UNHEALTHY);
        self.is_down() && matches!(cause, cause::UNHEALTHY | cause::EMPTY)
            || is_compulsory && pool.is_some_and(|pool| pool.termination_grace_period().is_some())
    }

    /// What evicting its pods would disturb. Only nodes of ours have any.
    pub fn burden(&self) -> Burden {
        let mut burden = Burden::default();
        for (field, value) in under(&self.extensions, BURDEN) {
            match field {
                "extra-weight" => burden.extra_weight = value.parse().unwrap_or_default(),
                "only-replicas" => burden.only_replicas = value.parse().unwrap_or_default(),
                "stateful" => burden.stateful = value.parse().unwrap_or_default(),
                "jobs-started-at" => burden.jobs_started_at = value.split(',').flat_map(str::parse).collect(),
                "rolled-at" => burden.rolled_at = value.parse().ok(),
                _ => {}
            }
        }
        burden
    }

    #[doc(hidden)]
    pub fn set_burden(&mut self, burden: &Burden) {
        let fields = [
            ("extra-weight", burden.extra_weight.to_string()),
            ("only-replicas", burden.only_replicas.to_string()),
            ("stateful", burden.stateful.to_string()),
            ("jobs-started-at", Vec::from_iter(burden.jobs_started_at.iter().map(Timestamp::to_string)).join(",")),
            ("rolled-at", burden.rolled_at.map(|at| at.to_string()).unwrap_or_default()),
        ];
        for (field, value) in fields.iter().filter(|(_, value)| !matches!(value.as_str(), "" | "0")) {
            set_pair(&mut self.extensions, &[BURDEN, field].concat(), value);
        }
    }

    #[doc(hidden)]
    pub fn set_failing(&mut self, condition: &str, since: Option<Timestamp>) {
        let since = since.map(|since| since.to_string()).unwrap_or_default();
        set_pair(&mut self.extensions, &[FAILING, condition].concat(), &since);
    }

    #[doc(hidden)]
    pub fn set_launched_with(&mut self, labels: &Pairs, taints: &[Taint]) {
        set_pair(&mut self.extensions, LAUNCHED, "");
        for (key, value) in labels {
            set_pair(&mut self.extensions, &[LAUNCHED_LABEL, key].concat(), value);
        }
        for Taint { key, value, effect, .. } in taints {
            set_pair(&mut self.extensions, &[LAUNCHED_TAINT, key, ":", effect].concat(), value);
        }
    }
}

impl InstanceType {
    /// How much speaks against a machine of this offering coming: others like it that were lately sold out or did not
    /// join, and a zone whose nodes have fallen silent. 0 if nothing does.
    pub fn doubt(&self, offering: &Offering) -> u32 {
        self.of_offering(DOUBT, offering).unwrap_or(0)
    }

    /// A doubt that has lapsed, and that nothing has disproved. The offering may be tried, but an equal one is better.
    pub fn suspicion(&self, offering: &Offering) -> u32 {
        self.of_offering(SUSPICION, offering).unwrap_or(0)
    }

    #[doc(hidden)]
    pub fn set_suspicion(&mut self, zone: &str, capacity_type: &str, suspicion: u32) {
        set_pair(&mut self.extensions, &[SUSPICION, zone, "/", capacity_type].concat(), &suspicion.to_string());
    }

    pub(crate) fn of_offering(&self, prefix: &str, offering: &Offering) -> Option<u32> {
        let is_it = |(name, _): &(&str, &str)| name.rsplit_once('/') == Some((&offering.zone, &offering.capacity_type));
        under(&self.extensions, prefix).find(is_it)?.1.parse().ok()
    }

    #[doc(hidden)]
    pub fn set_doubt(&mut self, zone: &str, capacity_type: &str, doubt: u32) {
        set_pair(&mut self.extensions, &[DOUBT, zone, "/", capacity_type].concat(), &doubt.to_string());
    }
}

impl PodGroup {
    /// Whether its pods would come back after an eviction, and these records say where they could run.
    pub fn can_be_planned(&self) -> bool {
        !self.node_bound
            && self.shape.unmodelled.is_empty()
            && self.protected.as_deref() != Some(protection::NO_CONTROLLER)
    }

    /// Whether its pods are terminating, and should have gone by the time that a new node is up.
    pub fn ends_soon(&self) -> bool {
        lookup(&self.extensions, ENDS_SOON).is_some()
    }

    /// Whether the scheduler would evict pods of a lower priority for them.
    pub fn preempts(&self) -> bool {
        lookup(&self.extensions, NEVER_PREEMPTS).is_none()
    }

    /// The volumes that other pods use too, each as a number and the attach limit that it counts against, once on
    /// each node. They are not in the shape's requests.
    pub fn shared_volumes(&self) -> impl Iterator<Item = (u32, &str)> {
        under(&self.extensions, SHARED_VOLUME).filter_map(|(volume, limit)| Some((volume.parse().ok()?, limit)))
    }

    #[doc(hidden)]
    pub fn set_conduct(&mut self, ends_soon: bool, preempts: bool) {
        for (key, _) in [(ENDS_SOON, ends_soon), (NEVER_PREEMPTS, !preempts)].iter().filter(|(_, holds)| *holds) {
            set_pair(&mut self.extensions, key, "");
        }
    }

    #[doc(hidden)]
    pub fn add_shared_volume(&mut self, volume: u32, limit: &str) {
        set_pair(&mut self.extensions, &format!("{SHARED_VOLUME}{volume}"), limit);
    }
}

impl Decisions {
    /// Sentences for the operator that concern no one pod or node.
    pub fn notices(&self) -> impl Iterator<Item = &str> {
        under(&self.extensions, NOTICE).map(|(_, sentence)| sentence)
    }

    /// Each node that should go for drift, expiry or repair and does not: its name, the cause, and what holds it.
    pub fn overdue(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        under(&self.extensions, OVERDUE)
            .filter_map(|(node, text)| text.split_once(' ').map(|(cause, why)| (node, cause, why)))
    }

    /// Adds one. The controller tells the operator of it.
    pub fn add_overdue(&mut self, node: &str, cause: &str, sentence: &str) {
        set_pair(&mut self.extensions, &[OVERDUE, node].concat(), &[cause, " ", sentence].concat());
    }

    /// Adds a notice. `plan` shows it as a warning, and the controller as an Event.
    pub fn add_notice(&mut self, sentence: &str) {
        let key = format!("{NOTICE}{}", self.notices().count());
        set_pair(&mut self.extensions, &key, sentence);
    }
}

impl Pool {
    /// The longest that pods may hold up the replacement of a drifted, expired or unhealthy node. None is for ever.
    pub fn termination_grace_period(&self) -> Option<Duration> {
        lookup(&self.extensions, GRACE_PERIOD)?.parse().ok()
    }

    #[doc(hidden)]
    pub fn set_termination_grace_period(&mut self, period: Duration) {
        set_pair(&mut self.extensions, GRACE_PERIOD, &period.to_string());
    }
}
