# Flex-start hosts cannot be asked for, and on-demand ones under that label would be a lie.
# expect: {"launches": [], "unplaced": 1, "reason": "selects cloud.google.com/gke-queued"}
apiVersion: bayplan.dev/v1alpha1
kind: Pool
metadata: {name: default}
spec:
  template:
    spec:
      requirements:
      - key: topology.kubernetes.io/zone
        operator: In
        values: [a]
---
apiVersion: v1
kind: Pod
metadata:
  name: train-slice-0-0
  namespace: default
  labels: {jobset.sigs.k8s.io/jobset-name: train, jobset.sigs.k8s.io/job-key: 5d41402abc4b2a76b9719d911017c592aa11bb22,
    batch.kubernetes.io/job-completion-index: '0'}
  annotations: {jobset.sigs.k8s.io/jobset-name: train, jobset.sigs.k8s.io/job-key: 5d41402abc4b2a76b9719d911017c592aa11bb22,
    batch.kubernetes.io/job-completion-index: '0'}
spec:
  nodeSelector: {cloud.google.com/gke-tpu-accelerator: tpu-v6e-slice, cloud.google.com/gke-tpu-topology: 4x4,
    cloud.google.com/gke-queued: 'true'}
  containers:
  - name: main
    image: pause
    resources:
      limits: {google.com/tpu: '4'}
