apiVersion: bayplan.dev/v1alpha1
kind: InstanceType
metadata: {name: c2, labels: {family: c}}
spec:
  capacity: {cpu: 2, memory: 8Gi, pods: 10}
  offerings:
  - {zone: a, capacityType: on-demand, price: 0.08}
---
apiVersion: bayplan.dev/v1alpha1
kind: InstanceType
metadata: {name: m2, labels: {family: m}}
spec:
  capacity: {cpu: 2, memory: 8Gi, pods: 10}
  offerings:
  - {zone: a, capacityType: on-demand, price: 0.1}
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
  - {name: main, image: web, resources: {requests: {cpu: 1500m}}}
