;; Uses up the stack.
(func $plan (export "bayplan:policy/planner@1.0.0#plan") (param i32) (result i32)
  (i32.add (call $plan (local.get 0)) (i32.const 1)))
