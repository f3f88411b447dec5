{{- define "bayplan.selector" -}}
app.kubernetes.io/name: bayplan
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "bayplan.labels" -}}
{{ include "bayplan.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "bayplan.provider" -}}
{{- $optional := and .Values.dryRun (empty .Values.provider) }}
{{- if not (or $optional (has .Values.provider (list "simulated" "karpenter" "cluster-api" "gke"))) }}
{{- fail "set provider to simulated, karpenter, cluster-api or gke" }}
{{- end }}
{{- .Values.provider | default "" }}
{{- end }}
