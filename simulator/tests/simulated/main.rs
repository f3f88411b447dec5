//! The controller and the built-in policy, left running in the simulator.

mod build;
mod capacity;
mod classes;
mod crashes;
mod devices;
mod drains;
mod gangs;
mod handovers;
mod landing;
mod loops;
mod model;
mod native;
mod outages;
mod random;
mod random_capacity;
mod repairs;
mod room;
mod search;
mod tenants;
