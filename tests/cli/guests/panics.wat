;; Logs an error and traps, as a Rust panic does, once the snapshot has {pods} pods.
(data (i32.const 0) "panicked at src/lib.rs:7:5:\nthe budget is negative")

(func (export "bayplan:policy/planner@1.0.0#plan") (param $arguments i32) (result i32)
  (if (i32.ge_u (i32.load offset=44 (local.get $arguments)) (i32.const {pods}))
    (then
      (call $log (i32.const 3) (i32.const 0) (i32.const 50))
      (unreachable)))
  (call $no-decisions))
