//! All that the controller can ask for.

use std::collections::BTreeMap;
use std::sync::Arc;

use bayplan_contract::{Duration, Pairs, Taint, Timestamp};
use bayplan_objects::{Kind, Node, Object, Pod, RoomStatus};

use crate::breakers::stored::Changes;
use crate::breakers::{Breaker, Pause};
use crate::launch::Launch;
use crate::provider::Request;
use crate::{JudgeRequest, PlanRequest, Planned};

/// Something to do. A driver may stop between any two.
#[derive(Debug)]
pub enum Effect {
    /// Start this call, and report its end as [`crate::Input::Reply`]. Calls may end in any order.
    Call(CallId, Call),
    /// Run this off the loop, and answer with [`crate::Input::Planned`].
    Plan(Box<PlanRequest>),
    /// Run this off the loop, and answer with [`crate::Input::Judged`].
    Judge(JudgeRequest),
    /// A pass was still valid when its answer came, and has been acted on, unless this is a dry run.
    Passed(Arc<Planned>),
    /// Publish a Kubernetes Event. The controller has logged what is worth logging.
    Event(Event),
    /// Count something.
    Count(Count),
    /// The status has changed.
    Status(Status),
    /// Send [`crate::Input::Wake`] at this time, in place of any time that was asked for before.
    WakeAt(Timestamp),
}

/// Ties a reply to its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId(pub(crate) u64);

/// A call to the API server or the provider.
#[derive(Clone, Debug)]
pub enum Call {
    /// Create it, with [`crate::launch::FINALIZER`] and its pool's label. Replies `Launch`: if an earlier
    /// try got through unanswered, with what that made.
    CreateLaunch(Arc<Launch>),
    /// Replace its status, if its UID still matches. Replies `Launch`.
    SaveStatus(Arc<Launch>),
    /// Delete it and drop our finalizer, if its UID still matches. Replies `Done`, also if it had gone.
    DeleteLaunch(Arc<Launch>),
    /// Replies `Object`.
    PatchNode(Box<NodePatch>),
    /// Replies `Object`.
    PatchPod(Box<PodPatch>),
    /// Set the pod's `status.nominatedNodeName`, or with none clear it, if its UID still matches. Replies `Object`.
    Nominate(Arc<Pod>, Option<String>),
    /// Evict it through the Eviction API, if its UID still matches. Replies `Eviction`.
    Evict(Arc<Pod>),
    /// Delete it with this many seconds of grace, if its UID still matches. Replies `Done`, also if it had gone.
    DeletePod(Arc<Pod>, u32),
    /// Read the pods on these nodes consistently. Replies `Pods`. A malformed one fails it, as it might be protected.
    ListPods(Vec<String>),
    /// Give a CapacityBuffer or a ProvisioningRequest this status, if its resource version still matches.
    /// Replies `Object`.
    SaveRoomStatus(Object, RoomStatus),
    /// Merge these keys into the state ConfigMap. Replies `Done`.
    SaveState(Changes),
    /// Ask the provider for a machine. Replies `Done`.
    RequestMachine(Box<Request>),
    /// Have the provider take back the machine with this id. Replies `Done`.
    RemoveMachine(String),
    /// Replies `Machines`, with each whose request was answered before this call began. In a dry run, with none.
    ListMachines,
}

/// A change to a Node, which must fail if its UID no longer matches.
#[derive(Clone, Debug, PartialEq)]
pub struct NodePatch {
    /// The Node as it was read.
    pub node: Arc<Node>,
    /// Labels to set.
    pub labels: Pairs,
    /// Labels to remove.
    pub unlabel: Vec<String>,
    /// Annotations to set.
    pub annotations: Pairs,
    /// With this, the change must also fail if the Node's resource version no longer matches.
    pub retaint: Option<Retaint>,
}

/// A change to a pod's metadata, which must fail if its resource version no longer matches.
#[derive(Clone, Debug, PartialEq)]
pub struct PodPatch {
    /// The pod as it was read.
    pub pod: Arc<Pod>,
    /// A label to set, or with no value to remove.
    pub label: (&'static str, Option<String>),
    /// The same, for an annotation.
    pub annotation: (&'static str, Option<String>),
}

/// A new list of taints for a Node.
#[derive(Clone, Debug, PartialEq)]
pub struct Retaint {
    /// All of them.
    pub taints: Vec<Taint>,
    /// None leaves `spec.unschedulable` alone. Else it is set along with the annotation
    /// [`crate::launch::CORDONED`], which holds this time, or both are cleared.
    pub cordon: Option<Option<jiff::Timestamp>>,
}

/// A Kubernetes Event.
#[derive(Clone, Debug)]
pub struct Event {
    /// What it is about.
    pub regarding: Regarding,
    /// What has happened.
    pub reason: Reason,
    /// The details, for people.
    pub note: String,
}

/// What an Event is about.
#[derive(Clone, Debug)]
pub enum Regarding {
    /// A pod.
    Pod(Arc<Pod>),
    /// A Node.
    Node(Arc<Node>),
    /// A Launch.
    Launch(Arc<Launch>),
    /// The controller as a whole.
    Controller,
}

macro_rules! reasons {
    (normal: $($normal:ident)+; warning: $($warning:ident)+;) => {
        /// An Event's reason. `docs/controller.md` lists them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs, reason = "the names are what users see")]
        pub enum Reason { $($normal,)+ $($warning,)+ }

        impl Reason {
            /// Its name.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$normal => stringify!($normal),)+ $(Self::$warning => stringify!($warning),)+ }
            }

            /// Whether the Event's type is `Warning`.
            pub fn is_warning(self) -> bool {
                matches!(self, $(Self::$warning)|+)
            }
        }
    };
}

reasons! {
    normal: Launching Ignored HandingOver Evicted Recorded Adopted Ready Draining Removing Paused Resumed;
    warning: Unplaced StockOut NeverJoined Failed DrainUndone Kept Overdue BreakerTripped Notice;
}

/// Something for a metric to count.
#[derive(Clone, Debug, PartialEq)]
pub enum Count {
    /// A Launch has reached this step.
    Launch(&'static str),
    /// A Launch's removal has reached this step.
    Removal(&'static str),
    /// An update of a pod or a node, and whether the policy found it significant.
    Change(Kind, bool),
    /// A move was held back by this breaker, or with none by a pause.
    HeldBack(Option<Breaker>),
    /// A pod was evicted from a node of this pool, which goes for this cause.
    Evicted(String, String),
    /// A removal from this pool, for this cause, has lowered the cost of an hour by this much.
    Saved(String, String, f64),
    /// A pod was bound this long after the scheduler found no node for it.
    Waited(Duration),
    /// How many nodes are overdue now, by pool and cause.
    Overdue(BTreeMap<(String, &'static str), u32>),
}

/// What health checks and gauges show.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    /// Whether every watch has synced, and none is broken.
    pub synced: bool,
    /// The pauses in force.
    pub pauses: Vec<Pause>,
    /// The kind of each breaker that is tripped.
    pub tripped: Vec<Breaker>,
}
