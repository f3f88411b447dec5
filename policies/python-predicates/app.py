"""A policy that only says which pods ask for capacity. The host supplies everything else."""

from wit_world import exports
from wit_world.imports.types import Classification, Context, PodState


def set_aside(context: Context, pod: PodState) -> str | None:
    """Why nothing should be bought for the pod, or None."""
    if pod.node or pod.phase not in ("", "Pending") or pod.deleted_at is not None:
        return "is not waiting for a node"
    if pod.gates:
        return "has a scheduling gate"
    if pod.owner_kind in ("DaemonSet", "Node"):
        return "runs only on its own node"
    if not context.offline and not any(each.reason == "Unschedulable" for each in pod.conditions):
        return "has not been found unschedulable by the scheduler"
    if not dict(pod.labels).get("cost-center"):
        return "has no cost-center label, so nobody would pay for its node"
    return None


class Predicates(exports.Predicates):
    def classify(self, context: Context, pods: list[PodState]) -> list[Classification]:
        return [Classification(set_aside=set_aside(context, pod), facts=[]) for pod in pods]
