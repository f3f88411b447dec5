//! Wasmtime's twins of the contract's records.
//!
//! An argument's twin borrows every string, so each is copied once, into the guest. An answer's twin
//! is moved into its record. The conversions name every field, so they stop compiling if a record
//! changes, and wasmtime checks the twins against each component's own types at load.

use bayplan_contract::{Pairs, Resources};
use wasmtime::component::{ComponentType, Lift, Lower};

/// What goes into a guest.
pub(crate) trait Argument: 'static {
    type Twin<'a>: Lower;

    fn lend(&self) -> Self::Twin<'_>;
}

pub(crate) type Lent<'a, T> = <T as Argument>::Twin<'a>;

/// What comes out of a guest.
pub(crate) trait Answer {
    type Twin: Lift;

    fn from_twin(twin: Self::Twin) -> Self;
}

/// A record, or something that holds one. All else is its own twin.
pub(crate) trait Nested {}

pub(crate) fn lend_all<T: Argument>(items: &[T]) -> Vec<Lent<'_, T>> {
    items.iter().map(T::lend).collect()
}

macro_rules! own_twins {
    (copied: $($copied:ty),*; borrowed: $($borrowed:ty),*; answers: $($answer:ty),*;) => {
        $(impl Argument for $copied {
            type Twin<'a> = Self;

            fn lend(&self) -> Self {
                *self
            }
        })*
        $(impl Argument for $borrowed {
            type Twin<'a> = &'a Self;

            fn lend(&self) -> &Self {
                self
            }
        })*
        $(impl Answer for $answer {
            type Twin = Self;

            fn from_twin(twin: Self) -> Self {
                twin
            }
        })*
    };
}

own_twins! {
    copied: bool, u16, u32, i32, i64, Option<u32>, Option<i64>, Option<f64>;
    borrowed: String, Option<String>, Vec<String>, Vec<u32>, Pairs, Resources, Vec<(String, u32)>,
        Vec<(String, Vec<String>)>;
    answers: String, Option<String>, Option<i64>, Vec<String>, Vec<Option<String>>, Vec<u32>, Pairs,
        Vec<(u32, Vec<String>)>, Vec<(String, Vec<String>)>;
}

impl<T: Nested> Nested for Vec<T> {}
impl<T: Nested> Nested for (T, T) {}

impl<T: Argument + Nested> Argument for Vec<T> {
    type Twin<'a> = Vec<T::Twin<'a>>;

    fn lend(&self) -> Self::Twin<'_> {
        lend_all(self)
    }
}

impl<T: Argument + Nested> Argument for Option<T> {
    type Twin<'a> = Option<T::Twin<'a>>;

    fn lend(&self) -> Self::Twin<'_> {
        self.as_ref().map(T::lend)
    }
}

impl<T: Argument + Nested> Argument for (T, T) {
    type Twin<'a> = (T::Twin<'a>, T::Twin<'a>);

    fn lend(&self) -> Self::Twin<'_> {
        (self.0.lend(), self.1.lend())
    }
}

impl<T: Answer + Nested> Answer for Vec<T> {
    type Twin = Vec<T::Twin>;

    fn from_twin(twin: Self::Twin) -> Self {
        twin.into_iter().map(T::from_twin).collect()
    }
}

impl<T: Answer> Answer for Result<T, String> {
    type Twin = Result<T::Twin, String>;

    fn from_twin(twin: Self::Twin) -> Self {
        twin.map(T::from_twin)
    }
}

#[derive(ComponentType, Lift)]
#[component(variant)]
pub(crate) enum Verdict {
    #[component(name = "forever")]
    Forever,
    #[component(name = "until")]
    Until(i64),
    #[component(name = "evict-now")]
    EvictNow,
}

impl Nested for bayplan_contract::Verdict {}

impl Answer for bayplan_contract::Verdict {
    type Twin = Verdict;

    fn from_twin(twin: Verdict) -> Self {
        match twin {
            Verdict::Forever => Self::Forever,
            Verdict::Until(time) => Self::Until(time),
            Verdict::EvictNow => Self::EvictNow,
        }
    }
}

