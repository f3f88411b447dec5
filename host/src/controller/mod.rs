//! The loop of `bayplan run`.

pub(crate) mod launch;
