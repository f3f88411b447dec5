//! The store that one call runs in, and what its failures mean.

use wasmtime::{Engine, ResourceLimiter, Store, Trap};

use super::log::{Log, one_line};
use super::ticker::Ticker;
use super::wasi::Wasi;
use super::{Error, Limits};

/// What the host keeps during one call.
pub(crate) struct State {
    pub(crate) wasi: Wasi,
    pub(crate) log: Log,
    call: &'static str,
    limits: Limits,
    memory_bytes: usize,
    table_elements: usize,
}

pub(crate) fn fresh(engine: &Engine, limits: &Limits, call: &'static str) -> Store<State> {
    let (wasi, log) = (Wasi::new(), Log::new(limits.log_bytes));
    let state = State { wasi, log, call, limits: limits.clone(), memory_bytes: 0, table_elements: 0 };
    let mut store = Store::new(engine, state);
    store.limiter(|state| state);
    store.set_epoch_deadline(Ticker::ticks(limits.timeout));
    store.set_hostcall_fuel(limits.result_bytes);
    store
}

impl State {
    /// Names the cause of a failure.
    pub(crate) fn diagnose(&self, error: &wasmtime::Error) -> Error {
        let Self { call, limits, .. } = self;
        if let Some(error) = error.downcast_ref::<Error>() {
            return error.clone();
        }
        let cause = match error.downcast_ref::<Trap>() {
            Some(Trap::Interrupt) => return Error::Timeout { call, limit: limits.timeout },
            Some(trap) => trap.to_string(),
            None => error.root_cause().to_string(),
        };
        // Wasmtime has no public type for these two. The tests of each limit pin the words.
        if cause.contains("fuel allocated for hostcalls") {
            Error::HugeResult { call, limit: limits.result_bytes }
        } else if cause.starts_with("resource limit exceeded") {
            Error::Instances { limit: limits.instances }
        } else {
            let message = self.log.last_error.clone().or_else(|| self.wasi.last_words());
            Error::Trap { call, cause: one_line(cause.trim_start_matches("wasm trap: ")), message }
        }
    }
}

/// Counts all memories and all tables together, where wasmtime's own limiter counts each alone.
/// Going over traps at once, so that the cause is known whatever the guest would have done next.
impl ResourceLimiter for State {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        let limit = self.limits.memory_bytes;
        grow(&mut self.memory_bytes, (current, desired, maximum), limit, Error::Memory { call: self.call, limit })
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        let limit = self.limits.table_elements;
        grow(&mut self.table_elements, (current, desired, maximum), limit, Error::Tables { call: self.call, limit })
    }

    fn instances(&self) -> usize {
        self.limits.instances
    }

    fn tables(&self) -> usize {
        self.limits.instances
    }

    fn memories(&self) -> usize {
        self.limits.instances
    }
}

fn grow(
    total: &mut usize,
    (current, desired, maximum): (usize, usize, Option<usize>),
    limit: usize,
    excess: Error,
) -> wasmtime::Result<bool> {
    let grown = total.saturating_add(desired.saturating_sub(current));
    if grown > limit {
        return Err(wasmtime::Error::new(excess));
    }
    let allowed = maximum.is_none_or(|maximum| desired <= maximum);
    if allowed {
        *total = grown;
    }
    Ok(allowed)
}
