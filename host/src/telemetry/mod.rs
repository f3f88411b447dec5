//! What a running controller shows of itself: its log, metrics, health and cache.

pub(crate) mod dump;
pub(crate) mod health;
pub(crate) mod http;
pub(crate) mod logging;
pub(crate) mod metrics;
