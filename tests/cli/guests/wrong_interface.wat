;; A sound component for some other purpose.
(component
  (core module $module (func (export "greet")))
  (core instance $instance (instantiate $module))
  (func (export "greet") (canon lift (core func $instance "greet"))))
