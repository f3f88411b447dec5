# A rule in Rust and two in CEL, of which one changes prices by zone.
- {name: spot-first, source: ../../../target/components/spot-first-rule.wasm}
- name: hourly-feed
  data: {file: ../../../examples/rules/zone-factors.json}
  price: "offer.price * (offer.zone in data ? double(data[offer.zone]) : 1.0)"
- name: no-giant-nodes
  admit: offer.cpu <= math.greatest(fleet.requestedCpu / 10.0, 4.0, pod.cpu * 2.0) || pod.gpus > 0
