# The admission webhook: `wasmtime serve` on the pod's loopback, behind nginx for TLS. docs/embedding.md has the steps.
# It needs cert-manager, and an image with `wasmtime` on its PATH and the output of `bayplan policy wrap` in /.
apiVersion: v1
kind: ConfigMap
metadata: {name: bayplan-webhook, namespace: bayplan}
data:
  # Your Pools and the like: kubectl get pools,instancetypes -o json
  objects: "[]"
  settings: "{}"
  nginx.conf: |
    pid /tmp/nginx.pid;
    events {}
    http {
      client_max_body_size 8m;
      client_body_temp_path /tmp/body;
      proxy_temp_path /tmp/proxy;
      fastcgi_temp_path /tmp/fastcgi;
      uwsgi_temp_path /tmp/uwsgi;
      scgi_temp_path /tmp/scgi;
      access_log off;
      server {
        listen 8443 ssl;
        ssl_certificate /tls/tls.crt;
        ssl_certificate_key /tls/tls.key;
        # Anyone in the cluster could keep the webhook busy with plans, so /plan is not passed on.
        location ~ ^/(review|healthz|readyz)$ { proxy_pass http://127.0.0.1:8080; }
        location / { return 404; }
      }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: bayplan-webhook, namespace: bayplan}
spec:
  replicas: 2
  selector: {matchLabels: {app: bayplan-webhook}}
  template:
    metadata: {labels: {app: bayplan-webhook}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
      - name: webhook
        image: bayplan-webhook
        command: [wasmtime, serve, -Scli, -Ccache=n, -Wtimeout=5s, --addr=127.0.0.1:8080]
        args: [--env=BAYPLAN_OBJECTS, --env=BAYPLAN_SETTINGS, /webhook.wasm]
        env:
        - {name: BAYPLAN_OBJECTS, valueFrom: {configMapKeyRef: {name: bayplan-webhook, key: objects}}}
        - {name: BAYPLAN_SETTINGS, valueFrom: {configMapKeyRef: {name: bayplan-webhook, key: settings}}}
        startupProbe: {httpGet: {path: /healthz, port: 8443, scheme: HTTPS}, periodSeconds: 5, failureThreshold: 60}
        livenessProbe: {httpGet: {path: /healthz, port: 8443, scheme: HTTPS}, timeoutSeconds: 5}
        readinessProbe: {httpGet: {path: /readyz, port: 8443, scheme: HTTPS}, timeoutSeconds: 5}
        resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
        securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
      - name: tls
        image: nginx:stable
        command: [nginx, -c, /config/nginx.conf, -e, stderr, -g, daemon off;]
        ports: [{name: https, containerPort: 8443}]
        resources: {requests: {cpu: 10m, memory: 16Mi}, limits: {memory: 128Mi}}
        securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
        volumeMounts: [{name: config, mountPath: /config}, {name: tls, mountPath: /tls}, {name: tmp, mountPath: /tmp}]
      volumes:
      - {name: config, configMap: {name: bayplan-webhook}}
      - {name: tls, secret: {secretName: bayplan-webhook}}
      - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: bayplan-webhook, namespace: bayplan}
spec:
  selector: {app: bayplan-webhook}
  ports: [{port: 443, targetPort: https}]
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: bayplan-webhook, namespace: bayplan}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: bayplan-webhook, namespace: bayplan}
spec:
  secretName: bayplan-webhook
  dnsNames: [bayplan-webhook.bayplan.svc]
  # nginx reads it only as it starts.
  duration: 87600h
  issuerRef: {name: bayplan-webhook}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: bayplan-webhook
  annotations: {cert-manager.io/inject-ca-from: bayplan/bayplan-webhook}
webhooks:
- name: pods.bayplan.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  # It never denies, so its being down must not either.
  failurePolicy: Ignore
  timeoutSeconds: 5
  clientConfig: {service: {name: bayplan-webhook, namespace: bayplan, path: /review}}
  namespaceSelector:
    matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [bayplan, kube-system]}]
  rules:
  - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets]}
  - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs]}
