//! The thread that makes deadlines pass.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, thread};

use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(10);

/// Advances an engine's epoch while any call runs, and sleeps otherwise.
pub(crate) struct Ticker(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    calls: usize,
    closed: bool,
}

/// Keeps the ticker going until it is dropped.
pub(crate) struct Ticking<'a>(&'a Shared);

impl Ticker {
    pub(crate) fn start(engine: Engine) -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let ticker = Self(shared.clone());
        thread::Builder::new().name("policy-deadline".into()).spawn(move || {
            while shared.wait_for_a_call() {
                thread::sleep(TICK);
                engine.increment_epoch();
            }
        })?;
        Ok(ticker)
    }

    /// The epochs that take at least `timeout`. Counting them spares a call whose whole process was suspended.
    pub(crate) fn ticks(timeout: Duration) -> u64 {
        let ticks = timeout.as_nanos().div_ceil(TICK.as_nanos());
        u64::from(u32::try_from(ticks).unwrap_or(u32::MAX)) + 1
    }

    pub(crate) fn run(&self) -> Ticking<'_> {
        self.0.lock().calls += 1;
        self.0.changed.notify_one();
        Ticking(&self.0)
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// False once the ticker has been dropped.
    fn wait_for_a_call(&self) -> bool {
        let state = self.changed.wait_while(self.lock(), |state| state.calls == 0 && !state.closed);
        !state.unwrap_or_else(PoisonError::into_inner).closed
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.lock().calls -= 1;
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.0.lock().closed = true;
        self.0.changed.notify_one();
    }
}
