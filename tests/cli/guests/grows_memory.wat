;; Takes {pages} more pages of 64 KiB, one at a time.
(func (export "bayplan:policy/planner@1.0.0#plan") (param i32) (result i32)
  (local $taken i32)
  (loop $again
    (drop (memory.grow (i32.const 1)))
    (local.set $taken (i32.add (local.get $taken) (i32.const 1)))
    (br_if $again (i32.lt_u (local.get $taken) (i32.const {pages}))))
  (call $no-decisions))
