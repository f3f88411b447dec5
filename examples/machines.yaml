# Five instance types, which take the place of the built-in catalog. A simulation plans often, and runs faster on few.
#
#   bayplan simulate -f examples/shop.yaml -f examples/machines.yaml --for 1h
apiVersion: bayplan.dev/v1alpha1
kind: InstanceType
metadata: {name: c6a.large}
spec:
  capacity: {cpu: 2, memory: 4Gi, pods: 29}
  overhead: {cpu: 100m, memory: 1Gi}
  offerings:
  - {zone: us-east-1a, capacityType: on-demand, price: 0.0765}
  - {zone: us-east-1b, capacityType: on-demand, price: 0.0765}
  - {zone: us-east-1c, capacityType: on-demand, price: 0.0765}
---
apiVersion: bayplan.dev/v1alpha1
kind: InstanceType
metadata: {name: c6a.xlarge}
spec:
  capacity: {cpu: 4, memory: 8Gi, pods: 29}
  overhead: {cpu: 100m, memory: 1Gi}
  offerings:
  - {zone: us-east-1a, capacityType: on-demand, price: 0.153}
  - {zone: us-east-1b, capacityType: on-demand, price: 0.153}
  - {zone: us-east-1c, capacityType: on-demand, price: 0.153}
---
apiVersion: bayplan.dev/v1alpha1
kind: InstanceType
metadata: {name: c6a.2xlarge}
spec:
  capacity: {cpu: 8, memory: 16Gi, pods: 29}
  overhead: {cpu: 100m, memory: 1Gi}
  offerings:
  - {zone: us-east-1a, capacityType: on-demand, price: 0.306}
  - {zone: us-east-1b, capacityType: on-demand, price: 0.306}
  - {zone: us-east-1c, capacityType: on-demand, price: 0.306}
---
apiVersion: bayplan.dev/v1alpha1
kind: InstanceType
metadata: {name: m6a.xlarge}
spec:
  capacity: {cpu: 4, memory: 16Gi, pods: 29}
  overhead: {cpu: 100m, memory: 1Gi}
  offerings:
  - {zone: us-east-1a, capacityType: on-demand, price: 0.1728}
  - {zone: us-east-1b, capacityType: on-demand, price: 0.1728}
  - {zone: us-east-1c, capacityType: on-demand, price: 0.1728}
---
apiVersion: bayplan.dev/v1alpha1
kind: InstanceType
metadata: {name: m6a.2xlarge}
spec:
  capacity: {cpu: 8, memory: 32Gi, pods: 29}
  overhead: {cpu: 100m, memory: 1Gi}
  offerings:
  - {zone: us-east-1a, capacityType: on-demand, price: 0.3456}
  - {zone: us-east-1b, capacityType: on-demand, price: 0.3456}
  - {zone: us-east-1c, capacityType: on-demand, price: 0.3456}
