apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bayplan.labels" . | nindent 4 }}
spec:
  replicas: {{ ternary 1 .Values.replicas .Values.dryRun }}
  selector:
    matchLabels: {{- include "bayplan.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "bayplan.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      {{- $tolerations := .Values.tolerations | default list }}
      {{- $affinity := deepCopy (.Values.affinity | default dict) }}
      {{- $offOurNodes := dict "matchExpressions" (list (dict "key" "bayplan.dev/pool" "operator" "DoesNotExist")) }}
      {{- $required := dig "nodeAffinity" "requiredDuringSchedulingIgnoredDuringExecution" "nodeSelectorTerms" list $affinity }}
      {{- /* Under Cluster API every worker may be ours, and the rule would leave the controller no node. */}}
      {{- if and (eq .Values.provider "cluster-api") (eq (toJson $required) (toJson (list $offOurNodes))) }}
      {{- $preferred := dig "nodeAffinity" "preferredDuringSchedulingIgnoredDuringExecution" list $affinity }}
      {{- $preferred = append $preferred (dict "weight" 100 "preference" $offOurNodes) }}
      {{- $_ := set $affinity "nodeAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" $preferred) }}
      {{- $tolerations = append $tolerations (dict "key" "node-role.kubernetes.io/control-plane" "effect" "NoSchedule") }}
      {{- end }}
      tolerations: {{ toJson $tolerations }}
      affinity: {{ toJson $affinity }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "bayplan.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bayplan
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            {{- with include "bayplan.provider" . }}
            - --provider={{ . }}
            {{- end }}
            - --state-namespace={{ .Release.Namespace }}
            - --listen=0.0.0.0:8080
            - --log-format=json
            - --policy={{ ternary .Values.policy.source "/etc/bayplan/policy/policy.wasm" (empty .Values.policy.configMap) }}
            - --policy-memory={{ .Values.policy.memory }}
            - --settings=/etc/bayplan/settings/settings.json
            - --rules=/etc/bayplan/settings/rules.json
            {{- if .Values.policy.publicKey }}
            - --policy-key=/etc/bayplan/settings/cosign.pub
            {{- end }}
            - --max-nodes={{ int64 .Values.breakers.maxNodes }}
            - --max-launches-per-minute={{ int64 .Values.breakers.maxLaunchesPerMinute }}
            {{- if not (kindIs "invalid" .Values.breakers.maxHourlyCost) }}
            - --max-hourly-cost={{ .Values.breakers.maxHourlyCost }}
            {{- end }}
            {{- if not (kindIs "invalid" .Values.breakers.unpricedCost) }}
            - --unpriced-cost={{ .Values.breakers.unpricedCost }}
            {{- end }}
            {{- with .Values.policy.fallback }}
            - --fallback={{ . }}
            {{- end }}
            {{- if .Values.dryRun }}
            - --dry-run
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: XDG_CACHE_HOME, value: /var/cache}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /var/cache}
            - {name: settings, mountPath: /etc/bayplan/settings, readOnly: true}
            {{- if .Values.policy.configMap }}
            - {name: policy, mountPath: /etc/bayplan/policy, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        # Compiled policies.
        - {name: cache, emptyDir: {}}
        - {name: settings, configMap: {name: {{ .Release.Name }}-settings}}
        {{- with .Values.policy.configMap }}
        - {name: policy, configMap: {name: {{ quote . }}}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
