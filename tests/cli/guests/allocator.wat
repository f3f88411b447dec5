;; Appended to every guest here. The first two pages are the guest's own; arguments go after them.
(memory (export "memory") 3)
(global $next (mut i32) (i32.const 0x20000))

(func $alloc (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
  (local $at i32) (local $missing i32)
  (local.set $at (global.get $next))
  (global.set $next (i32.and (i32.add (i32.add (local.get $at) (local.get $size)) (i32.const 7)) (i32.const -8)))
  (local.set $missing (i32.sub (i32.add (i32.shr_u (global.get $next) (i32.const 16)) (i32.const 1)) (memory.size)))
  (if (i32.gt_s (local.get $missing) (i32.const 0)) (then (drop (memory.grow (local.get $missing)))))
  (local.get $at))

;; Zeroed memory reads as `ok` with no decisions.
(func $no-decisions (result i32) (i32.const 0x8000))
