apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bayplan.labels" . | nindent 4 }}
data:
  settings.json: {{ toJson .Values.policy.settings | quote }}
  rules.json: {{ toJson (.Values.policy.rules | default list) | quote }}
  {{- with .Values.policy.publicKey }}
  cosign.pub: {{ quote . }}
  {{- end }}
