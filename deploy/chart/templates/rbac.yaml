{{- $provider := include "bayplan.provider" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bayplan.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "bayplan.labels" . | nindent 4 }}
rules:
  # What a snapshot is made of.
  - {apiGroups: [""], resources: [pods, nodes, namespaces, persistentvolumes, persistentvolumeclaims], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  # Only watched once a rule reads pods' owners.
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes], verbs: [list, watch]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [workloads, podgroups], verbs: [list, watch]}
  - {apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io], resources: [podgroups], verbs: [list, watch]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [podtemplates], verbs: [list, watch]}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers, provisioningrequests], verbs: [list, watch]}
  - {apiGroups: [bayplan.dev], resources: [pools, instancetypes, commitments, launches, policies], verbs: [get, list, watch]}
{{- if eq $provider "karpenter" }}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims, nodepools, nodeoverlays], verbs: [get, list, watch]}
  - {apiGroups: [karpenter.k8s.aws], resources: [ec2nodeclasses], verbs: [list, watch]}
{{- else if eq $provider "cluster-api" }}
  - {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments, machines], verbs: [get, list, watch]}
  - {apiGroups: [infrastructure.cluster.x-k8s.io], resources: ["*"], verbs: [get]}
{{- end }}
{{- if .Values.dryRun }}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims, nodepools, nodeoverlays], verbs: [list, watch]}
  - {apiGroups: [karpenter.k8s.aws], resources: [ec2nodeclasses], verbs: [list, watch]}
{{- else }}
  # Launching, nominating and draining.
  - {apiGroups: [bayplan.dev], resources: [launches], verbs: [create, patch, delete]}
  - {apiGroups: [bayplan.dev], resources: [launches/status, policies/status, pools/status], verbs: [patch]}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers/status, provisioningrequests/status], verbs: [patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  # Only for pods that hold up a drain beyond its deadline.
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
{{- if eq $provider "simulated" }}
  # Standing in for the cloud and the kubelet.
  - {apiGroups: [""], resources: [nodes], verbs: [create, delete]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [create, delete]}
{{- else if eq $provider "karpenter" }}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [create, delete]}
{{- else if eq $provider "cluster-api" }}
  - {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments, machinedeployments/scale, machines], verbs: [patch]}
{{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "bayplan.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Release.Name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
{{- if not .Values.dryRun }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bayplan.labels" . | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [bayplan], verbs: [get, update]}
  # Pauses, breakers and the bytes of the last good policies.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch, delete]}
  {{- with .Values.policy.pullSecrets }}
  - {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson . }}, verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bayplan.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
{{- end }}
{{- if eq $provider "simulated" }}
---
# Simulated machines and their Nodes' heartbeats.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}
  namespace: kube-node-lease
  labels: {{- include "bayplan.labels" . | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch{{ if not .Values.dryRun }}, get, create, patch, delete{{ end }}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}
  namespace: kube-node-lease
  labels: {{- include "bayplan.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
{{- end }}
