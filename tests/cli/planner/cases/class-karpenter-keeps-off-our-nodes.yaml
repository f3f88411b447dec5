# Karpenter's own controller must not depend on a node that it launches, and each of those names a NodePool.
# expect: {"launches": [], "unplaced": 1, "reason": "karpenter.sh/nodepool"}
apiVersion: bayplan.dev/v1alpha1
kind: Pool
metadata: {name: default}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
---
apiVersion: v1
kind: Pod
metadata: {name: karpenter, namespace: kube-system}
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions: [{key: karpenter.sh/nodepool, operator: DoesNotExist}]
  containers: [{name: main, image: pause}]
