;; Has the planner's names, and other types.
(component
  (core module $module (func (export "plan") (result i32) (i32.const 0)))
  (core instance $instance (instantiate $module))
  (func $plan (result u32) (canon lift (core func $instance "plan")))
  (instance $planner (export "plan" (func $plan)))
  (export "bayplan:policy/planner@1.0.0" (instance $planner)))
