expect:
  launches: [{capacityType: on-demand}]
