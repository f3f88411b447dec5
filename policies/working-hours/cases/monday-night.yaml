apiVersion: v1
kind: Node
metadata:
  name: idle
  labels: {bayplan.dev/pool: default}
status:
  allocatable: {cpu: 2, memory: 8Gi, pods: 10}
  conditions: [{type: Ready, status: "True"}]
