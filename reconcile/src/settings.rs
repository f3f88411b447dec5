//! What an operator chooses. Times are in milliseconds.

use bayplan_contract::Duration;
use bayplan_objects::{Kind, Object, Options, Scope};

use crate::Source;
use crate::breakers::Caps;

/// The kinds that every cluster serves. Live pods have been through admission, so its kinds are not needed.
const BUILT_IN_KINDS: [Kind; 9] = [
    Kind::Pod,
    Kind::Node,
    Kind::Namespace,
    Kind::DaemonSet,
    Kind::PersistentVolumeClaim,
    Kind::PersistentVolume,
    Kind::StorageClass,
    Kind::CSINode,
    Kind::PodDisruptionBudget,
];

/// The kinds that tell of devices, gangs, room, commitments and node classes. A cluster need not serve them, nor let us read them.
pub const OPTIONAL_KINDS: [Kind; 17] = [
    Kind::DeviceClass,
    Kind::ResourceSlice,
    Kind::ResourceClaim,
    Kind::ResourceClaimTemplate,
    Kind::Workload,
    Kind::PodGroup,
    Kind::AlphaPodGroup,
    Kind::VolcanoPodGroup,
    Kind::PluginPodGroup,
    Kind::LeaderWorkerSet,
    Kind::PodTemplate,
    Kind::CapacityBuffer,
    Kind::ProvisioningRequest,
    Kind::Commitment,
    Kind::EC2NodeClass,
    Kind::NodeClaim,
    Kind::NodeOverlay,
];

/// The controller's settings. The defaults are those of `bayplan run`, whose flags document them.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Plan, but change nothing.
    pub dry_run: bool,
    /// Pools and InstanceTypes that stand in for the cluster's own, in a dry run.
    pub given: Vec<Object>,
    /// How objects are read. Each pass sets the time, the grouping and whose nodes are adopted.
    pub options: Options,
    /// The pods to serve.
    pub scope: Scope,
    /// Whether the significance filter for pods is off.
    pub unfiltered: bool,
    /// `--batch-window`.
    pub batch_window: Duration,
    /// `--batch-max`.
    pub batch_max: Duration,
    /// `--pass-period`.
    pub pass_period: Duration,
    /// `--join-timeout`.
    pub join_timeout: Duration,
    /// `--open-wait`.
    pub open_wait: Duration,
    /// `--drain-timeout`.
    pub drain_timeout: Duration,
    /// The breakers' limits.
    pub caps: Caps,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            dry_run: false,
            given: Vec::new(),
            options: Options::default(),
            scope: Scope::default(),
            unfiltered: false,
            batch_window: 1000,
            batch_max: 10_000,
            pass_period: 60_000,
            join_timeout: 900_000,
            open_wait: 20_000,
            drain_timeout: 600_000,
            caps: Caps::default(),
        }
    }
}

impl Settings {
    /// What a driver must watch, each with the HTTP statuses that mean [`crate::Update::Absent`].
    pub fn sources(&self) -> Vec<(Source, &'static [u16])> {
        let (required, custom, optional): (&[u16], &[u16], &[u16]) = (&[], &[404], &[403, 404]);
        let mut kinds: Vec<_> = BUILT_IN_KINDS.iter().map(|kind| (*kind, required)).collect();
        kinds.push((Kind::JobSet, optional));
        let ours = if self.dry_run { optional } else { custom };
        let given = |kind: Kind| self.given.iter().any(|object| object.kind() == kind);
        kinds
            .extend([Kind::Pool, Kind::InstanceType].into_iter().filter(|kind| !given(*kind)).map(|kind| (kind, ours)));
        kinds.extend(OPTIONAL_KINDS.into_iter().filter(|kind| !given(*kind)).map(|kind| (kind, optional)));
        kinds.extend(self.dry_run.then_some((Kind::NodePool, optional)));
        let objects = kinds.into_iter().map(|(kind, absent_on)| (Source::Objects(kind), absent_on));
        objects.chain((!self.dry_run).then_some((Source::Launches, custom))).collect()
    }
}
