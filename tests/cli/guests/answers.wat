;; Gives one fixed answer, which the builder lays out from address 0.
(data (i32.const 0) "{answer}")

(func (export "bayplan:policy/planner@1.0.0#plan") (param i32) (result i32)
  (i32.const 0))
