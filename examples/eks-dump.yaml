# A made-up EKS cluster in eu-west-1, as `kubectl get -A -o yaml` would list it, cut down for reading.
# It has two managed node groups, an on-demand and a spot Karpenter NodePool, a database on zonal volumes,
# a pod that must not be disturbed, and four pending pods, of which one wants a GPU that no pool offers.
#
#   bayplan plan -f examples/eks-dump.yaml
apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {eks.amazonaws.com/capacityType: ON_DEMAND, eks.amazonaws.com/nodegroup: system, kubernetes.io/arch: amd64,
      kubernetes.io/hostname: ip-10-42-61-79.eu-west-1.compute.internal, kubernetes.io/os: linux, node.kubernetes.io/instance-type: m5.large,
      topology.ebs.csi.aws.com/zone: eu-west-1a, topology.kubernetes.io/region: eu-west-1, topology.kubernetes.io/zone: eu-west-1a}
    name: ip-10-42-61-79.eu-west-1.compute.internal
    resourceVersion: '4169746'
    uid: 1710cf53-27ac-435a-ba97-c643656412a9
  spec:
    providerID: aws:///eu-west-1a/i-0b8a1abcd1a6916c7
    taints:
    - {effect: NoSchedule, key: CriticalAddonsOnly, value: 'true'}
  status:
    allocatable: {cpu: 1930m, ephemeral-storage: '76163928346', hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 7222272Ki,
      pods: '29'}
    capacity: {cpu: '2', ephemeral-storage: 83808236Ki, hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 8542208Ki, pods: '29'}
    conditions:
    - {lastTransitionTime: '2025-12-29T08:14:31Z', reason: KubeletReady, status: 'True', type: Ready}
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {eks.amazonaws.com/capacityType: ON_DEMAND, eks.amazonaws.com/nodegroup: system, kubernetes.io/arch: amd64,
      kubernetes.io/hostname: ip-10-42-16-58.eu-west-1.compute.internal, kubernetes.io/os: linux, node.kubernetes.io/instance-type: m5.large,
      topology.ebs.csi.aws.com/zone: eu-west-1b, topology.kubernetes.io/region: eu-west-1, topology.kubernetes.io/zone: eu-west-1b}
    name: ip-10-42-16-58.eu-west-1.compute.internal
    resourceVersion: '4211341'
    uid: 2c33be0a-c79d-4793-86d4-ac7a5c3902b3
  spec:
    providerID: aws:///eu-west-1b/i-08963dc6e8534f457
    taints:
    - {effect: NoSchedule, key: CriticalAddonsOnly, value: 'true'}
  status:
    allocatable: {cpu: 1930m, ephemeral-storage: '76163928346', hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 7222272Ki,
      pods: '29'}
    capacity: {cpu: '2', ephemeral-storage: 83808236Ki, hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 8542208Ki, pods: '29'}
    conditions:
    - {lastTransitionTime: '2025-12-29T08:14:31Z', reason: KubeletReady, status: 'True', type: Ready}
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {eks.amazonaws.com/capacityType: SPOT, eks.amazonaws.com/nodegroup: ci-runners, kubernetes.io/arch: amd64,
      kubernetes.io/hostname: ip-10-42-165-208.eu-west-1.compute.internal, kubernetes.io/os: linux, node.kubernetes.io/instance-type: m5.xlarge,
      topology.ebs.csi.aws.com/zone: eu-west-1c, topology.kubernetes.io/region: eu-west-1, topology.kubernetes.io/zone: eu-west-1c}
    name: ip-10-42-165-208.eu-west-1.compute.internal
    resourceVersion: '4403710'
    uid: 4f5253a0-2a31-4785-b184-ff27459142de
  spec: {providerID: 'aws:///eu-west-1c/i-0ccea264542a00403'}
  status:
    allocatable: {cpu: 3920m, ephemeral-storage: '76163928346', hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 14655488Ki,
      pods: '58'}
    capacity: {cpu: '4', ephemeral-storage: 83808236Ki, hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 16930816Ki, pods: '58'}
    conditions:
    - {lastTransitionTime: '2025-12-29T08:14:31Z', reason: KubeletReady, status: 'True', type: Ready}
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {karpenter.k8s.aws/ec2nodeclass: default, karpenter.k8s.aws/instance-category: m, karpenter.k8s.aws/instance-cpu: '16',
      karpenter.k8s.aws/instance-family: m5, karpenter.k8s.aws/instance-generation: '5', karpenter.k8s.aws/instance-hypervisor: nitro,
      karpenter.k8s.aws/instance-size: 4xlarge, karpenter.sh/capacity-type: on-demand, karpenter.sh/initialized: 'true',
      karpenter.sh/nodepool: general, karpenter.sh/registered: 'true', kubernetes.io/arch: amd64, kubernetes.io/hostname: ip-10-42-23-218.eu-west-1.compute.internal,
      kubernetes.io/os: linux, node.kubernetes.io/instance-type: m5.4xlarge, topology.ebs.csi.aws.com/zone: eu-west-1a,
      topology.kubernetes.io/region: eu-west-1, topology.kubernetes.io/zone: eu-west-1a}
    name: ip-10-42-23-218.eu-west-1.compute.internal
    resourceVersion: '4286426'
    uid: 3fb62d2c-8186-4fc9-a34f-806fabf4a07c
  spec: {providerID: 'aws:///eu-west-1a/i-0566002249b191bf4'}
  status:
    allocatable: {cpu: 15890m, ephemeral-storage: '76163928346', hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 59229184Ki,
      pods: '234'}
    capacity: {cpu: '16', ephemeral-storage: 83808236Ki, hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 67262464Ki, pods: '234'}
    conditions:
    - {lastTransitionTime: '2025-12-29T08:14:31Z', reason: KubeletReady, status: 'True', type: Ready}
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {karpenter.k8s.aws/ec2nodeclass: default, karpenter.k8s.aws/instance-category: m, karpenter.k8s.aws/instance-cpu: '8',
      karpenter.k8s.aws/instance-family: m5, karpenter.k8s.aws/instance-generation: '5', karpenter.k8s.aws/instance-hypervisor: nitro,
      karpenter.k8s.aws/instance-size: 2xlarge, karpenter.sh/capacity-type: on-demand, karpenter.sh/initialized: 'true',
      karpenter.sh/nodepool: general, karpenter.sh/registered: 'true', kubernetes.io/arch: amd64, kubernetes.io/hostname: ip-10-42-77-3.eu-west-1.compute.internal,
      kubernetes.io/os: linux, node.kubernetes.io/instance-type: m5.2xlarge, topology.ebs.csi.aws.com/zone: eu-west-1b,
      topology.kubernetes.io/region: eu-west-1, topology.kubernetes.io/zone: eu-west-1b}
    name: ip-10-42-77-3.eu-west-1.compute.internal
    resourceVersion: '4633067'
    uid: 4fcfa583-e1df-4af9-b474-c7e89286a175
  spec: {providerID: 'aws:///eu-west-1b/i-04abcb06ae8abb93f'}
  status:
    allocatable: {cpu: 7910m, ephemeral-storage: '76163928346', hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 30174208Ki,
      pods: '58'}
    capacity: {cpu: '8', ephemeral-storage: 83808236Ki, hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 33708032Ki, pods: '58'}
    conditions:
    - {lastTransitionTime: '2025-12-29T08:14:31Z', reason: KubeletReady, status: 'True', type: Ready}
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {karpenter.k8s.aws/ec2nodeclass: default, karpenter.k8s.aws/instance-category: c, karpenter.k8s.aws/instance-cpu: '16',
      karpenter.k8s.aws/instance-family: c5, karpenter.k8s.aws/instance-generation: '5', karpenter.k8s.aws/instance-hypervisor: nitro,
      karpenter.k8s.aws/instance-size: 4xlarge, karpenter.sh/capacity-type: on-demand, karpenter.sh/initialized: 'true',
      karpenter.sh/nodepool: general, karpenter.sh/registered: 'true', kubernetes.io/arch: amd64, kubernetes.io/hostname: ip-10-42-111-117.eu-west-1.compute.internal,
      kubernetes.io/os: linux, node.kubernetes.io/instance-type: c5.4xlarge, topology.ebs.csi.aws.com/zone: eu-west-1c,
      topology.kubernetes.io/region: eu-west-1, topology.kubernetes.io/zone: eu-west-1c}
    name: ip-10-42-111-117.eu-west-1.compute.internal
    resourceVersion: '4145338'
    uid: cc21ce88-d006-4cc5-8278-c2614e1bcb38
  spec: {providerID: 'aws:///eu-west-1c/i-03bb4a570294c4ea3'}
  status:
    allocatable: {cpu: 15890m, ephemeral-storage: '76163928346', hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 28191744Ki,
      pods: '234'}
    capacity: {cpu: '16', ephemeral-storage: 83808236Ki, hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 33708032Ki, pods: '234'}
    conditions:
    - {lastTransitionTime: '2025-12-29T08:14:31Z', reason: KubeletReady, status: 'True', type: Ready}
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {karpenter.k8s.aws/ec2nodeclass: default, karpenter.k8s.aws/instance-category: r, karpenter.k8s.aws/instance-cpu: '8',
      karpenter.k8s.aws/instance-family: r5, karpenter.k8s.aws/instance-generation: '5', karpenter.k8s.aws/instance-hypervisor: nitro,
      karpenter.k8s.aws/instance-size: 2xlarge, karpenter.sh/capacity-type: on-demand, karpenter.sh/initialized: 'true',
      karpenter.sh/nodepool: general, karpenter.sh/registered: 'true', kubernetes.io/arch: amd64, kubernetes.io/hostname: ip-10-42-133-138.eu-west-1.compute.internal,
      kubernetes.io/os: linux, node.kubernetes.io/instance-type: r5.2xlarge, topology.ebs.csi.aws.com/zone: eu-west-1b,
      topology.kubernetes.io/region: eu-west-1, topology.kubernetes.io/zone: eu-west-1b}
    name: ip-10-42-133-138.eu-west-1.compute.internal
    resourceVersion: '4806508'
    uid: ff4dab10-2522-4538-97c4-9391b36cc9aa
  spec: {providerID: 'aws:///eu-west-1b/i-078a330a1a5e333cb'}
  status:
    allocatable: {cpu: 7910m, ephemeral-storage: '76163928346', hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 61211648Ki,
      pods: '58'}
    capacity: {cpu: '8', ephemeral-storage: 83808236Ki, hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 67262464Ki, pods: '58'}
    conditions:
    - {lastTransitionTime: '2025-12-29T08:14:31Z', reason: KubeletReady, status: 'True', type: Ready}
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {karpenter.k8s.aws/ec2nodeclass: default, karpenter.k8s.aws/instance-category: m, karpenter.k8s.aws/instance-cpu: '4',
      karpenter.k8s.aws/instance-family: m6i, karpenter.k8s.aws/instance-generation: '6', karpenter.k8s.aws/instance-hypervisor: nitro,
      karpenter.k8s.aws/instance-size: xlarge, karpenter.sh/capacity-type: on-demand, karpenter.sh/initialized: 'true',
      karpenter.sh/nodepool: general, karpenter.sh/registered: 'true', kubernetes.io/arch: amd64, kubernetes.io/hostname: ip-10-42-163-163.eu-west-1.compute.internal,
      kubernetes.io/os: linux, node.kubernetes.io/instance-type: m6i.xlarge, topology.ebs.csi.aws.com/zone: eu-west-1a,
      topology.kubernetes.io/region: eu-west-1, topology.kubernetes.io/zone: eu-west-1a}
    name: ip-10-42-163-163.eu-west-1.compute.internal
    resourceVersion: '4717368'
    uid: bf37a2be-6f98-4ca3-9b17-b9662f0733c8
  spec: {providerID: 'aws:///eu-west-1a/i-046bbe9e870ef55b1'}
  status:
    allocatable: {cpu: 3920m, ephemeral-storage: '76163928346', hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 14655488Ki,
      pods: '58'}
    capacity: {cpu: '4', ephemeral-storage: 83808236Ki, hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 16930816Ki, pods: '58'}
    conditions:
    - {lastTransitionTime: '2025-12-29T08:14:31Z', reason: KubeletReady, status: 'True', type: Ready}
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {karpenter.k8s.aws/ec2nodeclass: default, karpenter.k8s.aws/instance-category: c, karpenter.k8s.aws/instance-cpu: '16',
      karpenter.k8s.aws/instance-family: c6i, karpenter.k8s.aws/instance-generation: '6', karpenter.k8s.aws/instance-hypervisor: nitro,
      karpenter.k8s.aws/instance-size: 4xlarge, karpenter.sh/capacity-type: spot, karpenter.sh/initialized: 'true', karpenter.sh/nodepool: batch,
      karpenter.sh/registered: 'true', kubernetes.io/arch: amd64, kubernetes.io/hostname: ip-10-42-26-216.eu-west-1.compute.internal,
      kubernetes.io/os: linux, node.kubernetes.io/instance-type: c6i.4xlarge, topology.ebs.csi.aws.com/zone: eu-west-1a,
      topology.kubernetes.io/region: eu-west-1, topology.kubernetes.io/zone: eu-west-1a}
    name: ip-10-42-26-216.eu-west-1.compute.internal
    resourceVersion: '4745327'
    uid: 950b16ff-c3e1-4c3b-8708-d9893a973000
  spec:
    providerID: aws:///eu-west-1a/i-0b54a23020fc5b043
    taints:
    - {effect: NoSchedule, key: workload, value: batch}
  status:
    allocatable: {cpu: 15890m, ephemeral-storage: '76163928346', hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 28191744Ki,
      pods: '234'}
    capacity: {cpu: '16', ephemeral-storage: 83808236Ki, hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 33708032Ki, pods: '234'}
    conditions:
    - {lastTransitionTime: '2025-12-29T08:14:31Z', reason: KubeletReady, status: 'True', type: Ready}
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {karpenter.k8s.aws/ec2nodeclass: default, karpenter.k8s.aws/instance-category: c, karpenter.k8s.aws/instance-cpu: '8',
      karpenter.k8s.aws/instance-family: c6a, karpenter.k8s.aws/instance-generation: '6', karpenter.k8s.aws/instance-hypervisor: nitro,
      karpenter.k8s.aws/instance-size: 2xlarge, karpenter.sh/capacity-type: spot, karpenter.sh/initialized: 'true', karpenter.sh/nodepool: batch,
      karpenter.sh/registered: 'true', kubernetes.io/arch: amd64, kubernetes.io/hostname: ip-10-42-75-119.eu-west-1.compute.internal,
      kubernetes.io/os: linux, node.kubernetes.io/instance-type: c6a.2xlarge, topology.ebs.csi.aws.com/zone: eu-west-1c,
      topology.kubernetes.io/region: eu-west-1, topology.kubernetes.io/zone: eu-west-1c}
    name: ip-10-42-75-119.eu-west-1.compute.internal
    resourceVersion: '4399563'
    uid: e55b85dd-1525-4363-b281-b8885b69dc23
  spec:
    providerID: aws:///eu-west-1c/i-00af5ac870692b534
    taints:
    - {effect: NoSchedule, key: workload, value: batch}
  status:
    allocatable: {cpu: 7910m, ephemeral-storage: '76163928346', hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 14655488Ki,
      pods: '58'}
    capacity: {cpu: '8', ephemeral-storage: 83808236Ki, hugepages-1Gi: '0', hugepages-2Mi: '0', memory: 16930816Ki, pods: '58'}
    conditions:
    - {lastTransitionTime: '2025-12-29T08:14:31Z', reason: KubeletReady, status: 'True', type: Ready}
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: general, resourceVersion: '4389349', uid: f8c42f8d-ee8c-4bb3-afed-5666e312dffb}
  spec:
    disruption:
      budgets:
      - {nodes: 10%}
      consolidateAfter: 1m
      consolidationPolicy: WhenEmptyOrUnderutilized
    limits: {cpu: '200'}
    template:
      spec:
        expireAfter: Never
        nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
        requirements:
        - key: kubernetes.io/arch
          operator: In
          values: [amd64]
        - key: kubernetes.io/os
          operator: In
          values: [linux]
        - key: karpenter.sh/capacity-type
          operator: In
          values: [on-demand]
        - key: karpenter.k8s.aws/instance-category
          operator: In
          values: [c, m, r]
        - key: karpenter.k8s.aws/instance-generation
          operator: Gt
          values: ['4']
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: batch, resourceVersion: '4758002', uid: 6838893b-e896-4d66-817b-052e54d37a3d}
  spec:
    disruption:
      budgets:
      - {nodes: 50%}
      consolidateAfter: 5m
      consolidationPolicy: WhenEmptyOrUnderutilized
    limits: {cpu: '200'}
    template:
      spec:
        expireAfter: Never
        nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
        requirements:
        - key: kubernetes.io/arch
          operator: In
          values: [amd64]
        - key: kubernetes.io/os
          operator: In
          values: [linux]
        - key: karpenter.sh/capacity-type
          operator: In
          values: [spot]
        - key: karpenter.k8s.aws/instance-category
          operator: In
          values: [c, m]
        - key: karpenter.k8s.aws/instance-generation
          operator: Gt
          values: ['4']
        taints:
        - {effect: NoSchedule, key: workload, value: batch}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: aws-node, namespace: kube-system, resourceVersion: '4260337',
    uid: f74c3816-5259-4daf-89fb-ac3652a3b181}
  spec:
    selector:
      matchLabels: {k8s-app: aws-node}
    template:
      metadata:
        labels: {k8s-app: aws-node}
      spec:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
              - matchExpressions:
                - key: eks.amazonaws.com/compute-type
                  operator: NotIn
                  values: [fargate]
        containers:
        - image: registry.example/aws-node:1
          name: aws-node
          resources:
            requests: {cpu: 50m}
        hostNetwork: true
        priorityClassName: system-node-critical
        tolerations:
        - {operator: Exists}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: kube-proxy, namespace: kube-system, resourceVersion: '4880902',
    uid: b7a46957-ca75-46c1-9ef3-2daea76ace09}
  spec:
    selector:
      matchLabels: {k8s-app: kube-proxy}
    template:
      metadata:
        labels: {k8s-app: kube-proxy}
      spec:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
              - matchExpressions:
                - key: eks.amazonaws.com/compute-type
                  operator: NotIn
                  values: [fargate]
        containers:
        - image: registry.example/kube-proxy:1
          name: kube-proxy
          resources:
            requests: {cpu: 100m}
        hostNetwork: true
        priorityClassName: system-node-critical
        tolerations:
        - {operator: Exists}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: coredns, namespace: kube-system, resourceVersion: '4315327',
    uid: 61939295-742a-41bb-8b1a-dd60f5b9e8e7}
  spec:
    replicas: 2
    selector:
      matchLabels: {app: coredns}
    template:
      metadata:
        labels: {app: coredns}
      spec:
        containers:
        - image: registry.example/coredns:1
          name: coredns
          resources:
            requests: {cpu: 100m, memory: 70Mi}
        tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: karpenter, namespace: kube-system, resourceVersion: '4455032',
    uid: dc1d4141-7e87-42b3-9399-187b2638fb22}
  spec:
    replicas: 2
    selector:
      matchLabels: {app: karpenter}
    template:
      metadata:
        labels: {app: karpenter}
      spec:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
              - matchExpressions:
                - {key: karpenter.sh/nodepool, operator: DoesNotExist}
        containers:
        - image: registry.example/karpenter:1
          name: karpenter
          resources:
            requests: {cpu: '1', memory: 1Gi}
        tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: runner, namespace: ci, resourceVersion: '4695946', uid: 778f3a8c-e8be-4948-a9ac-a3d38b4923be}
  spec:
    replicas: 2
    selector:
      matchLabels: {app: runner}
    template:
      metadata:
        labels: {app: runner}
      spec:
        containers:
        - image: registry.example/runner:1
          name: runner
          resources:
            requests: {cpu: 1500m, memory: 6Gi}
        nodeSelector: {eks.amazonaws.com/nodegroup: ci-runners}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: api, namespace: bookings, resourceVersion: '4288403', uid: efaa0591-a54b-4eeb-a70d-596913ba49fd}
  spec:
    replicas: 6
    selector:
      matchLabels: {app: api}
    template:
      metadata:
        labels: {app: api}
      spec:
        containers:
        - image: registry.example/api:1
          name: api
          resources:
            requests: {cpu: 750m, memory: 1536Mi}
        topologySpreadConstraints:
        - labelSelector:
            matchLabels: {app: api}
          maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
