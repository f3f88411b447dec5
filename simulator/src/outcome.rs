//! What a run found. Times are in milliseconds since its start, and costs in the catalog's currency.

use std::collections::BTreeMap;
use std::fmt;

use bayplan_contract::{Choice, Duration};

/// The result of one run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// The bill for our machines of known price, each from its Node's registration until it has gone,
    /// less what commitments cover.
    pub cost: f64,
    /// How many of our machines had no price.
    pub unpriced_machines: u32,
    /// The pods that the controller evicted, by `KIND/NAMESPACE/NAME` of their workload.
    pub evictions: BTreeMap<String, u32>,
    /// Pods that went with a node that died or was taken back.
    pub lost_pods: u32,
    /// Machines that the cloud accepted.
    pub launches: u32,
    /// How long each pod waited to be bound, in ascending order. One that still waits counts until the end.
    /// DaemonSets' pods, and those that were bound at the start, are left out.
    pub waits: Vec<Duration>,
    /// The world at even intervals, the start and the end included: at most 721.
    pub samples: Vec<Sample>,
    /// Each pod that still waits at the end, with the controller's last word on why, or an empty one.
    pub pending: BTreeMap<String, String>,
    /// Our Nodes at the end, by name, each with its pool and offering.
    pub fleet: BTreeMap<String, (String, Choice)>,
    /// How often the policy planned.
    pub passes: u32,
    /// How many faults struck: outages and crashes, and each call that was failed on purpose.
    pub faults: u32,
    /// The first breach of each invariant that was broken, in order of time.
    pub violations: Vec<Violation>,
    /// What the input has that the simulator leaves out, and the converter's warnings.
    pub warnings: Vec<String>,
}

/// The world at one time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    /// When.
    pub at: Duration,
    /// Our Nodes.
    pub nodes: u32,
    /// What they cost an hour.
    pub hourly_cost: f64,
    /// Pods that wait for a node.
    pub waiting: u32,
    /// The most that waited at once since the last sample.
    pub most_waiting: u32,
    /// Evictions so far.
    pub evictions: u32,
}

/// Something that should never have happened.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    /// When it was found.
    pub at: Duration,
    /// What was broken.
    pub invariant: Invariant,
    /// How, in a sentence.
    pub detail: String,
    /// The last things that happened before it, oldest first.
    pub trace: Vec<String>,
}

macro_rules! invariants {
    ($($variant:ident $name:literal $promise:literal,)+) => {
        /// What must hold of every run.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Invariant { $(#[doc = $promise] $variant,)+ }

        impl Invariant {
            /// Its name in reports.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)+ }
            }

            /// What it says, in a sentence.
            pub fn promise(self) -> &'static str {
                match self { $(Self::$variant => $promise,)+ }
            }
        }
    };
}

invariants! {
    NoOrphans "no-orphans" "No machine lacks a Launch for long.",
    BoughtOnce "bought-once" "No pod is bought for twice.",
    Limits "limits" "No pool budget, pool limit or cap is passed.",
    Protection "protection" "No protected pod is evicted, no busy machine given back, and no foreign node touched.",
    DestinationReady "destination-ready" "No pod is evicted unless a node that can run it is ready.",
    Availability "availability" "No workload loses more than one replica or a quarter of them to evictions at once.",
    CriticalLast "critical-last" "A node's DaemonSet and critical pods are evicted after its others.",
    BalancersTold "balancers-told" "Load balancers are told before a node that ran pods is given back.",
    BoundedEvictions "bounded-evictions" "A workload's evictions are bounded over time.",
    BoundedLaunches "bounded-launches" "A pool's replacements are bounded over time.",
    MovesSave "moves-save" "A move that was made for cost has lowered the cost.",
    PodsRun "pods-run" "Every pod that an available offering could hold runs in time.",
    NodesGo "nodes-go" "Every empty, sick, drifted or expired node goes in time, unless something holds it.",
    GangsWhole "gangs-whole" "A gang's nodes open together, or none is paid for beyond the join timeout.",
    Counts "counts" "No offering has more machines than its count.",
    PoolSizes "pool-sizes" "A pool reaches its size or its minimum in time, and none of a fixed size grows past it.",
    RoomKept "room-kept" "Buffers and provisioning requests get their room in time, and `Provisioned` means that it is there.",
    Settles "settles" "In the end nothing moves.",
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is broken at {}: {}", self.invariant.name(), Clock(self.at), self.detail)
    }
}

/// A time since the start, as `H:MM:SS.mmm`.
pub(crate) struct Clock(pub(crate) Duration);

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0 / 1000;
        write!(f, "{}:{:02}:{:02}.{:03}", seconds / 3600, seconds / 60 % 60, seconds % 60, self.0 % 1000)
    }
}
