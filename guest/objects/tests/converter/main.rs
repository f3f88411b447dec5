//! The converter, from manifests to snapshots.

mod classes;
mod devices;
mod expansion;
mod fuzz;
mod groups;
mod learning;
mod nodes;
mod parsing;
mod pools;
mod requests;
mod roles;
mod rules;
mod slices;
mod support;
mod volumes;
