//! The built-in hooks, called as a host calls them.

mod cluster_health;
mod predicates;
mod settings;
mod significance;
mod tolerations;

use bayplan_policy::contract::{Context, Taint};
use bayplan_policy::testing::NOW;

fn context(settings: &str) -> Context {
    Context { now: NOW, settings: settings.into(), offline: true, extensions: Vec::new() }
}

/// A taint that was added this many seconds ago.
fn taint(key: &str, effect: &str, age: Option<i64>) -> Taint {
    Taint { key: key.into(), value: String::new(), effect: effect.into(), added_at: age.map(|age| NOW - age * 1000) }
}
