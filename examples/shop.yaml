# A small web shop, as it would be before its first `kubectl apply`.
#
#   bayplan plan -f examples/shop.yaml
apiVersion: apps/v1
kind: Deployment
metadata: {name: storefront, namespace: shop}
spec:
  replicas: 6
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        labelSelector:
          matchLabels: {app: storefront}
      containers:
      - name: storefront
        image: registry.example/shop/storefront:1.4
        resources:
          requests: {cpu: 500m, memory: 512Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec:
  replicas: 3
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {app: checkout}
      containers:
      - name: checkout
        image: registry.example/shop/checkout:2.0
        resources:
          requests: {cpu: 600m, memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: thumbnails, namespace: shop}
spec:
  replicas: 4
  selector:
    matchLabels: {app: thumbnails}
  template:
    metadata:
      labels: {app: thumbnails}
    spec:
      containers:
      - name: thumbnails
        image: registry.example/shop/thumbnails:1.1
        resources:
          requests: {cpu: "1", memory: 768Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: search, namespace: shop}
spec:
  replicas: 2
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      containers:
      - name: search
        image: registry.example/shop/search:3.2
        resources:
          requests: {cpu: "1", memory: 5Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: orders-db, namespace: shop}
spec:
  serviceName: orders-db
  selector:
    matchLabels: {app: orders-db}
  template:
    metadata:
      labels: {app: orders-db}
    spec:
      containers:
      - name: postgres
        image: postgres:17
        resources:
          requests: {cpu: "2", memory: 12Gi}
---
# Every node pays for this one, so fewer and larger nodes gain a little.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs, namespace: monitoring}
spec:
  selector:
    matchLabels: {app: logs}
  template:
    metadata:
      labels: {app: logs}
    spec:
      tolerations:
      - operator: Exists
      containers:
      - name: logs
        image: registry.example/monitoring/logs:5.0
        resources:
          requests: {cpu: 100m, memory: 200Mi}
