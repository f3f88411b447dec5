//! The loop: watch, batch, plan, guard, execute.
