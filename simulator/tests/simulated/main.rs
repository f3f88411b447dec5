//! The controller and the built-in policy, left running in the simulator.

mod build;
mod crashes;
mod drains;
mod handovers;
mod landing;
mod loops;
mod model;
mod native;
mod outages;
mod random;
mod repairs;
mod search;
mod tenants;
