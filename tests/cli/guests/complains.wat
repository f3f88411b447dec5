;; Writes to stderr and traps, as Python does on an exception.
(import "wasi:cli/stderr@0.2.0" "get-stderr" (func $stderr (result i32)))
(import "wasi:io/streams@0.2.0" "[method]output-stream.blocking-write-and-flush" (func $write (param i32 i32 i32 i32)))
(data (i32.const 0) "KeyError: 'team'\n")

(func (export "bayplan:policy/planner@1.0.0#plan") (param i32) (result i32)
  (call $write (call $stderr) (i32.const 0) (i32.const 17) (i32.const 32))
  (unreachable))
