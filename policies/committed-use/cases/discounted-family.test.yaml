settings:
  discounts:
  - {labels: {family: m}, percent: 30}
expect:
  launches: [{instanceType: m2, price: 0.1}]
