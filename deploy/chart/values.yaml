# simulated, karpenter, cluster-api or gke. It also selects the permissions that are granted. A dry run needs none.
provider: ""

# Plan and report, but change nothing. Grants read access only, and runs one replica.
dryRun: false

# No image is published: build deploy/Dockerfile and push it where your nodes can pull it.
image:
  repository: bayplan
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# The policy that serves while no Policy object is active.
policy:
  # "builtin", or an OCI reference. Ignored when configMap is set.
  source: builtin
  # A ConfigMap with the component under the key policy.wasm. Editing it swaps the policy.
  configMap: ""
  settings: {}
  # As in the file of --rules, such as [{name: no-metal, admit: "!offer.instanceType.endsWith('metal')"}].
  rules: []
  # A public key in PEM. With one, whatever comes from a registry must have been signed for it with cosign.
  publicKey: ""
  # The most that one call may use. The active policy, a trial and a shadow can all run at once, so
  # keep resources.limits.memory above three times this.
  memory: 512Mi
  # Set to "builtin" to use the built-in policy, instead of holding, when no good policy is left.
  fallback: ""
  # Secrets in the release's namespace that Policy objects may name as spec.pullSecret.
  pullSecrets: []

breakers:
  maxNodes: 1000
  maxLaunchesPerMinute: 300
  # null means no cap.
  maxHourlyCost: null
  # What a node of unknown price counts as under maxHourlyCost. With null, none is launched.
  unpricedCost: null

# Lets one replica at a time be evicted.
podDisruptionBudget:
  enabled: true

# Each needs the Prometheus operator, or Grafana's sidecar, and `labels` by which that finds it.
serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  labels: {}
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# More flags for `bayplan run`, such as the provider's own.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

serviceAccount:
  annotations: {}

resources:
  requests:
    cpu: 250m
    memory: 256Mi
  limits:
    memory: 2Gi

priorityClassName: system-cluster-critical
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations:
  - key: CriticalAddonsOnly
    operator: Exists
# The controller stays off the nodes that it may remove. With cluster-api, where all workers may be such nodes, this rule
# becomes a preference, and the controller may also run on the control plane.
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - key: bayplan.dev/pool
              operator: DoesNotExist
