expect:
  launches: [{capacityType: spot}]
