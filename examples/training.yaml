# A GPU team's cluster: a gang that claims its GPUs, a reservation, a savings plan, headroom and a pool of fixed size.
apiVersion: bayplan.dev/v1alpha1
kind: InstanceType
metadata: {name: general-8, labels: {example.com/family: general}}
spec:
  capacity: {cpu: 8, memory: 32Gi}
  offerings: [{zone: a, price: 0.38}, {zone: b, price: 0.38}]
---
apiVersion: bayplan.dev/v1alpha1
kind: InstanceType
metadata: {name: compute-8, labels: {example.com/family: compute}}
spec:
  capacity: {cpu: 8, memory: 16Gi}
  offerings: [{zone: a, price: 0.34}, {zone: b, price: 0.34}]
---
apiVersion: bayplan.dev/v1alpha1
kind: InstanceType
metadata: {name: gpu-4, labels: {example.com/family: gpu}}
spec:
  capacity: {cpu: 48, memory: 192Gi}
  devices:
  - {driver: gpu.example.com, count: 4, capacity: {memory: {value: 80Gi}}}
  offerings:
  - {zone: a, price: 12}
  - {zone: b, price: 12}
  - {zone: b, capacityType: reserved, count: 1}
---
apiVersion: bayplan.dev/v1alpha1
kind: Pool
metadata: {name: default}
---
apiVersion: bayplan.dev/v1alpha1
kind: Pool
metadata: {name: ingress}
spec:
  replicas: 2
  template:
    spec:
      requirements: [{key: example.com/family, operator: In, values: [compute]}]
      taints: [{key: ingress, effect: NoSchedule}]
---
apiVersion: bayplan.dev/v1alpha1
kind: Commitment
metadata: {name: savings-plan}
spec:
  hourlyCost: 0.38
  requirements: [{key: example.com/family, operator: In, values: [general]}]
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
spec:
  selectors: [{cel: {expression: device.driver == "gpu.example.com"}}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: two-large-gpus, namespace: lab}
spec:
  spec:
    devices:
      requests:
      - name: gpus
        exactly:
          deviceClassName: gpu
          count: 2
          selectors:
          - cel: {expression: 'device.capacity["gpu.example.com"].memory.isGreaterThan(quantity("40Gi"))'}
---
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata: {name: train, namespace: lab}
spec:
  schedulingPolicy: {gang: {minCount: 4}}
  schedulingConstraints: {topology: [{key: topology.kubernetes.io/zone}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: lab}
spec:
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      schedulingGroup: {podGroupName: train}
      resourceClaims: [{name: gpus, resourceClaimTemplateName: two-large-gpus}]
      containers:
      - name: main
        image: example.com/train
        resources: {requests: {cpu: 22, memory: 80Gi}, claims: [{name: gpus}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: notebooks, namespace: lab}
spec:
  replicas: 1
  selector: {matchLabels: {app: notebooks}}
  template:
    metadata: {labels: {app: notebooks}}
    spec:
      containers:
      - {name: main, image: example.com/notebook, resources: {requests: {cpu: 6, memory: 12Gi}}}
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: notebooks, namespace: lab}
spec:
  scalableRef: {apiGroup: apps, kind: Deployment, name: notebooks}
  replicas: 1
