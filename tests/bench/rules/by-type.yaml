# A rule in Rust and two in CEL, of which one changes prices by type.
- {name: spot-first, source: ../../../target/components/spot-first-rule.wasm}
- name: discount
  price: "offer.price * (offer.instanceType.startsWith('m') ? 0.9 : 1.0)"
- name: no-giant-nodes
  admit: offer.cpu <= math.greatest(fleet.requestedCpu / 10.0, 4.0, pod.cpu * 2.0) || pod.gpus > 0
