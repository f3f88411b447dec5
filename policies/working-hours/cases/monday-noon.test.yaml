now: 2026-01-05T12:00:00Z
expect:
  removals: 0
