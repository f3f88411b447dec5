//! Warns of what a dump seems to lack, and says how to make one that lacks nothing.

use bayplan_contract::internal::{ABSENT_NODE_POOL, KARPENTER_POOL};
use bayplan_objects::{Kind, Warning};

use crate::input::Input;

/// kubectl refuses a whole list for one kind that the cluster does not serve, so those of CRDs go apart.
const DUMP_COMMANDS: &str = "\
mkdir -p dump
kubectl get -A -o json nodes,pods,daemonsets,deployments,replicasets,statefulsets,jobs,pdb > dump/workloads.json
kubectl get -A -o json pvc,pv,storageclasses,csinodes,ns,limitranges,priorityclasses,runtimeclasses > dump/rest.json
for kind in node{pools,claims,overlays}.karpenter.sh ec2nodeclasses \\
    {pools,instancetypes,commitments}.bayplan.dev jobsets leaderworkersets podgroups \\
    deviceclasses resource{slices,claims,claimtemplates} podtemplates capacitybuffers provisioningrequests; do
  kubectl get -A -o json $kind > dump/$kind.json
done";

/// What makes a plan less sure than it looks.
#[derive(Default)]
pub(in crate::commands) struct Gaps {
    warnings: Vec<String>,
    /// Whether pods may be missing, or a pool can launch nothing.
    pub(in crate::commands) fails_strict: bool,
    /// Whether a fuller dump would help.
    is_partial: bool,
    /// Whether the cluster may have budgets that the input lacks.
    budgets_unknown: bool,
}

impl Gaps {
    pub(in crate::commands) fn new(input: &Input, mut from_converter: Vec<Warning>, from_cluster: bool) -> Self {
        from_converter.sort_unstable();
        from_converter.dedup();
        let cluster = &input.cluster;
        let lacks = |kind| cluster.count(kind) == 0 && (!from_cluster || input.forbidden().contains(&kind));
        let from_karpenter = cluster
            .nodes()
            .values()
            .any(|node| node.meta.label(KARPENTER_POOL).is_some_and(|it| it != ABSENT_NODE_POOL));
        let has_bound_pods = cluster.pods().values().any(|pod| !pod.node.is_empty());
        let absences = [
            (
                !from_cluster && !has_bound_pods && !lacks(Kind::Node),
                "the input has nodes but no pod on any, so all look empty",
            ),
            (
                lacks(Kind::NodePool) && from_karpenter,
                "the input has no NodePool, so Karpenter's nodes are not consolidated",
            ),
        ];
        let mut warnings: Vec<_> =
            absences.iter().filter(|(holds, _)| *holds).map(|(_, text)| text.to_string()).collect();
        let is_dump = has_bound_pods || !cluster.nodes().is_empty();
        let is_partial =
            !warnings.is_empty() || (is_dump && from_converter.iter().any(|each| each.missing_kind().is_some()));
        let mut forbidden: Vec<_> = input.forbidden().iter().map(|kind| kind.plural()).collect();
        forbidden.dedup();
        if !forbidden.is_empty() {
            warnings.push(format!("these credentials may not list {}, so the plan does without", forbidden.join(", ")));
        }
        warnings.extend(from_converter.iter().map(Warning::to_string));
        warnings.extend(input.unexpanded());
        let fails_strict = input.unexpanded().next().is_some() || from_converter.iter().any(Warning::voids_a_pool);
        Self { warnings, fails_strict, is_partial, budgets_unknown: lacks(Kind::PodDisruptionBudget) }
    }

    /// The warnings, and how to make a better dump if one would help.
    pub(in crate::commands) fn warnings(mut self, removes_nodes: bool) -> (Vec<String>, Option<String>) {
        if self.budgets_unknown && removes_nodes {
            let warning =
                "nodes are removed with no PodDisruptionBudget in sight; any that the cluster has may forbid that";
            self.warnings.push(warning.to_owned());
            self.is_partial = true;
        }
        let advice = format!("use --from-cluster, or make a whole dump and read it with `-f dump`:\n{DUMP_COMMANDS}");
        (self.warnings, self.is_partial.then_some(advice))
    }
}
