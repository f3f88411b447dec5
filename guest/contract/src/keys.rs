//! Label, annotation, taint and resource names that host and policy both know.

/// The label that makes a node ours, and names its pool.
pub const POOL: &str = "bayplan.dev/pool";
/// The taint that keeps the scheduler off a new node until its pods are nominated.
pub const STARTING: &str = "bayplan.dev/starting";
/// The taint on a node that is being drained.
pub const LEAVING: &str = "bayplan.dev/leaving";
/// The label that has load balancers stop sending to a node.
pub const EXCLUDE_FROM_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

/// The zone label.
pub const ZONE: &str = "topology.kubernetes.io/zone";
/// The host name label.
pub const HOSTNAME: &str = "kubernetes.io/hostname";
/// The instance type label.
pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
/// The capacity type label.
pub const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
/// The architecture label.
pub const ARCH: &str = "kubernetes.io/arch";
/// The operating system label.
pub const OS: &str = "kubernetes.io/os";
/// The key under which a requirement tests a node's name.
pub const NODE_NAME: &str = "metadata.name";
/// The taint that stands for a cordon.
pub const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";

/// The label that names a TPU family.
pub const TPU_ACCELERATOR: &str = "cloud.google.com/gke-tpu-accelerator";
/// The label that gives a slice's shape, such as `4x4`.
pub const TPU_TOPOLOGY: &str = "cloud.google.com/gke-tpu-topology";

/// Processor time, in millicores.
pub const CPU: &str = "cpu";
/// Memory, in bytes.
pub const MEMORY: &str = "memory";
/// Pod slots.
pub const PODS: &str = "pods";
/// Local disk, in bytes.
pub const EPHEMERAL_STORAGE: &str = "ephemeral-storage";
/// The limit that counts a pool's nodes.
pub const NODES: &str = "nodes";
/// TPU chips.
pub const TPU: &str = "google.com/tpu";
/// Starts the name of a CSI driver's attach limit.
pub const ATTACHABLE_VOLUMES: &str = "attachable-volumes/";
/// Starts the name of the resource that counts a node's free local volumes of a storage class.
pub const LOCAL_VOLUMES: &str = "local-volumes/";

/// In `needs.extensions`: the policy's `classify` reads no pod's name, UID or condition times.
pub const REPLICAS_ALIKE: &str = "classifies-replicas-alike";
/// In `needs.extensions`: the policy's planner understands claims, gangs, stand-ins and counts.
pub const CAPACITY: &str = "plans-capacity";
/// In `needs.extensions`: the policy's planner applies what the host's rules have ruled.
pub const APPLIES_RULES: &str = "applies-rules";
/// In `description.extensions`: the revision of Bayplan's planner that the policy carries. A later one is higher.
pub const PLANNER_REVISION: &str = "planner-revision";
/// The sections of a policy's settings that the built-in logic reads.
pub const BUILT_IN_SETTINGS: [&str; 4] = ["planner", "predicates", "significance", "tolerations"];
/// Starts the name of a resource that counts devices, which pods get through resource claims.
pub const DEVICES: &str = "devices/";
/// The label that names a GKE node pool. The hosts of one TPU slice share it.
pub const GKE_NODE_POOL: &str = "cloud.google.com/gke-nodepool";
