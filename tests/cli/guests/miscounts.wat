;; Classifies no pod, however many it is given.
(func (export "bayplan:policy/predicates@1.0.0#classify") (param i64 i32 i32 i32 i32 i32 i32 i32) (result i32)
  (call $no-decisions))
