apiVersion: bayplan.dev/v1alpha1
kind: InstanceType
metadata: {name: c2}
spec:
  capacity: {cpu: 2, memory: 8Gi, pods: 10}
  offerings:
  - {zone: a, capacityType: on-demand, price: 0.1}
  - {zone: a, capacityType: spot, price: 0.11}
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
  - {name: main, image: web, resources: {requests: {cpu: 1500m}}}
