//! What to simulate. Times are in milliseconds.

use std::fmt;

use bayplan_contract::{Choice, Duration, Timestamp};
use bayplan_objects::{Cluster, Kind, Object, Options, PrepareError};
use bayplan_reconcile::Settings;

/// A cluster, and what happens to it.
#[derive(Clone, Debug, Default)]
pub struct Scenario {
    /// The objects at the start, as they were read: not yet prepared. Nodes of a pool become our machines.
    pub cluster: Cluster,
    /// How to read them. `now` is when the run starts, and `group_by` is ignored.
    pub options: Options,
    /// What happens, in any order. Steps at the same time keep theirs.
    pub steps: Vec<Step>,
    /// How long the run lasts.
    pub duration: Duration,
    /// The source of all chance.
    pub seed: u64,
    /// The controller's settings.
    pub settings: Settings,
    /// How fast the world is.
    pub timing: Timing,
}

impl Scenario {
    pub(crate) fn start(&self) -> Timestamp {
        self.options.now
    }
}

/// How long things take. Each use varies by up to a fifth either way.
#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    /// From the request for a machine until its Node registers.
    pub boot: Duration,
    /// From then until it reports its devices and sheds its pool's startup taints.
    pub devices: Duration,
    /// From a pod's binding until it is Ready.
    pub pod_start: Duration,
    /// From a pod's deletion until it has gone.
    pub pod_stop: Duration,
    /// How long a Job's pod runs, unless its annotation `bayplan.dev/simulated-run-time` says. None is for ever.
    pub job_run: Option<Duration>,
    /// From the request to give a machine back until it has gone.
    pub teardown: Duration,
    /// One way of a call to the API server, or of a watch.
    pub latency: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            boot: 45_000,
            devices: 15_000,
            pod_start: 5000,
            pod_stop: 5000,
            job_run: None,
            teardown: 10_000,
            latency: 10,
        }
    }
}

/// Something that happens at a time.
#[derive(Clone, Debug)]
pub struct Step {
    /// Since the start of the run.
    pub at: Duration,
    /// What happens.
    pub action: Action,
}

/// What can happen. A workload is `NAMESPACE/NAME`, or `KIND/NAMESPACE/NAME` where two kinds share a name.
#[derive(Clone, Debug)]
pub enum Action {
    /// Sets the replicas of a Deployment, ReplicaSet or StatefulSet, or a Job's parallelism.
    Scale(String, u32),
    /// Rolls a Deployment or a StatefulSet, as `kubectl rollout restart` does.
    Restart(String),
    /// Creates or replaces an object. A workload whose template changes is rolled.
    Apply(Object),
    /// Deletes the object of this kind and key, with the pods that it owns.
    Delete(Kind, String),
    /// Requests for these offerings are refused for this long.
    StockOut(Offerings, Duration),
    /// Machines of these offerings are accepted for this long, and never join.
    NeverJoin(Offerings, Duration),
    /// For this long, every node of this zone is dead and no new machine joins there.
    ZoneOutage(String, Duration),
    /// The cloud takes back this many running machines of these offerings, or all, after two minutes' notice.
    Interrupt(Offerings, Option<u32>),
    /// The kubelets of this many running machines of these offerings, or of all, die for good.
    FailNodes(Offerings, Option<u32>),
    /// The controller stops, perhaps between two effects, and a new one starts after this long.
    CrashController(Duration),
    /// The controller loses its Lease, with calls under way that may yet land. A new leader follows.
    LoseLease,
    /// The API server is down for this long. Every watch breaks.
    ApiOutage(Duration),
    /// For this long, calls to the API server fail, conflict or lose their replies at random, and watches lag.
    FlakyApi(Duration),
    /// For this long, calls to the cloud fail or lose their replies at random.
    FlakyCloud(Duration),
    /// From now on another controller keeps this label at this value on every Node.
    RewriteLabel(String, String),
}

/// Some offerings. A part that is none matches any.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Offerings {
    /// Their instance type.
    pub instance_type: Option<String>,
    /// Their zone.
    pub zone: Option<String>,
    /// Their capacity type.
    pub capacity_type: Option<String>,
}

impl Offerings {
    pub(crate) fn matches(&self, choice: &Choice) -> bool {
        let agrees = |wanted: &Option<String>, actual: &String| wanted.as_ref().is_none_or(|wanted| wanted == actual);
        agrees(&self.instance_type, &choice.instance_type)
            && agrees(&self.zone, &choice.zone)
            && agrees(&self.capacity_type, &choice.capacity_type)
    }
}

/// Why a scenario cannot be run. It is found before the run starts.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScenarioError {
    /// The workloads are too large.
    #[error(transparent)]
    Prepare(#[from] PrepareError),
    /// A step names what will not be there, or asks for too much.
    #[error("{cause}")]
    Step {
        /// Its place in [`Scenario::steps`].
        index: usize,
        /// The field at fault: `workload`, `replicas`, `object`, `instanceType`, `zone` or `capacityType`.
        field: &'static str,
        /// What is wrong, and what would be right.
        cause: String,
    },
}

impl Action {
    /// Whether it is something that goes wrong, and not something that a user does.
    pub(crate) fn is_fault(&self) -> bool {
        !matches!(self, Self::Scale(..) | Self::Restart(_) | Self::Apply(_) | Self::Delete(..))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let some = |count: &Option<u32>| count.map_or("all".to_owned(), |count| count.to_string());
        let span = |duration: &Duration| format!("for {} s", duration / 1000);
        match self {
            Self::Scale(workload, replicas) => write!(f, "scale {workload} to {replicas}"),
            Self::Restart(workload) => write!(f, "restart {workload}"),
            Self::Apply(object) => write!(f, "apply {} {}", object.kind(), object.key()),
            Self::Delete(kind, key) => write!(f, "delete {kind} {key}"),
            Self::StockOut(offerings, duration) => write!(f, "{offerings} is sold out {}", span(duration)),
            Self::NeverJoin(offerings, duration) => write!(f, "{offerings} never joins {}", span(duration)),
            Self::ZoneOutage(zone, duration) => write!(f, "zone {zone} is down {}", span(duration)),
            Self::Interrupt(offerings, count) => write!(f, "interrupt {} of {offerings}", some(count)),
            Self::FailNodes(offerings, count) => write!(f, "fail {} of {offerings}", some(count)),
            Self::CrashController(duration) => write!(f, "crash the controller {}", span(duration)),
            Self::LoseLease => f.write_str("lose the Lease"),
            Self::ApiOutage(duration) => write!(f, "the API server is down {}", span(duration)),
            Self::FlakyApi(duration) => write!(f, "the API server is flaky {}", span(duration)),
            Self::FlakyCloud(duration) => write!(f, "the cloud is flaky {}", span(duration)),
            Self::RewriteLabel(key, value) => write!(f, "keep every Node at {key}={value}"),
        }
    }
}

impl fmt::Display for Offerings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &[&self.instance_type, &self.zone, &self.capacity_type].map(|it| it.as_deref().unwrap_or("*")).join("/"),
        )
    }
}
