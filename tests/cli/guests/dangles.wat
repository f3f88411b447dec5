;; Answers with a list of moves that lies outside its memory.
(func (export "bayplan:policy/planner@1.0.0#plan") (param i32) (result i32)
  (i32.store offset=8 (call $no-decisions) (i32.const 0x7ffffff0))
  (i32.store offset=12 (call $no-decisions) (i32.const 1))
  (call $no-decisions))