- apiVersion: apps/v1
  kind: Deployment
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: mailer, namespace: bookings, resourceVersion: '4129279',
    uid: 9f8bf404-637e-422a-b379-11b8677966ba}
  spec:
    replicas: 2
    selector:
      matchLabels: {app: mailer}
    template:
      metadata:
        labels: {app: mailer}
      spec:
        containers:
        - image: registry.example/mailer:1
          name: mailer
          resources:
            requests: {cpu: 250m, memory: 512Mi}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: pricing, namespace: bookings, resourceVersion: '4649838',
    uid: 04be3422-4328-4054-89da-d801f5944f0f}
  spec:
    replicas: 2
    selector:
      matchLabels: {app: pricing}
    template:
      metadata:
        labels: {app: pricing}
      spec:
        containers:
        - image: registry.example/pricing:1
          name: pricing
          resources:
            requests: {cpu: '1', memory: 2Gi}
        nodeSelector: {karpenter.sh/nodepool: general}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: transcode, namespace: media, resourceVersion: '4325502',
    uid: 2779bdf8-6973-473e-80a7-104827e14aff}
  spec:
    replicas: 9
    selector:
      matchLabels: {app: transcode}
    template:
      metadata:
        labels: {app: transcode}
      spec:
        containers:
        - image: registry.example/transcode:1
          name: transcode
          resources:
            requests: {cpu: 3500m, memory: 4Gi}
        nodeSelector: {karpenter.sh/nodepool: batch}
        tolerations:
        - {effect: NoSchedule, key: workload, value: batch}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: captions, namespace: media, resourceVersion: '4310605',
    uid: 09f9d6dd-3ff7-4e03-b604-8259990e3052}
  spec:
    replicas: 1
    selector:
      matchLabels: {app: captions}
    template:
      metadata:
        labels: {app: captions}
      spec:
        containers:
        - image: registry.example/captions:1
          name: captions
          resources:
            limits: {nvidia.com/gpu: '1'}
            requests: {cpu: '4', memory: 16Gi, nvidia.com/gpu: '1'}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: coredns, pod-template-hash: 7vbm9p9dd}
    name: coredns-7vbm9p9dd
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: Deployment, name: coredns, uid: 61939295-742a-41bb-8b1a-dd60f5b9e8e7}
    resourceVersion: '4345052'
    uid: 637d4bf4-4fa8-4bd5-ba00-52fec99239cc
  spec:
    replicas: 2
    selector:
      matchLabels: {app: coredns, pod-template-hash: 7vbm9p9dd}
    template:
      metadata:
        labels: {app: coredns, pod-template-hash: 7vbm9p9dd}
      spec:
        containers:
        - image: registry.example/coredns:1
          name: coredns
          resources:
            requests: {cpu: 100m, memory: 70Mi}
        tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: karpenter, pod-template-hash: rf8whphh5}
    name: karpenter-rf8whphh5
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: Deployment, name: karpenter, uid: dc1d4141-7e87-42b3-9399-187b2638fb22}
    resourceVersion: '4105116'
    uid: e77148e5-f948-4e49-8ab7-8912423455f2
  spec:
    replicas: 2
    selector:
      matchLabels: {app: karpenter, pod-template-hash: rf8whphh5}
    template:
      metadata:
        labels: {app: karpenter, pod-template-hash: rf8whphh5}
      spec:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
              - matchExpressions:
                - {key: karpenter.sh/nodepool, operator: DoesNotExist}
        containers:
        - image: registry.example/karpenter:1
          name: karpenter
          resources:
            requests: {cpu: '1', memory: 1Gi}
        tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: runner, pod-template-hash: k7h2b4czn}
    name: runner-k7h2b4czn
    namespace: ci
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: Deployment, name: runner, uid: 778f3a8c-e8be-4948-a9ac-a3d38b4923be}
    resourceVersion: '4562161'
    uid: 81b48a3a-de16-409e-afcd-fc394e3f1ad0
  spec:
    replicas: 2
    selector:
      matchLabels: {app: runner, pod-template-hash: k7h2b4czn}
    template:
      metadata:
        labels: {app: runner, pod-template-hash: k7h2b4czn}
      spec:
        containers:
        - image: registry.example/runner:1
          name: runner
          resources:
            requests: {cpu: 1500m, memory: 6Gi}
        nodeSelector: {eks.amazonaws.com/nodegroup: ci-runners}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: api, pod-template-hash: mpjx8p4zd}
    name: api-mpjx8p4zd
    namespace: bookings
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: Deployment, name: api, uid: efaa0591-a54b-4eeb-a70d-596913ba49fd}
    resourceVersion: '4283105'
    uid: 53a0cf68-5f34-4b34-a77d-19085463ca58
  spec:
    replicas: 6
    selector:
      matchLabels: {app: api, pod-template-hash: mpjx8p4zd}
    template:
      metadata:
        labels: {app: api, pod-template-hash: mpjx8p4zd}
      spec:
        containers:
        - image: registry.example/api:1
          name: api
          resources:
            requests: {cpu: 750m, memory: 1536Mi}
        topologySpreadConstraints:
        - labelSelector:
            matchLabels: {app: api}
          maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: mailer, pod-template-hash: lhws5wz9p}
    name: mailer-lhws5wz9p
    namespace: bookings
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: Deployment, name: mailer, uid: 9f8bf404-637e-422a-b379-11b8677966ba}
    resourceVersion: '4761206'
    uid: 754c4bc3-1155-4cc0-82e4-fbb227f30f30
  spec:
    replicas: 2
    selector:
      matchLabels: {app: mailer, pod-template-hash: lhws5wz9p}
    template:
      metadata:
        labels: {app: mailer, pod-template-hash: lhws5wz9p}
      spec:
        containers:
        - image: registry.example/mailer:1
          name: mailer
          resources:
            requests: {cpu: 250m, memory: 512Mi}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: pricing, pod-template-hash: chq8x4zw5}
    name: pricing-chq8x4zw5
    namespace: bookings
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: Deployment, name: pricing, uid: 04be3422-4328-4054-89da-d801f5944f0f}
    resourceVersion: '4315470'
    uid: 18c56efa-c055-4bbe-a853-30653ed198e9
  spec:
    replicas: 2
    selector:
      matchLabels: {app: pricing, pod-template-hash: chq8x4zw5}
    template:
      metadata:
        labels: {app: pricing, pod-template-hash: chq8x4zw5}
      spec:
        containers:
        - image: registry.example/pricing:1
          name: pricing
          resources:
            requests: {cpu: '1', memory: 2Gi}
        nodeSelector: {karpenter.sh/nodepool: general}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: transcode, pod-template-hash: 56dwp5b6w}
    name: transcode-56dwp5b6w
    namespace: media
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: Deployment, name: transcode, uid: 2779bdf8-6973-473e-80a7-104827e14aff}
    resourceVersion: '4171094'
    uid: 81f1a426-7bf3-4dd2-8c51-7dedd826608b
  spec:
    replicas: 9
    selector:
      matchLabels: {app: transcode, pod-template-hash: 56dwp5b6w}
    template:
      metadata:
        labels: {app: transcode, pod-template-hash: 56dwp5b6w}
      spec:
        containers:
        - image: registry.example/transcode:1
          name: transcode
          resources:
            requests: {cpu: 3500m, memory: 4Gi}
        nodeSelector: {karpenter.sh/nodepool: batch}
        tolerations:
        - {effect: NoSchedule, key: workload, value: batch}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: captions, pod-template-hash: pdh5ctvw9}
    name: captions-pdh5ctvw9
    namespace: media
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: Deployment, name: captions, uid: 09f9d6dd-3ff7-4e03-b604-8259990e3052}
    resourceVersion: '4730946'
    uid: c8161be5-561d-42b2-9243-a0d2ad0bbb3b
  spec:
    replicas: 1
    selector:
      matchLabels: {app: captions, pod-template-hash: pdh5ctvw9}
    template:
      metadata:
        labels: {app: captions, pod-template-hash: pdh5ctvw9}
      spec:
        containers:
        - image: registry.example/captions:1
          name: captions
          resources:
            limits: {nvidia.com/gpu: '1'}
            requests: {cpu: '4', memory: 16Gi, nvidia.com/gpu: '1'}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: postgres, namespace: bookings, resourceVersion: '4119153',
    uid: f4579f32-9f4c-4d39-8633-55089f94a808}
  spec:
    replicas: 2
    selector:
      matchLabels: {app: postgres}
    serviceName: postgres
    template:
      metadata:
        labels: {app: postgres}
      spec:
        containers:
        - image: registry.example/postgres:1
          name: postgres
          resources:
            requests: {cpu: '2', memory: 12Gi}
    volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 200Gi}
        storageClassName: gp3
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: aws-node}
    name: aws-node-72rz4
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: aws-node, uid: f74c3816-5259-4daf-89fb-ac3652a3b181}
    resourceVersion: '4300713'
    uid: 9e2387a5-4b1c-4f39-93e7-d611d163b764
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-61-79.eu-west-1.compute.internal]
    containers:
    - image: registry.example/aws-node:1
      name: aws-node
      resources:
        requests: {cpu: 50m}
    hostNetwork: true
    nodeName: ip-10-42-61-79.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: aws-node}
    name: aws-node-smglq
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: aws-node, uid: f74c3816-5259-4daf-89fb-ac3652a3b181}
    resourceVersion: '4700928'
    uid: 54d08ce6-28ad-49c6-b639-6ae3994b9717
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-16-58.eu-west-1.compute.internal]
    containers:
    - image: registry.example/aws-node:1
      name: aws-node
      resources:
        requests: {cpu: 50m}
    hostNetwork: true
    nodeName: ip-10-42-16-58.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: aws-node}
    name: aws-node-bpcsh
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: aws-node, uid: f74c3816-5259-4daf-89fb-ac3652a3b181}
    resourceVersion: '4404437'
    uid: 5cdb7f4c-cde9-4231-88a3-8e7b5d7d255f
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-165-208.eu-west-1.compute.internal]
    containers:
    - image: registry.example/aws-node:1
      name: aws-node
      resources:
        requests: {cpu: 50m}
    hostNetwork: true
    nodeName: ip-10-42-165-208.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: aws-node}
    name: aws-node-xfsjr
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: aws-node, uid: f74c3816-5259-4daf-89fb-ac3652a3b181}
    resourceVersion: '4165231'
    uid: 0f30e005-1d16-45ad-b53a-09cfeaa1b295
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-23-218.eu-west-1.compute.internal]
    containers:
    - image: registry.example/aws-node:1
      name: aws-node
      resources:
        requests: {cpu: 50m}
    hostNetwork: true
    nodeName: ip-10-42-23-218.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: aws-node}
    name: aws-node-c6hz4
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: aws-node, uid: f74c3816-5259-4daf-89fb-ac3652a3b181}
    resourceVersion: '4672763'
    uid: 0a77ec0c-9b44-4af5-a64e-d787f87a7976
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-77-3.eu-west-1.compute.internal]
    containers:
    - image: registry.example/aws-node:1
      name: aws-node
      resources:
        requests: {cpu: 50m}
    hostNetwork: true
    nodeName: ip-10-42-77-3.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: aws-node}
    name: aws-node-txknc
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: aws-node, uid: f74c3816-5259-4daf-89fb-ac3652a3b181}
    resourceVersion: '4529204'
    uid: 4afbfae4-877c-406f-95b8-c2551f4d4cc5
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-111-117.eu-west-1.compute.internal]
    containers:
    - image: registry.example/aws-node:1
      name: aws-node
      resources:
        requests: {cpu: 50m}
    hostNetwork: true
    nodeName: ip-10-42-111-117.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: aws-node}
    name: aws-node-2jtjk
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: aws-node, uid: f74c3816-5259-4daf-89fb-ac3652a3b181}
    resourceVersion: '4329702'
    uid: 0970425b-7def-412b-a91e-8e3b70562073
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-133-138.eu-west-1.compute.internal]
    containers:
    - image: registry.example/aws-node:1
      name: aws-node
      resources:
        requests: {cpu: 50m}
    hostNetwork: true
    nodeName: ip-10-42-133-138.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: aws-node}
    name: aws-node-rsk2r
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: aws-node, uid: f74c3816-5259-4daf-89fb-ac3652a3b181}
    resourceVersion: '4133187'
    uid: 300dc4c2-7fa2-4bbc-b739-6957d4bf8115
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-163-163.eu-west-1.compute.internal]
    containers:
    - image: registry.example/aws-node:1
      name: aws-node
      resources:
        requests: {cpu: 50m}
    hostNetwork: true
    nodeName: ip-10-42-163-163.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: aws-node}
    name: aws-node-cllkv
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: aws-node, uid: f74c3816-5259-4daf-89fb-ac3652a3b181}
    resourceVersion: '4374398'
    uid: 6ac9573d-3b41-4610-85b6-79993543c7a6
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-26-216.eu-west-1.compute.internal]
    containers:
    - image: registry.example/aws-node:1
      name: aws-node
      resources:
        requests: {cpu: 50m}
    hostNetwork: true
    nodeName: ip-10-42-26-216.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: aws-node}
    name: aws-node-gncnx
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: aws-node, uid: f74c3816-5259-4daf-89fb-ac3652a3b181}
    resourceVersion: '4784686'
    uid: 67288581-91d8-431e-bd96-0ad61dea4671
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-75-119.eu-west-1.compute.internal]
    containers:
    - image: registry.example/aws-node:1
      name: aws-node
      resources:
        requests: {cpu: 50m}
    hostNetwork: true
    nodeName: ip-10-42-75-119.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: kube-proxy}
    name: kube-proxy-ctqdr
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: kube-proxy, uid: b7a46957-ca75-46c1-9ef3-2daea76ace09}
    resourceVersion: '4273492'
    uid: 928291e0-dfb1-43cd-ae0f-bdfd35fef00d
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-61-79.eu-west-1.compute.internal]
    containers:
    - image: registry.example/kube-proxy:1
      name: kube-proxy
      resources:
        requests: {cpu: 100m}
    hostNetwork: true
    nodeName: ip-10-42-61-79.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: kube-proxy}
    name: kube-proxy-nm4t8
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: kube-proxy, uid: b7a46957-ca75-46c1-9ef3-2daea76ace09}
    resourceVersion: '4540390'
    uid: d09872a7-50a6-4652-a47a-7b5ee6941cdf
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-16-58.eu-west-1.compute.internal]
    containers:
    - image: registry.example/kube-proxy:1
      name: kube-proxy
      resources:
        requests: {cpu: 100m}
    hostNetwork: true
    nodeName: ip-10-42-16-58.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: kube-proxy}
    name: kube-proxy-vj284
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: kube-proxy, uid: b7a46957-ca75-46c1-9ef3-2daea76ace09}
    resourceVersion: '4511232'
    uid: ec3c9e45-56a9-4134-84af-3f13cd152d1a
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-165-208.eu-west-1.compute.internal]
    containers:
    - image: registry.example/kube-proxy:1
      name: kube-proxy
      resources:
        requests: {cpu: 100m}
    hostNetwork: true
    nodeName: ip-10-42-165-208.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: kube-proxy}
    name: kube-proxy-tdl24
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: kube-proxy, uid: b7a46957-ca75-46c1-9ef3-2daea76ace09}
    resourceVersion: '4749640'
    uid: e622e12b-6511-493d-8b67-3bd830f6418e
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-23-218.eu-west-1.compute.internal]
    containers:
    - image: registry.example/kube-proxy:1
      name: kube-proxy
      resources:
        requests: {cpu: 100m}
    hostNetwork: true
    nodeName: ip-10-42-23-218.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: kube-proxy}
    name: kube-proxy-g7l4c
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: kube-proxy, uid: b7a46957-ca75-46c1-9ef3-2daea76ace09}
    resourceVersion: '4587143'
    uid: a29bcc45-b017-4de1-aad1-eb5ddebd8e9b
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-77-3.eu-west-1.compute.internal]
    containers:
    - image: registry.example/kube-proxy:1
      name: kube-proxy
      resources:
        requests: {cpu: 100m}
    hostNetwork: true
    nodeName: ip-10-42-77-3.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: kube-proxy}
    name: kube-proxy-xt6qq
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: kube-proxy, uid: b7a46957-ca75-46c1-9ef3-2daea76ace09}
    resourceVersion: '4264356'
    uid: 3610e451-00d6-4048-8c4a-988537f2555b
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-111-117.eu-west-1.compute.internal]
    containers:
    - image: registry.example/kube-proxy:1
      name: kube-proxy
      resources:
        requests: {cpu: 100m}
    hostNetwork: true
    nodeName: ip-10-42-111-117.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: kube-proxy}
    name: kube-proxy-bzlfq
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: kube-proxy, uid: b7a46957-ca75-46c1-9ef3-2daea76ace09}
    resourceVersion: '4333135'
    uid: 618ec2d9-c870-4446-850f-9b0fcf53cb25
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-133-138.eu-west-1.compute.internal]
    containers:
    - image: registry.example/kube-proxy:1
      name: kube-proxy
      resources:
        requests: {cpu: 100m}
    hostNetwork: true
    nodeName: ip-10-42-133-138.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: kube-proxy}
    name: kube-proxy-wcjh4
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: kube-proxy, uid: b7a46957-ca75-46c1-9ef3-2daea76ace09}
    resourceVersion: '4689689'
    uid: e449bac3-d184-433d-94a5-06fe9bb81a4f
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-163-163.eu-west-1.compute.internal]
    containers:
    - image: registry.example/kube-proxy:1
      name: kube-proxy
      resources:
        requests: {cpu: 100m}
    hostNetwork: true
    nodeName: ip-10-42-163-163.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: kube-proxy}
    name: kube-proxy-78tvs
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: kube-proxy, uid: b7a46957-ca75-46c1-9ef3-2daea76ace09}
    resourceVersion: '4723364'
    uid: b2078093-08c0-4a19-9438-a21806c1b8d1
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-26-216.eu-west-1.compute.internal]
    containers:
    - image: registry.example/kube-proxy:1
      name: kube-proxy
      resources:
        requests: {cpu: 100m}
    hostNetwork: true
    nodeName: ip-10-42-26-216.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {k8s-app: kube-proxy}
    name: kube-proxy-ftwlz
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: kube-proxy, uid: b7a46957-ca75-46c1-9ef3-2daea76ace09}
    resourceVersion: '4183560'
    uid: 5cd15df0-0a97-427d-a385-e347c62c4239
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values: [ip-10-42-75-119.eu-west-1.compute.internal]
    containers:
    - image: registry.example/kube-proxy:1
      name: kube-proxy
      resources:
        requests: {cpu: 100m}
    hostNetwork: true
    nodeName: ip-10-42-75-119.eu-west-1.compute.internal
    priority: 2000001000
    priorityClassName: system-node-critical
    tolerations:
    - {operator: Exists}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: coredns, pod-template-hash: 7vbm9p9dd}
    name: coredns-7vbm9p9dd-7tqfd
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: coredns-7vbm9p9dd, uid: 637d4bf4-4fa8-4bd5-ba00-52fec99239cc}
    resourceVersion: '4483655'
    uid: cc60e673-9ef7-490e-aa6e-f21a1d4cab27
  spec:
    containers:
    - image: registry.example/coredns:1
      name: coredns
      resources:
        requests: {cpu: 100m, memory: 70Mi}
    nodeName: ip-10-42-61-79.eu-west-1.compute.internal
    tolerations:
    - {key: CriticalAddonsOnly, operator: Exists}
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: coredns, pod-template-hash: 7vbm9p9dd}
    name: coredns-7vbm9p9dd-vrr57
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: coredns-7vbm9p9dd, uid: 637d4bf4-4fa8-4bd5-ba00-52fec99239cc}
    resourceVersion: '4305366'
    uid: e19e82c4-a0eb-4fc1-9121-879a71b9abe6
  spec:
    containers:
    - image: registry.example/coredns:1
      name: coredns
      resources:
        requests: {cpu: 100m, memory: 70Mi}
    nodeName: ip-10-42-16-58.eu-west-1.compute.internal
    tolerations:
    - {key: CriticalAddonsOnly, operator: Exists}
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: karpenter, pod-template-hash: rf8whphh5}
    name: karpenter-rf8whphh5-5hb2m
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: karpenter-rf8whphh5, uid: e77148e5-f948-4e49-8ab7-8912423455f2}
    resourceVersion: '4850346'
    uid: 7c8bb3da-1c5f-4c71-8b81-be4a1ef6c403
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - {key: karpenter.sh/nodepool, operator: DoesNotExist}
    containers:
    - image: registry.example/karpenter:1
      name: karpenter
      resources:
        requests: {cpu: '1', memory: 1Gi}
    nodeName: ip-10-42-61-79.eu-west-1.compute.internal
    tolerations:
    - {key: CriticalAddonsOnly, operator: Exists}
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: karpenter, pod-template-hash: rf8whphh5}
    name: karpenter-rf8whphh5-ztvdv
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: karpenter-rf8whphh5, uid: e77148e5-f948-4e49-8ab7-8912423455f2}
    resourceVersion: '4474122'
    uid: 4b1f9ac5-d8fa-4aa1-a942-e3003ed53ba6
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - {key: karpenter.sh/nodepool, operator: DoesNotExist}
    containers:
    - image: registry.example/karpenter:1
      name: karpenter
      resources:
        requests: {cpu: '1', memory: 1Gi}
    nodeName: ip-10-42-16-58.eu-west-1.compute.internal
    tolerations:
    - {key: CriticalAddonsOnly, operator: Exists}
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: runner, pod-template-hash: k7h2b4czn}
    name: runner-k7h2b4czn-zzsqg
    namespace: ci
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: runner-k7h2b4czn, uid: 81b48a3a-de16-409e-afcd-fc394e3f1ad0}
    resourceVersion: '4794248'
    uid: 5cb7cc8b-98da-4428-8563-0494406f29f6
  spec:
    containers:
    - image: registry.example/runner:1
      name: runner
      resources:
        requests: {cpu: 1500m, memory: 6Gi}
    nodeName: ip-10-42-165-208.eu-west-1.compute.internal
    nodeSelector: {eks.amazonaws.com/nodegroup: ci-runners}
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: runner, pod-template-hash: k7h2b4czn}
    name: runner-k7h2b4czn-ngrdz
    namespace: ci
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: runner-k7h2b4czn, uid: 81b48a3a-de16-409e-afcd-fc394e3f1ad0}
    resourceVersion: '4286299'
    uid: 9f43166e-cf1c-452e-ace6-31cb24d9236f
  spec:
    containers:
    - image: registry.example/runner:1
      name: runner
      resources:
        requests: {cpu: 1500m, memory: 6Gi}
    nodeName: ip-10-42-165-208.eu-west-1.compute.internal
    nodeSelector: {eks.amazonaws.com/nodegroup: ci-runners}
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: api, pod-template-hash: mpjx8p4zd}
    name: api-mpjx8p4zd-mbzbv
    namespace: bookings
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: api-mpjx8p4zd, uid: 53a0cf68-5f34-4b34-a77d-19085463ca58}
    resourceVersion: '4476459'
    uid: 16b5945a-d46c-40da-8129-80f3f30b5d73
  spec:
    containers:
    - image: registry.example/api:1
      name: api
      resources:
        requests: {cpu: 750m, memory: 1536Mi}
    nodeName: ip-10-42-23-218.eu-west-1.compute.internal
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
    topologySpreadConstraints:
    - labelSelector:
        matchLabels: {app: api}
      maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: api, pod-template-hash: mpjx8p4zd}
    name: api-mpjx8p4zd-89fhh
    namespace: bookings
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: api-mpjx8p4zd, uid: 53a0cf68-5f34-4b34-a77d-19085463ca58}
    resourceVersion: '4701740'
    uid: a937cb4d-7ec8-4eaa-bcae-7b91958c1623
  spec:
    containers:
    - image: registry.example/api:1
      name: api
      resources:
        requests: {cpu: 750m, memory: 1536Mi}
    nodeName: ip-10-42-23-218.eu-west-1.compute.internal
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
    topologySpreadConstraints:
    - labelSelector:
        matchLabels: {app: api}
      maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: api, pod-template-hash: mpjx8p4zd}
    name: api-mpjx8p4zd-d7fh2
    namespace: bookings
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: api-mpjx8p4zd, uid: 53a0cf68-5f34-4b34-a77d-19085463ca58}
    resourceVersion: '4332964'
    uid: bec58982-e2e6-45b0-ace6-c9377aa84ee9
  spec:
    containers:
    - image: registry.example/api:1
      name: api
      resources:
        requests: {cpu: 750m, memory: 1536Mi}
    nodeName: ip-10-42-77-3.eu-west-1.compute.internal
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
    topologySpreadConstraints:
    - labelSelector:
        matchLabels: {app: api}
      maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: api, pod-template-hash: mpjx8p4zd}
    name: api-mpjx8p4zd-z894m
    namespace: bookings
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: api-mpjx8p4zd, uid: 53a0cf68-5f34-4b34-a77d-19085463ca58}
    resourceVersion: '4728132'
    uid: 67f6ead6-b010-4ec0-ad85-ba7ada4f7085
  spec:
    containers:
    - image: registry.example/api:1
      name: api
      resources:
        requests: {cpu: 750m, memory: 1536Mi}
    nodeName: ip-10-42-77-3.eu-west-1.compute.internal
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
    topologySpreadConstraints:
    - labelSelector:
        matchLabels: {app: api}
      maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: api, pod-template-hash: mpjx8p4zd}
    name: api-mpjx8p4zd-kt5km
    namespace: bookings
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: api-mpjx8p4zd, uid: 53a0cf68-5f34-4b34-a77d-19085463ca58}
    resourceVersion: '4663322'
    uid: 539d339f-bee4-4e99-baf9-6fde5e1c2969
  spec:
    containers:
    - image: registry.example/api:1
      name: api
      resources:
        requests: {cpu: 750m, memory: 1536Mi}
    nodeName: ip-10-42-111-117.eu-west-1.compute.internal
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
    topologySpreadConstraints:
    - labelSelector:
        matchLabels: {app: api}
      maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: api, pod-template-hash: mpjx8p4zd}
    name: api-mpjx8p4zd-2vs8q
    namespace: bookings
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: api-mpjx8p4zd, uid: 53a0cf68-5f34-4b34-a77d-19085463ca58}
    resourceVersion: '4428336'
    uid: d1471c0e-f831-4f82-a691-a7ec819be1a0
  spec:
    containers:
    - image: registry.example/api:1
      name: api
      resources:
        requests: {cpu: 750m, memory: 1536Mi}
    nodeName: ip-10-42-111-117.eu-west-1.compute.internal
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
    topologySpreadConstraints:
    - labelSelector:
        matchLabels: {app: api}
      maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: mailer, pod-template-hash: lhws5wz9p}
    name: mailer-lhws5wz9p-pz8md
    namespace: bookings
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: mailer-lhws5wz9p, uid: 754c4bc3-1155-4cc0-82e4-fbb227f30f30}
    resourceVersion: '4771024'
    uid: 38df9418-7bc3-4303-8205-e550c16ca0e3
  spec:
    containers:
    - image: registry.example/mailer:1
      name: mailer
      resources:
        requests: {cpu: 250m, memory: 512Mi}
    nodeName: ip-10-42-23-218.eu-west-1.compute.internal
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: mailer, pod-template-hash: lhws5wz9p}
    name: mailer-lhws5wz9p-tz7dg
    namespace: bookings
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: mailer-lhws5wz9p, uid: 754c4bc3-1155-4cc0-82e4-fbb227f30f30}
    resourceVersion: '4239085'
    uid: 4c9942fe-11af-4710-bd04-7879ec8b4382
  spec:
    containers:
    - image: registry.example/mailer:1
      name: mailer
      resources:
        requests: {cpu: 250m, memory: 512Mi}
    nodeName: ip-10-42-111-117.eu-west-1.compute.internal
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: pricing, pod-template-hash: chq8x4zw5}
    name: pricing-chq8x4zw5-cndfl
    namespace: bookings
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: pricing-chq8x4zw5, uid: 18c56efa-c055-4bbe-a853-30653ed198e9}
    resourceVersion: '4403097'
    uid: a4b1cc59-fe17-4771-a0f3-9e520fae8492
  spec:
    containers:
    - image: registry.example/pricing:1
      name: pricing
      resources:
        requests: {cpu: '1', memory: 2Gi}
    nodeName: ip-10-42-23-218.eu-west-1.compute.internal
    nodeSelector: {karpenter.sh/nodepool: general}
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: pricing, pod-template-hash: chq8x4zw5}
    name: pricing-chq8x4zw5-z25h6
    namespace: bookings
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: pricing-chq8x4zw5, uid: 18c56efa-c055-4bbe-a853-30653ed198e9}
    resourceVersion: '4236308'
    uid: f3de70f2-6a3a-4e5d-a7b9-d5ab2631c786
  spec:
    containers:
    - image: registry.example/pricing:1
      name: pricing
      resources:
        requests: {cpu: '1', memory: 2Gi}
    nodeName: ip-10-42-111-117.eu-west-1.compute.internal
    nodeSelector: {karpenter.sh/nodepool: general}
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: transcode, pod-template-hash: 56dwp5b6w}
    name: transcode-56dwp5b6w-qhhlv
    namespace: media
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: transcode-56dwp5b6w, uid: 81f1a426-7bf3-4dd2-8c51-7dedd826608b}
    resourceVersion: '4520080'
    uid: 4d88373f-aea0-45e6-898f-f54d642dc724
  spec:
    containers:
    - image: registry.example/transcode:1
      name: transcode
      resources:
        requests: {cpu: 3500m, memory: 4Gi}
    nodeName: ip-10-42-26-216.eu-west-1.compute.internal
    nodeSelector: {karpenter.sh/nodepool: batch}
    tolerations:
    - {effect: NoSchedule, key: workload, value: batch}
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: transcode, pod-template-hash: 56dwp5b6w}
    name: transcode-56dwp5b6w-nhqcr
    namespace: media
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: transcode-56dwp5b6w, uid: 81f1a426-7bf3-4dd2-8c51-7dedd826608b}
    resourceVersion: '4809060'
    uid: e06c431d-4752-49a6-872e-60ebfaff16a9
  spec:
    containers:
    - image: registry.example/transcode:1
      name: transcode
      resources:
        requests: {cpu: 3500m, memory: 4Gi}
    nodeName: ip-10-42-26-216.eu-west-1.compute.internal
    nodeSelector: {karpenter.sh/nodepool: batch}
    tolerations:
    - {effect: NoSchedule, key: workload, value: batch}
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: transcode, pod-template-hash: 56dwp5b6w}
    name: transcode-56dwp5b6w-bm8gd
    namespace: media
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: transcode-56dwp5b6w, uid: 81f1a426-7bf3-4dd2-8c51-7dedd826608b}
    resourceVersion: '4116123'
    uid: 9bfdd7a0-d93d-4e6b-9daf-f6d6281bca3b
  spec:
    containers:
    - image: registry.example/transcode:1
      name: transcode
      resources:
        requests: {cpu: 3500m, memory: 4Gi}
    nodeName: ip-10-42-26-216.eu-west-1.compute.internal
    nodeSelector: {karpenter.sh/nodepool: batch}
    tolerations:
    - {effect: NoSchedule, key: workload, value: batch}
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: transcode, pod-template-hash: 56dwp5b6w}
    name: transcode-56dwp5b6w-kkwbt
    namespace: media
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: transcode-56dwp5b6w, uid: 81f1a426-7bf3-4dd2-8c51-7dedd826608b}
    resourceVersion: '4574279'
    uid: 2f6265e2-8840-4c2c-b7f2-6d90e9388e6f
  spec:
    containers:
    - image: registry.example/transcode:1
      name: transcode
      resources:
        requests: {cpu: 3500m, memory: 4Gi}
    nodeName: ip-10-42-26-216.eu-west-1.compute.internal
    nodeSelector: {karpenter.sh/nodepool: batch}
    tolerations:
    - {effect: NoSchedule, key: workload, value: batch}
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: transcode, pod-template-hash: 56dwp5b6w}
    name: transcode-56dwp5b6w-6545q
    namespace: media
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: transcode-56dwp5b6w, uid: 81f1a426-7bf3-4dd2-8c51-7dedd826608b}
    resourceVersion: '4656083'
    uid: d5713c5a-2c2d-456b-98f6-403c56132e12
  spec:
    containers:
    - image: registry.example/transcode:1
      name: transcode
      resources:
        requests: {cpu: 3500m, memory: 4Gi}
    nodeName: ip-10-42-75-119.eu-west-1.compute.internal
    nodeSelector: {karpenter.sh/nodepool: batch}
    tolerations:
    - {effect: NoSchedule, key: workload, value: batch}
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: transcode, pod-template-hash: 56dwp5b6w}
    name: transcode-56dwp5b6w-xjftz
    namespace: media
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: transcode-56dwp5b6w, uid: 81f1a426-7bf3-4dd2-8c51-7dedd826608b}
    resourceVersion: '4778269'
    uid: 4e1e3049-5b56-4cc2-a967-9cd3e7303dd8
  spec:
    containers:
    - image: registry.example/transcode:1
      name: transcode
      resources:
        requests: {cpu: 3500m, memory: 4Gi}
    nodeName: ip-10-42-75-119.eu-west-1.compute.internal
    nodeSelector: {karpenter.sh/nodepool: batch}
    tolerations:
    - {effect: NoSchedule, key: workload, value: batch}
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: transcode, pod-template-hash: 56dwp5b6w}
    name: transcode-56dwp5b6w-9rz6c
    namespace: media
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: transcode-56dwp5b6w, uid: 81f1a426-7bf3-4dd2-8c51-7dedd826608b}
    resourceVersion: '4707099'
    uid: 417386f0-3645-4dd6-a1c7-56f2d219969f
  spec:
    containers:
    - image: registry.example/transcode:1
      name: transcode
      resources:
        requests: {cpu: 3500m, memory: 4Gi}
    nodeSelector: {karpenter.sh/nodepool: batch}
    tolerations:
    - {effect: NoSchedule, key: workload, value: batch}
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {reason: Unschedulable, status: 'False', type: PodScheduled}
    phase: Pending
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: transcode, pod-template-hash: 56dwp5b6w}
    name: transcode-56dwp5b6w-84xm8
    namespace: media
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: transcode-56dwp5b6w, uid: 81f1a426-7bf3-4dd2-8c51-7dedd826608b}
    resourceVersion: '4455621'
    uid: d570dd7d-a003-4015-ba3c-4725e54902a9
  spec:
    containers:
    - image: registry.example/transcode:1
      name: transcode
      resources:
        requests: {cpu: 3500m, memory: 4Gi}
    nodeSelector: {karpenter.sh/nodepool: batch}
    tolerations:
    - {effect: NoSchedule, key: workload, value: batch}
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {reason: Unschedulable, status: 'False', type: PodScheduled}
    phase: Pending
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: transcode, pod-template-hash: 56dwp5b6w}
    name: transcode-56dwp5b6w-89dkn
    namespace: media
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: transcode-56dwp5b6w, uid: 81f1a426-7bf3-4dd2-8c51-7dedd826608b}
    resourceVersion: '4832671'
    uid: f9bf5bd6-a888-44cc-9a82-d1c3e21d9f3d
  spec:
    containers:
    - image: registry.example/transcode:1
      name: transcode
      resources:
        requests: {cpu: 3500m, memory: 4Gi}
    nodeSelector: {karpenter.sh/nodepool: batch}
    tolerations:
    - {effect: NoSchedule, key: workload, value: batch}
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {reason: Unschedulable, status: 'False', type: PodScheduled}
    phase: Pending
