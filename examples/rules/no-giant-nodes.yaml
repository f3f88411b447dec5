# No new node is above a tenth of what all pods request, unless it is small anyway or the pod needs most of it.
- name: no-giant-nodes
  admit: offer.cpu <= math.greatest(fleet.requestedCpu / 10.0, 4.0, pod.cpu * 2.0) || pod.gpus > 0
  reason: it is more than a tenth of the cluster
