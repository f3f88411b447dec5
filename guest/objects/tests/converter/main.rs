//! The converter, from manifests to snapshots.

mod expansion;
mod fuzz;
mod groups;
mod learning;
mod nodes;
mod parsing;
mod pools;
mod requests;
mod rules;
mod slices;
mod support;
mod volumes;
