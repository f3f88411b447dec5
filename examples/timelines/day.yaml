# A day at the shop: a morning rise, a release, a lunchtime peak, and a batch of thumbnails every six hours.
#
#   bayplan simulate -f examples/{shop,machines,timelines/day}.yaml --for 24h
apiVersion: bayplan.dev/v1alpha1
kind: Timeline
metadata: {name: day}
spec:
  steps:
  - {at: 2h, every: 6h, scale: {workload: shop/thumbnails, replicas: 12}}
  - {at: 3h, every: 6h, scale: {workload: shop/thumbnails, replicas: 4}}
  - {at: 7h, scale: {workload: shop/storefront, replicas: 18}}
  - {at: 10h, restart: {workload: shop/storefront}}
  - {at: 12h, scale: {workload: shop/storefront, replicas: 36}}
  - {at: 12h, scale: {workload: shop/checkout, replicas: 6}}
  - {at: 17h, scale: {workload: shop/storefront, replicas: 15}}
  - {at: 17h, scale: {workload: shop/checkout, replicas: 3}}
  - {at: 22h, scale: {workload: shop/storefront, replicas: 6}}
