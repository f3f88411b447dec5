---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: commitments.bayplan.dev
spec:
  group: bayplan.dev
  names:
    categories:
    - bayplan
    kind: Commitment
    plural: commitments
    singular: commitment
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.hourlyCost
      name: Hourly-Cost
      type: number
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Spending on on-demand nodes that is paid for whether or not it is used, such as
          a savings plan.
        properties:
          spec:
            description: What is paid for, and of which instance types.
            properties:
              hourlyCost:
                description: How much of those nodes' price an hour is paid for, at the catalog's prices.
                exclusiveMaximum: true
                exclusiveMinimum: true
                format: double
                maximum: 1000000000
                minimum: 0.0
                type: number
              requirements:
                description: >-
                  What the labels of an instance type must meet for it to be covered. With none,
                  every type is.
                items:
                  description: A test on one node label.
                  properties:
                    key:
                      description: The label.
                      type: string
                    minValues:
                      description: >-
                        How many values of the label a launch and its alternatives must have between
                        them.
                      format: uint32
                      maximum: 50.0
                      minimum: 1.0
                      nullable: true
                      type: integer
                    operator:
                      description: How to test it.
                      enum:
                      - In
                      - NotIn
                      - Exists
                      - DoesNotExist
                      - Gt
                      - Lt
                      - Gte
                      - Lte
                      type: string
                    values:
                      description: The values to compare with.
                      items:
                        maxLength: 253
                        type: string
                      type: array
                  required:
                  - key
                  - operator
                  type: object
                  x-kubernetes-validations:
                  - message: the key must name a label that nodes share
                    rule: self.key != '' && self.key != 'kubernetes.io/hostname'
                  - message: In needs at least one value
                    rule: self.operator != 'In' || has(self.values) && self.values.size() > 0
                  - message: a comparison needs exactly one whole number
                    rule: "!(self.operator in ['Gt', 'Lt', 'Gte', 'Lte']) || has(self.values) && self.values.size() == 1 && self.values[0].matches('^[+-]?[0-9]{1,18}$')"
                  - message: minValues is more than the number of values
                    rule: >-
                      self.operator != 'In' || !has(self.minValues) || has(self.values) &&
                      self.values.size() >= self.minValues
                  - message: the key must be a label of instance types
                    rule: "!(self.key in ['topology.kubernetes.io/zone', 'karpenter.sh/capacity-type', 'bayplan.dev/pool'])"
                maxItems: 1024
                type: array
            required:
            - hourlyCost
            type: object
        required:
        - spec
        title: Commitment
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: instancetypes.bayplan.dev
spec:
  group: bayplan.dev
  names:
    categories:
    - bayplan
    kind: InstanceType
    plural: instancetypes
    singular: instancetype
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.capacity.cpu
      name: CPU
      type: string
    - jsonPath: .spec.capacity.memory
      name: Memory
      type: string
    - jsonPath: .metadata.labels.kubernetes\.io/arch
      name: Arch
      type: string
    - jsonPath: .spec.offerings[0].price
      name: First-Price
      type: number
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A kind of machine that Bayplan may launch. Its labels become its nodes' labels.
        properties:
          spec:
            description: What the machine has, and the ways to buy it.
            properties:
              capacity:
                additionalProperties:
                  allOf:
                  - pattern: ^[^eE]*([eE].{0,9})?$
                  minimum: 0
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
                description: What the machine has. `pods` is 110 unless it is given.
                maxProperties: 1024
                minProperties: 1
                type: object
                x-kubernetes-validations:
                - message: >-
                    unknown resource; expected cpu, memory, pods, ephemeral-storage, hugepages-SIZE
                    or a name such as nvidia.com/gpu
                  rule: >-
                    self.all(name,
                    name.matches('/|^(cpu|memory|pods|ephemeral-storage)$|^(hugepages|attachable-volumes)-'))
              devices:
                description: The devices that its nodes publish in ResourceSlices.
                items:
                  description: >-
                    Devices that are alike, as their driver publishes them for dynamic resource
                    allocation.
                  properties:
                    attributes:
                      additionalProperties:
                        description: An attribute's value. Give exactly one field.
                        maxProperties: 1
                        minProperties: 1
                        properties:
                          bool:
                            description: True or false.
                            nullable: true
                            type: boolean
                          int:
                            description: A whole number.
                            format: int64
                            nullable: true
                            type: integer
                          string:
                            description: Text.
                            nullable: true
                            type: string
                          version:
                            description: A semantic version, such as `8.0.0`.
                            nullable: true
                            type: string
                        type: object
                      description: The attributes of each, as in a ResourceSlice.
                      type: object
                    capacity:
                      additionalProperties:
                        description: How much of something a device has.
                        properties:
                          value:
                            allOf:
                            - pattern: ^[^eE]*([eE].{0,9})?$
                            description: The amount.
                            minimum: 0
                            pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                            x-kubernetes-int-or-string: true
                        required:
                        - value
                        type: object
                      description: The capacities of each, as in a ResourceSlice.
                      type: object
                    count:
                      default: 1
                      description: How many there are. The default is 1.
                      format: uint32
                      maximum: 128.0
                      minimum: 1.0
                      type: integer
                    driver:
                      description: The driver's name, such as `gpu.nvidia.com`.
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - driver
                  type: object
                type: array
              offerings:
                default: []
                description: The ways to buy it.
                items:
                  description: One way to buy an instance type.
                  properties:
                    capacityType:
                      default: on-demand
                      description: "`on-demand`, `spot` or `reserved`."
                      enum:
                      - on-demand
                      - spot
                      - reserved
                      type: string
                    count:
                      description: >-
                        How many nodes of it there can be at once. A `reserved` offering with a count
                        is taken to be paid for.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    price:
                      description: The price an hour, if it is known.
                      exclusiveMaximum: true
                      format: double
                      maximum: 1000000000
                      minimum: 0.0
                      nullable: true
                      type: number
                    zone:
                      default: ""
                      description: The zone. Without one, nodes get no zone label.
                      maxLength: 63
                      type: string
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-validations:
                - message: two offerings have the same zone and capacity type; keep one
                  rule: >-
                    self.size() > 256 || self.all(one, self.exists_one(other, one.zone ==
                    other.zone && one.capacityType == other.capacityType))
              overhead:
                additionalProperties:
                  allOf:
                  - pattern: ^[^eE]*([eE].{0,9})?$
                  minimum: 0
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
                description: What the kubelet and the system keep from pods.
                maxProperties: 1024
                type: object
                x-kubernetes-validations:
                - message: >-
                    unknown resource; expected cpu, memory, pods, ephemeral-storage, hugepages-SIZE
                    or a name such as nvidia.com/gpu
                  rule: >-
                    self.all(name,
                    name.matches('/|^(cpu|memory|pods|ephemeral-storage)$|^(hugepages|attachable-volumes)-'))
            required:
            - capacity
            type: object
        required:
        - spec
        title: InstanceType
        type: object
        x-kubernetes-validations:
        - message: "the name becomes a label: at most 63 characters"
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: launches.bayplan.dev
spec:
  group: bayplan.dev
  names:
    categories:
    - bayplan
    kind: Launch
    plural: launches
    singular: launch
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pool
      name: Pool
      type: string
    - jsonPath: .status.offering.instanceType
      name: Type
      type: string
    - jsonPath: .status.offering.zone
      name: Zone
      type: string
    - jsonPath: .status.offering.capacityType
      name: Capacity
      type: string
    - jsonPath: .status.offering.price
      name: Price
      type: number
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.nodes[0]
      name: Node
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.hosts
      name: Hosts
      priority: 1
      type: integer
    - jsonPath: .spec.reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The record of one node, or one whole slice, that Bayplan has bought or adopted.
        properties:
          spec:
            description: >-
              What was decided. It is written before the provider is called, and never
              changes.
            properties:
              adopted:
                description: >-
                  True if the machine was there before this record. Nothing is ever bought for
                  such a Launch.
                type: boolean
              decidedAt:
                description: The time of the pass that decided it. The nodes of one pass open together.
                format: date-time
                nullable: true
                type: string
              extendedResources:
                description: >-
                  The extended resources that they request. A cloud may attach some only when
                  asked.
                items:
                  type: string
                type: array
              gang:
                description: The gang that it is bought for, with others.
                nullable: true
                properties:
                  id:
                    description: Names this purchase for it.
                    type: string
                  launchCount:
                    description: How many Launches that is.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  name:
                    description: Such as `PodGroup default/train`.
                    type: string
                required:
                - id
                - launchCount
                - name
                type: object
              hosts:
                description: "How many nodes it stands for: 1, or the size of the slice."
                format: uint32
                maximum: 65536.0
                minimum: 1.0
                type: integer
              labels:
                additionalProperties:
                  type: string
                description: >-
                  The labels of its nodes, less those that come from the instance type and the
                  offering.
                type: object
              nodeClass:
                description: The Pool's node class at the time, as `GROUP/KIND/NAME`.
                nullable: true
                type: string
              offerings:
                description: What to buy, best first. The later ones are for stock-outs.
                items:
                  description: One way to buy a node.
                  properties:
                    capacityType:
                      description: "`on-demand`, `spot` or `reserved`."
                      type: string
                    instanceType:
                      description: The instance type.
                      type: string
                    price:
                      description: The price of one node an hour, if known.
                      format: double
                      minimum: 0.0
                      nullable: true
                      type: number
                    zone:
                      description: The zone.
                      type: string
                  required:
                  - capacityType
                  - instanceType
                  - zone
                  type: object
                maxItems: 64
                minItems: 1
                type: array
              pods:
                description: The pods that it was bought for.
                items:
                  description: A pod that room is kept for.
                  properties:
                    host:
                      description: Which host of a slice it is for, from 0.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    likeness:
                      description: A digest of its owner and shape. Any pod with the same one may take its place.
                      type: string
                    name:
                      description: "`NAMESPACE/NAME`."
                      type: string
                  required:
                  - likeness
                  - name
                  type: object
                type: array
              policyDigest:
                description: The digest of the policy that decided it. Absent if the machine was adopted.
                type: string
              pool:
                description: The Pool that it belongs to.
                maxLength: 253
                minLength: 1
                type: string
              reason:
                default: ""
                description: Why, in a sentence.
                type: string
              replaces:
                description: The id of the removal whose pods it takes.
                nullable: true
                type: string
              slice:
                description: The slice that its nodes make up, as `NAMESPACE/JOBSET/JOB-KEY`.
                nullable: true
                type: string
              taints:
                description: The lasting taints of its nodes.
                items:
                  description: A taint on a node.
                  properties:
                    effect:
                      description: "`NoSchedule`, `PreferNoSchedule` or `NoExecute`."
                      type: string
                    key:
                      description: The key.
                      type: string
                    value:
                      description: The value.
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                type: array
            required:
            - hosts
            - offerings
            - pool
            type: object
            x-kubernetes-validations:
            - message: a Launch's spec cannot be changed
              rule: self == oldSelf
          status:
            description: What has happened so far.
            nullable: true
            properties:
              attempt:
                default: 0
                description: Which of `spec.offerings` is being tried, from 0.
                format: uint32
                minimum: 0.0
                type: integer
              brokenSince:
                description: Since when a slice that had come up whole has lacked a Ready host.
                format: date-time
                nullable: true
                type: string
              message:
                description: What it waits for, or what went wrong.
                type: string
              nodes:
                description: The names of its Nodes.
                items:
                  type: string
                type: array
              offering:
                description: What is being bought, or was.
                nullable: true
                properties:
                  capacityType:
                    description: "`on-demand`, `spot` or `reserved`."
                    type: string
                  instanceType:
                    description: The instance type.
                    type: string
                  price:
                    description: The price of one node an hour, if known.
                    format: double
                    minimum: 0.0
                    nullable: true
                    type: number
                  zone:
                    description: The zone.
                    type: string
                required:
                - capacityType
                - instanceType
                - zone
                type: object
              openedAt:
                description: When its nodes were opened to the scheduler.
                format: date-time
                nullable: true
                type: string
              phase:
                default: Recorded
                description: Recorded, Requested, Registered, Ready, Draining, Removing or Failed.
                enum:
                - Recorded
                - Requested
                - Registered
                - Ready
                - Draining
                - Removing
                - Failed
                type: string
              removal:
                description: The removal that it is part of.
                nullable: true
                properties:
                  cause:
                    default: ""
                    description: "`Empty`, `Underutilized`, `Drifted`, `Expired`, `Unhealthy` or `Released`."
                    type: string
                  evictingSince:
                    description: When eviction began.
                    format: date-time
                    nullable: true
                    type: string
                  id:
                    default: ""
                    description: Names the move.
                    type: string
                  jobOver:
                    description: >-
                      True for a slice whose JobSet no longer runs, so that none of its pods is
                      protected.
                    type: boolean
                  launchCount:
                    default: 0
                    description: How many Launches the move removes. If fewer carry it, it is undone.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  placements:
                    default: []
                    description: The pods of this Launch's nodes that go to existing nodes.
                    items:
                      description: An existing node, and pods that room is kept for on it.
                      properties:
                        node:
                          description: The node's name.
                          type: string
                        pods:
                          description: The pods.
                          items:
                            description: A pod that room is kept for.
                            properties:
                              host:
                                description: Which host of a slice it is for, from 0.
                                format: uint32
                                minimum: 0.0
                                type: integer
                              likeness:
                                description: A digest of its owner and shape. Any pod with the same one may take its place.
                                type: string
                              name:
                                description: "`NAMESPACE/NAME`."
                                type: string
                            required:
                            - likeness
                            - name
                            type: object
                          type: array
                      required:
                      - node
                      - pods
                      type: object
                    type: array
                  policyDigest:
                    default: ""
                    description: The digest of the policy that decided it.
                    type: string
                  reason:
                    default: ""
                    description: Why, in a sentence.
                    type: string
                  replacements:
                    default: []
                    description: The Launches that must be Ready before any pod is evicted.
                    items:
                      type: string
                    type: array
                type: object
              since:
                description: When it entered that phase.
                format: date-time
                nullable: true
                type: string
              sparedUntil:
                description: "After a removal was undone: until when its nodes are left alone."
                format: date-time
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: Launch
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policies.bayplan.dev
spec:
  group: bayplan.dev
  names:
    categories:
    - bayplan
    kind: Policy
    plural: policies
    singular: policy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.source
      name: Source
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.shadow.differingPasses
      name: Differing
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.digest
      name: Digest
      priority: 1
      type: string
    - jsonPath: .status.lastError
      name: Error
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A WebAssembly policy that makes Bayplan's decisions, or shadows the one that
          does.
        properties:
          spec:
            description: A policy component, its settings and its rules.
            properties:
              mode:
                default: active
                description: "`active` decides; `shadow` plans on the same snapshots, and only reports how it differs."
                enum:
                - active
                - shadow
                type: string
              pullSecret:
                description: A Secret of type `kubernetes.io/dockerconfigjson` in the controller's namespace.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              rules:
                description: Rules that its planner applies, in order.
                items:
                  description: "One rule: a component, or CEL expressions."
                  properties:
                    admit:
                      description: "CEL: whether `pod` may go on a node of `offer`."
                      nullable: true
                      type: string
                    allowRemoval:
                      description: "CEL: whether `node` may go."
                      nullable: true
                      type: string
                    data:
                      description: Where its data is. That may change without the rule being loaded again.
                      nullable: true
                      properties:
                        configMap:
                          description: A ConfigMap in the controller's namespace.
                          maxLength: 253
                          nullable: true
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                        file:
                          description: The path of a file.
                          nullable: true
                          type: string
                        key:
                          description: Its key.
                          nullable: true
                          type: string
                      type: object
                    enforce:
                      description: "With `admit`: whether a node is replaced once it runs a pod that is refused there."
                      nullable: true
                      type: boolean
                    except:
                      description: "CEL: how many pods of the workload of `pod` may go where `admit` refuses them."
                      nullable: true
                      type: string
                    headroom:
                      description: "CEL: the room to keep free in `pool`, such as `{'pods': 3, 'cpu': 1, 'memoryGiB': 2}`, or `{}`."
                      nullable: true
                      type: string
                    name:
                      description: What reasons call it.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9][-._A-Za-z0-9]*$
                      type: string
                    price:
                      description: "CEL: the price to rank `offer` by."
                      nullable: true
                      type: string
                    pullSecret:
                      description: A Secret of type `kubernetes.io/dockerconfigjson` in the controller's namespace.
                      maxLength: 253
                      nullable: true
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                    reason:
                      description: What reasons say in place of the expression.
                      nullable: true
                      type: string
                    replace:
                      description: "CEL: whether `node` is to be replaced."
                      nullable: true
                      type: string
                    settings:
                      description: Its settings. A component validates them, and CEL reads them as `settings`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    source:
                      description: "Its component: the path of a file, or `oci://REGISTRY/NAME:TAG` or `...@DIGEST`. A rule in CEL has none."
                      nullable: true
                      type: string
                    timeZone:
                      description: The time zone of its clock, such as `Europe/Berlin`. The default is UTC.
                      nullable: true
                      type: string
                    withhold:
                      description: "CEL: whether nothing is bought for `pod`."
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              settings:
                default: {}
                description: The policy's settings. The policy itself validates them.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              source:
                default: builtin
                description: "`builtin`, the path of a file that the controller can read, or `oci://REGISTRY/NAME:TAG` or `...@DIGEST`."
                maxLength: 1024
                minLength: 1
                type: string
            type: object
            x-kubernetes-validations:
            - message: pullSecret needs a source that starts with oci://
              rule: "!has(self.pullSecret) || self.source.startsWith('oci://')"
          status:
            description: How the policy fares.
            nullable: true
            properties:
              conditions:
                default: []
                description: "`Ready` is true while this spec runs."
                items:
                  description: A condition, as everywhere in Kubernetes.
                  properties:
                    lastTransitionTime:
                      description: When its status last changed.
                      format: date-time
                      type: string
                    message:
                      description: A sentence for why.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it is about.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: A word for why.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: "`Ready`."
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              digest:
                description: >-
                  The digest of the component that runs. After a refusal or a rollback it is the
                  earlier one's.
                nullable: true
                type: string
              lastError:
                description: Why this spec does not run.
                nullable: true
                type: string
              observedGeneration:
                description: The generation of the spec that this status is about.
                format: int64
                nullable: true
                type: integer
              rules:
                description: The rules that run.
                items:
                  description: One rule that runs.
                  properties:
                    dataError:
                      description: Why it has kept older data than its source holds.
                      nullable: true
                      type: string
                    digest:
                      default: ""
                      description: The digest of its component or, for CEL, of its expressions and settings.
                      type: string
                    name:
                      default: ""
                      description: Its name.
                      type: string
                  type: object
                type: array
              shadow:
                description: How a shadow has compared with the active policy since it was loaded.
                nullable: true
                properties:
                  differingPasses:
                    default: 0
                    description: Those in which they would launch or remove different nodes.
                    format: uint64
                    minimum: 0.0
                    type: integer
                  lastDifference:
                    description: The latest of those.
                    nullable: true
                    properties:
                      activeHourlyCost:
                        default: 0.0
                        description: What the fleet would cost an hour after the active policy's decisions.
                        format: double
                        type: number
                      onlyActive:
                        default: []
                        description: The decisions of the active policy that the shadow did not make.
                        items:
                          type: string
                        type: array
                      onlyShadow:
                        default: []
                        description: The shadow's decisions that the active policy did not make.
                        items:
                          type: string
                        type: array
                      shadowHourlyCost:
                        default: 0.0
                        description: What it would cost after the shadow's.
                        format: double
                        type: number
                      time:
                        description: When.
                        format: date-time
                        nullable: true
                        type: string
                    type: object
                  passes:
                    default: 0
                    description: The passes that both planned.
                    format: uint64
                    minimum: 0.0
                    type: integer
                type: object
            type: object
        required:
        - spec
        title: Policy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pools.bayplan.dev
