settings:
  budgets: {vision: 1}
expect:
  launches: [{pods: [default/see]}]
  unplaced: [{pod: default/listen}]
