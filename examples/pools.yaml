# Pools say what may be launched. Without one, `plan` offers on-demand amd64 types.
#
#   bayplan plan -f examples/shop.yaml -f examples/pools.yaml
#
# Pools of higher weight are used first: here arm64, until it has 8 CPUs.
apiVersion: bayplan.dev/v1alpha1
kind: Pool
metadata: {name: arm}
spec:
  weight: 10
  limits: {cpu: "8"}
  template:
    spec:
      requirements:
      - {key: kubernetes.io/arch, operator: In, values: [arm64]}
      - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
---
apiVersion: bayplan.dev/v1alpha1
kind: Pool
metadata: {name: general}
spec:
  template:
    spec:
      requirements:
      - {key: kubernetes.io/arch, operator: In, values: [amd64]}
      - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
      - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["4"]}
  disruption:
    consolidateAfter: 5m
    budgets:
    - nodes: 20%
---
# Only pods that tolerate the taint get these nodes.
apiVersion: bayplan.dev/v1alpha1
kind: Pool
metadata: {name: gpu}
spec:
  limits: {nvidia.com/gpu: "8"}
  template:
    spec:
      taints:
      - {key: nvidia.com/gpu, effect: NoSchedule}
      requirements:
      - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      - {key: karpenter.k8s.aws/instance-category, operator: In, values: [g]}
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 10m
