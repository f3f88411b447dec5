apiVersion: bayplan.dev/v1alpha1
kind: InstanceType
metadata: {name: g1}
spec:
  capacity: {cpu: 2, memory: 8Gi, pods: 10, nvidia.com/gpu: 1}
  offerings:
  - {zone: a, capacityType: on-demand, price: 1}
---
apiVersion: v1
kind: Pod
metadata: {name: listen, labels: {team: speech}}
spec:
  containers:
  - {name: main, image: listen, resources: {limits: {nvidia.com/gpu: 1}}}
---
apiVersion: v1
kind: Pod
metadata: {name: see, labels: {team: vision}}
spec:
  containers:
  - {name: main, image: see, resources: {limits: {nvidia.com/gpu: 1}}}