macro_rules! arguments {
    ($($record:ident { $($field:ident $($name:literal)?: $type:ty),* $(,)? })*) => {$(
        impl Nested for $record {}

        const _: () = {
            #[derive(ComponentType, Lower)]
            #[component(record)]
            pub(crate) struct Borrowed<'a> {
                $($(#[component(name = $name)])? $field: Lent<'a, $type>,)*
            }

            impl Argument for $record {
                type Twin<'a> = Borrowed<'a>;

                fn lend(&self) -> Borrowed<'_> {
                    let Self { $($field),* } = self;
                    Borrowed { $($field: $field.lend()),* }
                }
            }
        };
    )*};
}

macro_rules! answers {
    ($($record:ident { $($field:ident $($name:literal)?: $type:ty),* $(,)? })*) => {$(
        const _: () = {
            #[derive(ComponentType, Lift)]
            #[component(record)]
            pub(crate) struct Owned {
                $($(#[component(name = $name)])? $field: <$type as Answer>::Twin,)*
            }

            impl Answer for $record {
                type Twin = Owned;

                fn from_twin(Owned { $($field),* }: Owned) -> Self {
                    Self { $($field: Answer::from_twin($field)),* }
                }
            }
        };
    )*};
}

mod records {
    use bayplan_contract::*;
    use wasmtime::component::{ComponentType, Lift, Lower};

    use super::{Answer, Argument, Lent, Nested};

    arguments! {
        Context { now: i64, settings: String, offline: bool, extensions: Pairs }
        Requirement { key: String, operator: String, values: Vec<String> }
        Taint { key: String, value: String, effect: String, added_at "added-at": Option<i64> }
        Toleration { key: String, operator: String, value: String, effect: String, seconds: Option<i64> }
        Condition { kind: String, status: String, reason: String, message: String, since: Option<i64> }
        ContainerState {
            name: String, init: bool, ready: bool, restarts: u32, state: String, reason: String, message: String,
        }
        PodState {
            namespace: String, name: String, uid: String, labels: Pairs, annotations: Pairs,
            owner_kind "owner-kind": String, phase: String, message: String, ip: String, node: String,
            nominated_node "nominated-node": String, deleted_at "deleted-at": Option<i64>, conditions: Vec<Condition>,
            containers: Vec<ContainerState>, requests: Resources, selected_keys "selected-keys": Vec<String>,
            tolerations: Vec<Toleration>, gates: Vec<String>, extensions: Pairs,
        }
        NodeState {
            name: String, labels: Pairs, annotations: Pairs, taints: Vec<Taint>, allocatable: Resources,
            conditions: Vec<Condition>, cordoned: bool, deleted_at "deleted-at": Option<i64>, extensions: Pairs,
        }
        Exposure { taints: Vec<Taint>, tolerations: Vec<Toleration> }
        TaintEdit { current: Vec<Taint>, add: Vec<Taint>, remove: Vec<Taint> }
        MemberCluster { name: String, labels: Pairs, taints: Vec<Taint>, ready: Option<Condition>, extensions: Pairs }
        NodeRule { source: String, terms: Vec<Vec<Requirement>>, weight: u32 }
        TopologyRule {
            kind: String, key: String, selector: u32, weight: u32, max_skew "max-skew": u32,
            min_domains "min-domains": u32, honor_affinity "honor-affinity": bool, honor_taints "honor-taints": bool,
        }
        HostPort { ip: String, protocol: String, port: u16 }
        Shape {
            requests: Resources, node_rules "node-rules": Vec<NodeRule>, tolerations: Vec<Toleration>,
            topology: Vec<TopologyRule>, host_ports "host-ports": Vec<HostPort>, priority: i32, unmodelled: Vec<String>,
        }
        JobRole { slice: String, role: String }
        PodGroup {
            namespace: String, labels: Pairs, annotations: Pairs, shape: Shape, selected_by "selected-by": Vec<u32>,
            disruption_budgets "disruption-budgets": Vec<u32>, protected: Option<String>, node_bound "node-bound": bool,
            daemon_set "daemon-set": Option<u32>, job: Option<JobRole>, extensions: Pairs,
        }
        Pod {
            group: u32, node: Option<u32>, nominated: Option<u32>, evicted_at "evicted-at": Option<i64>, ready: bool,
            terminating: bool,
        }
        DaemonSet { name: String, shape: Shape, selected_by "selected-by": Vec<u32> }
        DisruptionBudget { name: String, allowed: u32, unready_evictable "unready-evictable": bool }
        Node {
            name: String, labels: Pairs, taints: Vec<Taint>, capacity: Resources, allocatable: Resources, phase: String,
            pool: Option<String>, price: Option<f64>, created_at "created-at": Option<i64>,
            pods_changed_at "pods-changed-at": Option<i64>, protected: Option<String>, drift: Option<String>,
            slice: Option<String>, extensions: Pairs,
        }
        Slice {
            name: String, size: u32, owner: String, owner_since "owner-since": Option<i64>,
            broken_since "broken-since": Option<i64>, extensions: Pairs,
        }
        Offering { zone: String, capacity_type "capacity-type": String, price: Option<f64>, available: bool }
        InstanceType {
            name: String, labels: Pairs, capacity: Resources, allocatable: Resources, offerings: Vec<Offering>,
            extensions: Pairs,
        }
        Pool {
            name: String, weight: i32, labels: Pairs, label_choices "label-choices": Vec<(String, Vec<String>)>,
            requirements: Vec<Requirement>, min_values "min-values": Vec<(String, u32)>, taints: Vec<Taint>,
            limits: Resources, min_nodes "min-nodes": u32, consolidation: String,
            consolidate_after "consolidate-after": Option<i64>, expire_after "expire-after": Option<i64>,
            budgets: Vec<NodeBudget>, closed: Option<String>, extensions: Pairs,
        }
        NodeBudget { causes: Vec<String>, allowed: u32 }
        Snapshot {
            groups: Vec<PodGroup>, pods: Vec<Pod>, nodes: Vec<Node>, slices: Vec<Slice>, pools: Vec<Pool>,
            instance_types "instance-types": Vec<InstanceType>, daemon_sets "daemon-sets": Vec<DaemonSet>,
            disruption_budgets "disruption-budgets": Vec<DisruptionBudget>, selectors: Vec<String>,
            explain_pods "explain-pods": Vec<u32>, explain_nodes "explain-nodes": Vec<String>, extensions: Pairs,
        }
    }

    answers! {
        Description { name: String, version: String, default_settings "default-settings": String, extensions: Pairs }
        Needs { group_by "group-by": Vec<String>, extensions: Pairs }
        Taint { key: String, value: String, effect: String, added_at "added-at": Option<i64> }
        Toleration { key: String, operator: String, value: String, effect: String, seconds: Option<i64> }
        Classification { set_aside "set-aside": Option<String>, facts: Vec<String> }
        ClusterTaints { taints: Vec<Taint>, wake_at "wake-at": Option<i64> }
        Choice { instance_type "instance-type": String, zone: String, capacity_type "capacity-type": String }
        Launch {
            pool: String, choice: Choice, alternatives: Vec<Choice>, labels: Pairs, pods: Vec<u32>, reason: String,
        }
        Placement { node: String, pods: Vec<u32> }
        Removal { node: String, cause: String, reason: String }
        Move {
            launches: Vec<Launch>, placements: Vec<Placement>, removals: Vec<Removal>, slice: Option<String>,
            extensions: Pairs,
        }
        PodNote { pods: Vec<u32>, reason: String }
        Decisions {
            moves: Vec<Move>, unplaced: Vec<PodNote>, ignored: Vec<PodNote>,
            pod_explanations "pod-explanations": Vec<(u32, Vec<String>)>,
            node_explanations "node-explanations": Vec<(String, Vec<String>)>, wake_at "wake-at": Option<i64>,
            extensions: Pairs,
        }
    }

    impl Nested for Classification {}
    impl Nested for ClusterTaints {}
    impl Nested for Choice {}
    impl Nested for Launch {}
    impl Nested for Placement {}
    impl Nested for Removal {}
    impl Nested for Move {}
    impl Nested for PodNote {}
}