- apiVersion: v1
  kind: Pod
  metadata:
    annotations: {karpenter.sh/do-not-disrupt: 'true'}
    creationTimestamp: '2025-12-29T08:14:02Z'
    name: schema-migration
    namespace: bookings
    resourceVersion: '4599275'
    uid: 86ef8378-5285-4138-9acc-664d09ca2aa8
  spec:
    containers:
    - image: registry.example/migrate:1
      name: migrate
      resources:
        requests: {cpu: 200m, memory: 256Mi}
    nodeName: ip-10-42-163-163.eu-west-1.compute.internal
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: captions, pod-template-hash: pdh5ctvw9}
    name: captions-pdh5ctvw9-g5mfv
    namespace: media
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: captions-pdh5ctvw9, uid: c8161be5-561d-42b2-9243-a0d2ad0bbb3b}
    resourceVersion: '4634040'
    uid: d32bd235-d3a1-40e7-a385-5179fa801374
  spec:
    containers:
    - image: registry.example/captions:1
      name: captions
      resources:
        limits: {nvidia.com/gpu: '1'}
        requests: {cpu: '4', memory: 16Gi, nvidia.com/gpu: '1'}
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  status:
    conditions:
    - {reason: Unschedulable, status: 'False', type: PodScheduled}
    phase: Pending
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: postgres}
    name: postgres-0
    namespace: bookings
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: StatefulSet, name: postgres, uid: f4579f32-9f4c-4d39-8633-55089f94a808}
    resourceVersion: '4532324'
    uid: 2c40e270-08b6-4794-a712-95339ad492ff
  spec:
    containers:
    - image: registry.example/postgres:1
      name: postgres
      resources:
        requests: {cpu: '2', memory: 12Gi}
    nodeName: ip-10-42-23-218.eu-west-1.compute.internal
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
    volumes:
    - name: data
      persistentVolumeClaim: {claimName: data-postgres-0}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2025-12-29T08:14:02Z'
    labels: {app: postgres}
    name: postgres-1
    namespace: bookings
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: StatefulSet, name: postgres, uid: f4579f32-9f4c-4d39-8633-55089f94a808}
    resourceVersion: '4601858'
    uid: 04981190-36f7-4908-acc4-3ab052646e87
  spec:
    containers:
    - image: registry.example/postgres:1
      name: postgres
      resources:
        requests: {cpu: '2', memory: 12Gi}
    nodeName: ip-10-42-133-138.eu-west-1.compute.internal
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
    volumes:
    - name: data
      persistentVolumeClaim: {claimName: data-postgres-1}
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: coredns, namespace: kube-system, resourceVersion: '4601929',
    uid: d6210fa3-ee04-43f8-8d63-e406a30e4c93}
  spec:
    maxUnavailable: 1
    selector:
      matchLabels: {app: coredns}
  status: {currentHealthy: 2, desiredHealthy: 1, disruptionsAllowed: 1, expectedPods: 2}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: api, namespace: bookings, resourceVersion: '4113823', uid: 968ffab6-695c-4980-b033-d01d48a53be3}
  spec:
    maxUnavailable: 1
    selector:
      matchLabels: {app: api}
  status: {currentHealthy: 6, desiredHealthy: 5, disruptionsAllowed: 1, expectedPods: 6}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: postgres, namespace: bookings, resourceVersion: '4111016',
    uid: 08c7ac49-f933-4775-bba7-ba7ce3ff1bc1}
  spec:
    maxUnavailable: 1
    selector:
      matchLabels: {app: postgres}
  status: {currentHealthy: 2, desiredHealthy: 1, disruptionsAllowed: 1, expectedPods: 2}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: data-postgres-0, namespace: bookings, resourceVersion: '4884745',
    uid: bd09713e-e3e1-4e85-bfcc-5a7f5c1e1f62}
  spec:
    accessModes: [ReadWriteOnce]
    resources:
      requests: {storage: 200Gi}
    storageClassName: gp3
    volumeName: pvc-36907e45-2515-4174-b29b-35197a638e1d
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: data-postgres-1, namespace: bookings, resourceVersion: '4687044',
    uid: 4c7c5262-8249-43d8-9cdc-3f5882b886d5}
  spec:
    accessModes: [ReadWriteOnce]
    resources:
      requests: {storage: 200Gi}
    storageClassName: gp3
    volumeName: pvc-c108d4be-105d-4701-b992-31987e62c170
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: pvc-36907e45-2515-4174-b29b-35197a638e1d, resourceVersion: '4762899',
    uid: 63721f64-db9f-4ff0-8c52-0178fb8930db}
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 200Gi}
    claimRef: {name: data-postgres-0, namespace: bookings}
    csi: {driver: ebs.csi.aws.com, volumeHandle: vol-0d0dff051584f878f}
    nodeAffinity:
      required:
        nodeSelectorTerms:
        - matchExpressions:
          - key: topology.ebs.csi.aws.com/zone
            operator: In
            values: [eu-west-1a]
    storageClassName: gp3
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: pvc-c108d4be-105d-4701-b992-31987e62c170, resourceVersion: '4558649',
    uid: b4108c78-b45e-40b0-b524-2ef1c9f11a64}
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 200Gi}
    claimRef: {name: data-postgres-1, namespace: bookings}
    csi: {driver: ebs.csi.aws.com, volumeHandle: vol-0486a88d5b0d3d81e}
    nodeAffinity:
      required:
        nodeSelectorTerms:
        - matchExpressions:
          - key: topology.ebs.csi.aws.com/zone
            operator: In
            values: [eu-west-1b]
    storageClassName: gp3
  status: {phase: Bound}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    annotations: {storageclass.kubernetes.io/is-default-class: 'true'}
    creationTimestamp: '2025-12-29T08:14:02Z'
    name: gp3
    resourceVersion: '4337112'
    uid: d8070044-124d-44d1-803b-13d5d6c16f48
  provisioner: ebs.csi.aws.com
  volumeBindingMode: WaitForFirstConsumer
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: ip-10-42-61-79.eu-west-1.compute.internal, resourceVersion: '4403432',
    uid: eaff1a09-8ca5-4966-a6ce-ab360512bd13}
  spec:
    drivers:
    - allocatable: {count: 26}
      name: ebs.csi.aws.com
      nodeID: i-0b8a1abcd1a6916c7
      topologyKeys: [topology.ebs.csi.aws.com/zone, topology.kubernetes.io/zone]
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: ip-10-42-16-58.eu-west-1.compute.internal, resourceVersion: '4126885',
    uid: ed6f0b09-f165-48ce-b6e2-f24b43000de0}
  spec:
    drivers:
    - allocatable: {count: 26}
      name: ebs.csi.aws.com
      nodeID: i-08963dc6e8534f457
      topologyKeys: [topology.ebs.csi.aws.com/zone, topology.kubernetes.io/zone]
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: ip-10-42-165-208.eu-west-1.compute.internal, resourceVersion: '4490482',
    uid: f5ff0c03-bb5d-4385-9e08-caa1a0817910}
  spec:
    drivers:
    - allocatable: {count: 26}
      name: ebs.csi.aws.com
      nodeID: i-0ccea264542a00403
      topologyKeys: [topology.ebs.csi.aws.com/zone, topology.kubernetes.io/zone]
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: ip-10-42-23-218.eu-west-1.compute.internal, resourceVersion: '4674240',
    uid: 16df6486-47ad-4c26-b93d-0e453f508249}
  spec:
    drivers:
    - allocatable: {count: 26}
      name: ebs.csi.aws.com
      nodeID: i-0566002249b191bf4
      topologyKeys: [topology.ebs.csi.aws.com/zone, topology.kubernetes.io/zone]
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: ip-10-42-77-3.eu-west-1.compute.internal, resourceVersion: '4402203',
    uid: 995253fd-6c79-43de-a9f8-5e3131f3b923}
  spec:
    drivers:
    - allocatable: {count: 26}
      name: ebs.csi.aws.com
      nodeID: i-04abcb06ae8abb93f
      topologyKeys: [topology.ebs.csi.aws.com/zone, topology.kubernetes.io/zone]
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: ip-10-42-111-117.eu-west-1.compute.internal, resourceVersion: '4394055',
    uid: a05885ac-7671-463c-8bdb-c23a14c15c91}
  spec:
    drivers:
    - allocatable: {count: 26}
      name: ebs.csi.aws.com
      nodeID: i-03bb4a570294c4ea3
      topologyKeys: [topology.ebs.csi.aws.com/zone, topology.kubernetes.io/zone]
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: ip-10-42-133-138.eu-west-1.compute.internal, resourceVersion: '4312515',
    uid: e9dd38b8-69ac-4913-9102-1c9e32111ac1}
  spec:
    drivers:
    - allocatable: {count: 26}
      name: ebs.csi.aws.com
      nodeID: i-078a330a1a5e333cb
      topologyKeys: [topology.ebs.csi.aws.com/zone, topology.kubernetes.io/zone]
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: ip-10-42-163-163.eu-west-1.compute.internal, resourceVersion: '4439250',
    uid: 32decd6b-8efb-4170-a26a-25c852175b7a}
  spec:
    drivers:
    - allocatable: {count: 26}
      name: ebs.csi.aws.com
      nodeID: i-046bbe9e870ef55b1
      topologyKeys: [topology.ebs.csi.aws.com/zone, topology.kubernetes.io/zone]
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: ip-10-42-26-216.eu-west-1.compute.internal, resourceVersion: '4286163',
    uid: 54c0ce68-1f44-4bd1-bcc7-5f3edcb285f8}
  spec:
    drivers:
    - allocatable: {count: 26}
      name: ebs.csi.aws.com
      nodeID: i-0b54a23020fc5b043
      topologyKeys: [topology.ebs.csi.aws.com/zone, topology.kubernetes.io/zone]
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {creationTimestamp: '2025-12-29T08:14:02Z', name: ip-10-42-75-119.eu-west-1.compute.internal, resourceVersion: '4119071',
    uid: 53be4721-f5b9-41f5-acda-c615bc20f626}
  spec:
    drivers:
    - allocatable: {count: 26}
      name: ebs.csi.aws.com
      nodeID: i-00af5ac870692b534
      topologyKeys: [topology.ebs.csi.aws.com/zone, topology.kubernetes.io/zone]
kind: List
