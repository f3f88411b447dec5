# Keeps room for four pods on working days. The pool needs a maxSpareNodes.
- name: business-headroom
  timeZone: Europe/Berlin
  settings: {pool: general, from: 8, to: 18}
  headroom: >-
    pool.name == settings.pool && time.weekday <= 5 && time.hour >= settings.from && time.hour < settings.to
    ? {'pods': 4, 'cpu': 1, 'memoryGiB': 2} : {}
