;; Answers with {mebibytes} notes that all point at the same mebibyte of text, which costs it next to nothing.
(func (export "bayplan:policy/planner@1.0.0#plan") (param i32) (result i32)
  (local $text i32) (local $at i32) (local $end i32)
  (local.set $text (call $alloc (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 0x100000)))
  (local.set $end (i32.mul (i32.const {mebibytes}) (i32.const 16)))
  (loop $again
    (i32.store offset=8 (local.get $at) (local.get $text))
    (i32.store offset=12 (local.get $at) (i32.const 0x100000))
    (local.set $at (i32.add (local.get $at) (i32.const 16)))
    (br_if $again (i32.lt_u (local.get $at) (local.get $end))))
  ;; The length of `unplaced`.
  (i32.store offset=20 (call $no-decisions) (i32.const {mebibytes}))
  (call $no-decisions))
