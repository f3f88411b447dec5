;; Takes {elements} table elements.
(table $table 0 funcref)

(func (export "bayplan:policy/planner@1.0.0#plan") (param i32) (result i32)
  (drop (table.grow $table (ref.null func) (i32.const {elements})))
  (call $no-decisions))
