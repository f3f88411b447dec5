;; Sets every pod aside, and leaves all else to the built-in policy.
(data (i32.const 0) "is frozen")

(func (export "bayplan:policy/predicates@1.0.0#classify")
  (param i64 i32 i32 i32 i32 i32 i32) (param $count i32) (result i32)
  (local $at i32)
  (local.set $at (call $alloc (i32.const 0) (i32.const 0) (i32.const 4) (i32.mul (local.get $count) (i32.const 20))))
  (i32.store (i32.const 20) (local.get $at))
  (i32.store (i32.const 24) (local.get $count))
  (block $done
    (loop $again
      (br_if $done (i32.eqz (local.get $count)))
      (i32.store8 (local.get $at) (i32.const 1))
      (i32.store offset=8 (local.get $at) (i32.const 9))
      (local.set $at (i32.add (local.get $at) (i32.const 20)))
      (local.set $count (i32.sub (local.get $count) (i32.const 1)))
      (br $again)))
  (i32.const 16))
