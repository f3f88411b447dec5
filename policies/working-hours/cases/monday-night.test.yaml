now: 2026-01-05T20:00:00Z
expect:
  removals: [{node: idle}]
