apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bayplan.labels" . | nindent 4 }}
spec:
  selector: {{- include "bayplan.selector" . | nindent 4 }}
  # A controller that holds for want of a policy is not Ready, and that is when its metrics matter.
  publishNotReadyAddresses: true
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
