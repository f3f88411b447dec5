# Never moves a pod that is under half an hour old, nor one of a Job that is four fifths done.
- name: young-pods
  allowRemoval: node.pods.all(pod, pod.age >= 30 * 60)
  reason: it runs a pod that is under half an hour old
- name: nearly-done
  allowRemoval: node.pods.all(pod, pod.owner.progress < 0.8)
  reason: it runs a Job that is nearly done
