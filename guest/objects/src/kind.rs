//! The kinds of object that bear on a plan.

use std::fmt;

/// Declares everything that has one case for each kind, so that a kind is listed once.
macro_rules! for_each_kind {
    ($declare:ident) => {
        $declare! {
            Pod(crate::Pod) pods "v1" "pods" true,
            Node(crate::Node) nodes "v1" "nodes" false,
            Namespace(crate::model::admission::Namespace) namespaces "v1" "namespaces" false,
            DaemonSet(crate::model::workload::Workload) daemon_sets "apps/v1" "daemonsets" true,
            Deployment(crate::model::workload::Workload) deployments "apps/v1" "deployments" true,
            ReplicaSet(crate::model::workload::Workload) replica_sets "apps/v1" "replicasets" true,
            StatefulSet(crate::model::workload::Workload) stateful_sets "apps/v1" "statefulsets" true,
            Job(crate::model::workload::Workload) jobs "batch/v1" "jobs" true,
            JobSet(crate::JobSet) job_sets "jobset.x-k8s.io/v1alpha2" "jobsets" true,
            PersistentVolumeClaim(crate::model::storage::Claim) claims "v1" "persistentvolumeclaims" true,
            PersistentVolume(crate::model::storage::Volume) volumes "v1" "persistentvolumes" false,
            StorageClass(crate::model::storage::StorageClass) storage_classes "storage.k8s.io/v1" "storageclasses" false,
            CSINode(crate::model::storage::CsiNode) csi_nodes "storage.k8s.io/v1" "csinodes" false,
            PodDisruptionBudget(crate::model::budget::PodBudget) budgets "policy/v1" "poddisruptionbudgets" true,
            LimitRange(crate::model::admission::LimitRange) limit_ranges "v1" "limitranges" true,
            RuntimeClass(crate::model::admission::RuntimeClass) runtime_classes "node.k8s.io/v1" "runtimeclasses" false,
            PriorityClass(crate::model::admission::PriorityClass) priority_classes "scheduling.k8s.io/v1" "priorityclasses" false,
            PodTemplate(crate::model::room::PodTemplate) pod_templates "v1" "podtemplates" true,
            DeviceClass(crate::model::claims::DeviceClass) device_classes "resource.k8s.io/v1" "deviceclasses" false,
            ResourceSlice(crate::ResourceSlice) resource_slices "resource.k8s.io/v1" "resourceslices" false,
            ResourceClaim(crate::model::claims::ResourceClaim) resource_claims "resource.k8s.io/v1" "resourceclaims" true,
            ResourceClaimTemplate(crate::model::claims::ClaimTemplate) claim_templates "resource.k8s.io/v1" "resourceclaimtemplates" true,
            Workload(crate::model::gang::PodGroup) gang_workloads "scheduling.k8s.io/v1alpha1" "workloads" true,
            PodGroup(crate::model::gang::PodGroup) pod_groups "scheduling.k8s.io/v1beta1" "podgroups" true,
            AlphaPodGroup(crate::model::gang::PodGroup) alpha_pod_groups "scheduling.k8s.io/v1alpha2" "podgroups" true,
            VolcanoPodGroup(crate::model::gang::PodGroup) volcano_pod_groups "scheduling.volcano.sh/v1beta1" "podgroups" true,
            PluginPodGroup(crate::model::gang::PodGroup) plugin_pod_groups "scheduling.x-k8s.io/v1alpha1" "podgroups" true,
            LeaderWorkerSet(crate::model::gang::LeaderWorkerSet) leader_worker_sets "leaderworkerset.x-k8s.io/v1" "leaderworkersets" true,
            CapacityBuffer(crate::CapacityBuffer) buffers "autoscaling.x-k8s.io/v1beta1" "capacitybuffers" true,
            ProvisioningRequest(crate::ProvisioningRequest) requests "autoscaling.x-k8s.io/v1" "provisioningrequests" true,
            EC2NodeClass(crate::model::node_class::NodeClass) node_classes "karpenter.k8s.aws/v1" "ec2nodeclasses" false,
            NodeClaim(crate::model::node_claim::NodeClaim) node_claims "karpenter.sh/v1" "nodeclaims" false,
            NodeOverlay(crate::model::overlay::NodeOverlay) overlays "karpenter.sh/v1alpha1" "nodeoverlays" false,
            Commitment(crate::model::commitment::Commitment) commitments "bayplan.dev/v1alpha1" "commitments" false,
            InstanceType(crate::InstanceType) instance_types "bayplan.dev/v1alpha1" "instancetypes" false,
            Pool(crate::Pool) pools "bayplan.dev/v1alpha1" "pools" false,
            NodePool(crate::Pool) node_pools "karpenter.sh/v1" "nodepools" false,
        }
    };
}
pub(crate) use for_each_kind;

macro_rules! declare_kind {
    ($($kind:ident($type:ty) $table:ident $api_version:literal $plural:literal $namespaced:literal,)+) => {
        /// A kind of object that bears on a plan.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $(#[doc = concat!("`", $api_version, "` `", stringify!($kind), "`.")] $kind,)+
        }

        impl Kind {
            /// Every kind.
            pub const ALL: &[Kind] = &[$(Kind::$kind,)+];

            /// Its `kind`.
            pub fn name(self) -> &'static str {
                let name = match self { $(Kind::$kind => stringify!($kind),)+ };
                // Several API groups have a kind of this name.
                if name.ends_with("PodGroup") { "PodGroup" } else { name }
            }

            /// Its `apiVersion`.
            pub fn api_version(self) -> &'static str {
                match self { $(Kind::$kind => $api_version,)+ }
            }

            /// Its resource name in the API.
            pub fn plural(self) -> &'static str {
                match self { $(Kind::$kind => $plural,)+ }
            }

            /// Whether its objects live in namespaces.
            pub fn namespaced(self) -> bool {
                match self { $(Kind::$kind => $namespaced,)+ }
            }
        }
    };
}
for_each_kind!(declare_kind);

impl Kind {
    /// The kind that an object's `apiVersion` and `kind` name, or none if such objects are to be skipped.
    ///
    /// Other versions of a Kubernetes group count, and go through [`crate::Object::from_version`].
    pub fn of(api_version: &str, kind: &str) -> Option<Self> {
        let group = |api_version| str::rsplit_once(api_version, '/').map_or("", |(group, _)| group);
        let mut named = Self::ALL.iter().copied().filter(|each| each.name() == kind);
        let exact = named.clone().find(|each| each.api_version() == api_version);
        exact.or_else(|| named.find(|each| !each.is_ours() && group(each.api_version()) == group(api_version)))
    }

    /// Whether Bayplan defines it. Such objects are read strictly.
    pub fn is_ours(self) -> bool {
        matches!(self, Self::InstanceType | Self::Pool | Self::Commitment)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
