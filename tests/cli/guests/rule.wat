;; A rule that needs nothing, and does a deed once the question has enough nodes. Zeroed memory reads as an empty `ok`.
(func (export "bayplan:rule/hooks@1.0.0#describe") (result i32) (i32.const 0x10))
(data (i32.const 0) "{}")
(data (i32.const 0x24) "\02")
(func (export "bayplan:rule/hooks@1.0.0#validate") (param i32 i32) (result i32) (i32.const 0x8000))

(func (export "bayplan:rule/hooks@1.0.0#judge") (param $question i32) (result i32)
  (if (i32.ge_u (i32.load offset=52 (local.get $question)) (i32.const {nodes})) (then {deed}))
  (i32.const 0x8000))

;; Makes the list at this offset of the ruling hold one entry: an index, and then eight bytes.
(func $answer (param $list i32) (param $index i32) (param $value f64)
  (i32.store offset=0x8004 (local.get $list) (i32.const 0x100))
  (i32.store offset=0x8008 (local.get $list) (i32.const 1))
  (i32.store (i32.const 0x100) (local.get $index))
  (f64.store (i32.const 0x108) (local.get $value)))
