;; Never returns.
(func (export "bayplan:policy/planner@1.0.0#plan") (param i32) (result i32)
  (loop $again (br $again))
  (unreachable))