spec:
  group: bayplan.dev
  names:
    categories:
    - bayplan
    kind: Pool
    plural: pools
    singular: pool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Cause
      type: string
    - jsonPath: .spec.weight
      name: Weight
      type: integer
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .spec.limits.nodes
      name: Max-Nodes
      type: string
    - jsonPath: .status.resources.cpu
      name: CPU
      type: string
    - jsonPath: .spec.limits.cpu
      name: Max-CPU
      type: string
    - jsonPath: .status.hourlyCost
      name: Hourly
      type: number
    - jsonPath: .spec.disruption.consolidationPolicy
      name: Consolidation
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.template.spec.nodeClassRef.name
      name: Class
      priority: 1
      type: string
    - jsonPath: .spec.template.spec.expireAfter
      name: Expiry
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A set of nodes that Bayplan may launch.
        properties:
          spec:
            description: >-
              A set of nodes that may be launched. It has the shape of a Karpenter NodePool's
              spec.
            properties:
              disruption:
                default: {}
                description: When its nodes are given back.
                properties:
                  budgets:
                    description: >-
                      How many nodes may leave at once. The strictest budget in force applies. The
                      default is one of 10%.
                    items:
                      description: A cap on the nodes that leave a pool at once.
                      properties:
                        duration:
                          description: How long it stays in force each time.
                          nullable: true
                          pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                          type: string
                        nodes:
                          description: >-
                            A count, or a percentage of the pool's nodes that is rounded up. The default is
                            `10%`.
                          nullable: true
                          pattern: ^((100|[0-9]{1,2})%|[0-9]{1,9})$
                          type: string
                        reasons:
                          description: The removals that it covers; all of them by default.
                          items:
                            enum:
                            - Empty
                            - Underutilized
                            - Drifted
                            - Expired
                            type: string
                          type: array
                        schedule:
                          description: A cron schedule, in UTC, at which it comes into force. Without one it always is.
                          maxLength: 128
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: it is not a cron schedule such as `0 9 * * 1-5`
                            rule: >-
                              self.matches(r'(?i)^\s*(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|((\*(/0*[1-9][0-9]*)?|0*[1-5]?[0-9](-0*[1-5]?[0-9])?(/0*[1-9][0-9]*)?)(,(\*(/0*[1-9][0-9]*)?|0*[1-5]?[0-9](-0*[1-5]?[0-9])?(/0*[1-9][0-9]*)?))*\s+)?(\*(/0*[1-9][0-9]*)?|0*[1-5]?[0-9](-0*[1-5]?[0-9])?(/0*[1-9][0-9]*)?)(,(\*(/0*[1-9][0-9]*)?|0*[1-5]?[0-9](-0*[1-5]?[0-9])?(/0*[1-9][0-9]*)?))*\s+(\*(/0*[1-9][0-9]*)?|0*(1?[0-9]|2[0-3])(-0*(1?[0-9]|2[0-3]))?(/0*[1-9][0-9]*)?)(,(\*(/0*[1-9][0-9]*)?|0*(1?[0-9]|2[0-3])(-0*(1?[0-9]|2[0-3]))?(/0*[1-9][0-9]*)?))*\s+([*?](/0*[1-9][0-9]*)?|0*([1-9]|[12][0-9]|3[01])(-0*([1-9]|[12][0-9]|3[01]))?(/0*[1-9][0-9]*)?w?|lw?)(,([*?](/0*[1-9][0-9]*)?|0*([1-9]|[12][0-9]|3[01])(-0*([1-9]|[12][0-9]|3[01]))?(/0*[1-9][0-9]*)?w?|lw?))*\s+(\*(/0*[1-9][0-9]*)?|(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?(/0*[1-9][0-9]*)?)(,(\*(/0*[1-9][0-9]*)?|(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?(/0*[1-9][0-9]*)?))*\s+\+?([*?](/0*[1-9][0-9]*)?|(0*[0-7]|sun|mon|tue|wed|thu|fri|sat)(-(0*[0-7]|sun|mon|tue|wed|thu|fri|sat))?(/0*[1-9][0-9]*)?(#[1-5]|#?l)?)(,([*?](/0*[1-9][0-9]*)?|(0*[0-7]|sun|mon|tue|wed|thu|fri|sat)(-(0*[0-7]|sun|mon|tue|wed|thu|fri|sat))?(/0*[1-9][0-9]*)?(#[1-5]|#?l)?))*(\s+(\*|[0-9]{4})[-*/,0-9]*)?)\s*$')
                          - message: a range runs backwards; write `22-6` as `22-23,0-6`
                            rule: >-
                              self.findAll('[0-9]{1,4}-[0-9]{1,4}').all(range, int(range.split('-')[0]) <=
                              int(range.split('-')[1]))
                          - message: a range runs backwards; write `fri-mon` as `fri-sun,mon`
                            rule: "!self.matches('(?i)feb-(jan)|mar-(jan|feb)|apr-(jan|feb|mar)|may-(jan|feb|mar|apr)|jun-(jan|feb|mar|apr|may)|jul-(jan|feb|mar|apr|may|jun)|aug-(jan|feb|mar|apr|may|jun|jul)|sep-(jan|feb|mar|apr|may|jun|jul|aug)|oct-(jan|feb|mar|apr|may|jun|jul|aug|sep)|nov-(jan|feb|mar|apr|may|jun|jul|aug|sep|oct)|dec-(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov)|tue-(mon)|wed-(mon|tue)|thu-(mon|tue|wed)|fri-(mon|tue|wed|thu)|sat-(mon|tue|wed|thu|fri)')"
                      type: object
                      x-kubernetes-validations:
                      - message: give both schedule and duration, or neither
                        rule: has(self.schedule) == has(self.duration)
                    maxItems: 50
                    nullable: true
                    type: array
                  consolidateAfter:
                    description: >-
                      How long a node's pods must be unchanged before it is consolidated, or `Never`.
                      The default is `0s`.
                    nullable: true
                    pattern: ^(Never|0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                    type: string
                  consolidationPolicy:
                    description: "`WhenEmpty`, `WhenEmptyOrUnderutilized`, which is the default, or `Balanced`."
                    enum:
                    - WhenEmpty
                    - WhenEmptyOrUnderutilized
                    - Balanced
                    nullable: true
                    type: string
                type: object
              limits:
                additionalProperties:
                  allOf:
                  - pattern: ^[^eE]*([eE].{0,9})?$
                  minimum: 0
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
                description: >-
                  The most that its nodes' capacities may add up to. `nodes` counts the nodes
                  themselves.
                maxProperties: 1024
                type: object
                x-kubernetes-validations:
                - message: >-
                    unknown resource; expected cpu, memory, pods, ephemeral-storage, nodes,
                    hugepages-SIZE or a name such as nvidia.com/gpu
                  rule: >-
                    self.all(name,
                    name.matches('/|^(cpu|memory|pods|ephemeral-storage|nodes)$|^(hugepages|attachable-volumes)-'))
              maxSpareNodes:
                description: >-
                  How many nodes with no pod a policy may keep in it as headroom. The default is
                  none.
                format: uint32
                maximum: 5000.0
                minimum: 0.0
                nullable: true
                type: integer
              minNodes:
                description: The fewest nodes that it has, whatever the demand.
                format: uint32
                maximum: 5000.0
                minimum: 0.0
                nullable: true
                type: integer
              replicas:
                description: Makes it a pool of exactly this many nodes, whatever the demand.
                format: uint32
                maximum: 5000.0
                minimum: 0.0
                nullable: true
                type: integer
              template:
                default:
                  metadata: {}
                  spec: {}
                description: What its nodes look like.
                properties:
                  metadata:
                    default: {}
                    description: Their labels and annotations.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Their annotations.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Their labels.
                        type: object
                    type: object
                  spec:
                    default: {}
                    description: Their requirements, taints and lifetime.
                    properties:
                      expireAfter:
                        description: The age at which a node is replaced, or `Never`, which is the default.
                        nullable: true
                        pattern: ^(Never|0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                        type: string
                      nodeClassRef:
                        description: The provider's settings for them, such as an EC2NodeClass.
                        nullable: true
                        properties:
                          group:
                            default: ""
                            description: Its API group.
                            type: string
                          kind:
                            default: ""
                            description: Its kind.
                            type: string
                          name:
                            description: Its name.
                            type: string
                        required:
                        - name
                        type: object
                      requirements:
                        description: What their labels must meet.
                        items:
                          description: A test on one node label.
                          properties:
                            key:
                              description: The label.
                              type: string
                            minValues:
                              description: >-
                                How many values of the label a launch and its alternatives must have between
                                them.
                              format: uint32
                              maximum: 50.0
                              minimum: 1.0
                              nullable: true
                              type: integer
                            operator:
                              description: How to test it.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              - Gte
                              - Lte
                              type: string
                            values:
                              description: The values to compare with.
                              items:
                                maxLength: 253
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: the key must name a label that nodes share
                            rule: self.key != '' && self.key != 'kubernetes.io/hostname'
                          - message: In needs at least one value
                            rule: self.operator != 'In' || has(self.values) && self.values.size() > 0
                          - message: a comparison needs exactly one whole number
                            rule: "!(self.operator in ['Gt', 'Lt', 'Gte', 'Lte']) || has(self.values) && self.values.size() == 1 && self.values[0].matches('^[+-]?[0-9]{1,18}$')"
                          - message: minValues is more than the number of values
                            rule: >-
                              self.operator != 'In' || !has(self.minValues) || has(self.values) &&
                              self.values.size() >= self.minValues
                        maxItems: 1024
                        type: array
                      startupTaints:
                        description: >-
                          Taints that they start with and that something else removes. Pods need not
                          tolerate them.
                        items:
                          description: A taint on a pool's nodes.
                          properties:
                            effect:
                              description: What it does to pods that do not tolerate it.
                              enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                            key:
                              description: The key.
                              minLength: 1
                              type: string
                            value:
                              description: The value.
                              type: string
                          required:
                          - effect
                          - key
                          type: object
                        type: array
                      taints:
                        description: Their lasting taints.
                        items:
                          description: A taint on a pool's nodes.
                          properties:
                            effect:
                              description: What it does to pods that do not tolerate it.
                              enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                            key:
                              description: The key.
                              minLength: 1
                              type: string
                            value:
                              description: The value.
                              type: string
                          required:
                          - effect
                          - key
                          type: object
                        type: array
                      terminationGracePeriod:
                        description: >-
                          The longest that pods may hold up the replacement of a drifted, expired or
                          unhealthy node. Then they are deleted.
                        nullable: true
                        pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                        type: string
                    type: object
                type: object
              weight:
                description: Pools of higher weight are used first.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                nullable: true
                type: integer
            type: object
            x-kubernetes-validations:
            - message: a pool with replicas has that many nodes; leave minNodes and maxSpareNodes out
              rule: "!has(self.replicas) || !has(self.minNodes) && !has(self.maxSpareNodes)"
          status:
            description: Whether the Pool can launch, and what it runs.
            nullable: true
            properties:
              conditions:
                default: []
                description: "`Ready` is false, with the cause, while the spec cannot be read or no instance type matches it."
                items:
                  description: A condition, as everywhere in Kubernetes.
                  properties:
                    lastTransitionTime:
                      description: When its status last changed.
                      format: date-time
                      type: string
                    message:
                      description: A sentence for why.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it is about.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: A word for why.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: "`Ready`."
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              hourlyCost:
                default: 0.0
                description: The sum of their known prices, less what commitments cover.
                format: double
                type: number
              nodes:
                default: 0
                description: Its nodes, and launches in flight.
                format: uint
                minimum: 0.0
                type: integer
              resources:
                additionalProperties:
                  type: string
                default: {}
                description: Their capacity in `cpu`, `memory`, and whatever else it has a limit on.
                type: object
            type: object
        required:
        - spec
        title: Pool
        type: object
        x-kubernetes-validations:
        - message: "the name becomes a label: at most 63 characters"
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}
