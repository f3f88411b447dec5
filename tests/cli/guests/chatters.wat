;; Logs {lines} warnings, each with a newline and an escape code in it.
(data (i32.const 0) "chatter\n\1b[2Jforged")

(func (export "bayplan:policy/planner@1.0.0#plan") (param i32) (result i32)
  (local $said i32)
  (loop $again
    (call $log (i32.const 2) (i32.const 0) (i32.const 18))
    (local.set $said (i32.add (local.get $said) (i32.const 1)))
    (br_if $again (i32.lt_u (local.get $said) (i32.const {lines}))))
  (call $no-decisions))
