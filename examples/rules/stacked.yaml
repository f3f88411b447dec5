# A rule in Rust and one in Python, together. `make components python-policy` builds both.
- name: spot-first
  source: ../../target/components/spot-first-rule.wasm
  settings: {preference: 1.5}
- name: working-hours
  source: ../../target/components/working-hours-rule.wasm
  timeZone: America/New_York
  settings: {from: 9, to: 17}
