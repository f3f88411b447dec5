# A zone dies during the lunchtime peak. Compare the day with and without it:
#
#   bayplan simulate -f examples/{shop,machines,timelines/day}.yaml --for 24h --versus examples/timelines/outage.yaml
apiVersion: bayplan.dev/v1alpha1
kind: Timeline
metadata: {name: outage}
spec:
  steps:
  - {at: 13h, zoneOutage: {zone: us-east-1a, for: 45m}}
