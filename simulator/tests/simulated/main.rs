//! The controller and the built-in policy, left running in the simulator.

mod build;
mod native;
mod random;
mod search;
