//! What a policy may use.

use std::time::Duration;

/// The caps on a policy. All but the first apply to each call by itself.
///
/// ```
/// let mut limits = bayplan_sandbox::Limits::default();
/// limits.timeout = std::time::Duration::from_secs(2);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The size of the component. 64 MiB by default.
    pub component_bytes: usize,
    /// How long a call may run. 30 seconds by default.
    pub timeout: Duration,
    /// The size of all its memories together. 1 GiB by default.
    pub memory_bytes: usize,
    /// The memory that its answer may take in the host. 128 MiB by default.
    pub result_bytes: usize,
    /// How much of its log is passed on; the rest is dropped. 64 KiB by default.
    pub log_bytes: usize,
    /// The elements of all its tables together. One million by default.
    pub table_elements: usize,
    /// How many core instances it may have, and as many tables and memories. 256 by default.
    pub instances: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            component_bytes: 64 << 20,
            timeout: Duration::from_secs(30),
            memory_bytes: 1 << 30,
            result_bytes: 128 << 20,
            log_bytes: 64 << 10,
            table_elements: 1_000_000,
            instances: 256,
        }
    }
}
