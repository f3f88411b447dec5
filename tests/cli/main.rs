//! The `bayplan` command and its components, without a cluster.

mod authors;
mod catalog;
mod guests;
mod karmada;
mod plan;
mod planner;
mod policy_commands;
mod rules;
mod simulate;
#[path = "../support/mod.rs"]
mod support;
