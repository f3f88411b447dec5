//! Loads policies and calls them, without trusting them.
//!
//! A policy is a WebAssembly component that exports some of the `bayplan:policy` interfaces. It gets
//! no files, network, environment, clock or randomness, and each call runs in a fresh instance
//! under [`Limits`].
//!
//! Loading and calling block. From async code, use `tokio::task::spawn_blocking`. The answers are
//! well-formed, but [`Policy::plan`]'s are as the policy gave them: `bayplan plan` and `bayplan run`
//! also put them through a guard.

mod abi;
mod component;
mod error;
mod limits;
mod log;
mod policy;
mod rule;
mod stack;
mod store;
mod ticker;
mod wasi;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use bayplan_contract::{keys, lookup};
pub use component::Interface;
#[doc(hidden)]
pub use component::as_component;
use component::{Compiled, Runtime};
pub use error::Error;
pub use limits::Limits;
pub use policy::Policy;
#[doc(hidden)]
pub use rule::{Rule, RuleCode};
use sha2::{Digest, Sha256};

/// The component of the built-in policy.
#[doc(hidden)]
pub static BUILTIN: &[u8] = include_bytes!("../../assets/default.wasm");
/// The rule that evaluates CEL.
static CEL: &[u8] = include_bytes!("../../assets/cel.wasm");

/// `sha256:` and the hash of a policy's bytes, as `sha256sum` prints it.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// Compiles policies. Clones share everything, so one serves a whole process.
#[derive(Clone)]
pub struct Sandbox {
    runtime: Arc<Runtime>,
    builtin: Arc<OnceLock<Result<Arc<Compiled>, Error>>>,
    cel: Arc<OnceLock<Result<Arc<RuleCode>, Error>>>,
}

impl Sandbox {
    /// A sandbox that keeps compiled code in `bayplan/compiled` under the user's cache folder.
    pub fn new(limits: Limits) -> Result<Self, Error> {
        Self::with_cache(limits, dirs::cache_dir().map(|cache| cache.join("bayplan").join("compiled")))
    }

    /// A sandbox that keeps compiled code in `folder`. With none, or one that cannot be written, it
    /// compiles at each load. Whoever can write to the folder can run code as this process.
    pub fn with_cache(limits: Limits, folder: Option<PathBuf>) -> Result<Self, Error> {
        Ok(Self { runtime: Arc::new(Runtime::new(limits, folder)?), builtin: Arc::default(), cel: Arc::default() })
    }

    /// The default policy, which is built into this crate.
    pub fn builtin(&self) -> Result<Policy, Error> {
        Ok(Policy::new(self.compiled_builtin()?, None))
    }

    /// Compiles a component, or a core module that carries its WIT as `wit-bindgen` leaves it.
    /// The built-in policy supplies the interfaces that it lacks. A rule loads as the built-in policy with that one rule.
    pub fn load(&self, bytes: &[u8]) -> Result<Policy, Error> {
        if bytes == BUILTIN {
            return self.builtin();
        }
        let component = self.compile(bytes)?;
        if RuleCode::is_exported_by(&self.runtime, &component) {
            return Ok(self.builtin()?.standing_for(RuleCode::new(&self.runtime, &component, bytes)?));
        }
        let own = Compiled::new(&self.runtime, &component, bytes)?;
        let whole = Interface::ALL.iter().all(|&interface| own.exports(interface));
        let fallback = if whole { None } else { Some(self.compiled_builtin()?) };
        Ok(Policy::new(Arc::new(own), fallback))
    }

    /// Compiles a rule, or with no bytes the one that evaluates CEL.
    #[doc(hidden)]
    pub fn load_rule(&self, bytes: Option<&[u8]>) -> Result<Arc<RuleCode>, Error> {
        let code = |component, bytes| RuleCode::new(&self.runtime, &component, bytes).map(Arc::new);
        let Some(bytes) = bytes else { return self.cel.get_or_init(|| code(self.runtime.compile(CEL)?, CEL)).clone() };
        let component = self.compile(bytes)?;
        if !RuleCode::is_exported_by(&self.runtime, &component) {
            let wanted =
                format!("it does not export {}hooks; a whole policy goes in --policy or spec.source", rule::PACKAGE);
            return Err(Error::WrongInterface(wanted));
        }
        code(component, bytes)
    }

    /// Says so if the policy plans by itself, and not with a planner as new as the built-in one.
    #[doc(hidden)]
    pub fn planner_lag(&self, policy: &Policy) -> Option<String> {
        let revision = |policy: &Policy| -> Option<u32> {
            let description = policy.describe().ok().filter(|_| policy.interfaces().contains(&Interface::Manifest))?;
            lookup(&description.extensions, keys::PLANNER_REVISION)?.parse().ok()
        };
        policy.interfaces().contains(&Interface::Planner).then_some(())?;
        let (ours, advice) = (revision(&self.builtin().ok()?)?, "rebuild it, or write it as a rule");
        match revision(policy) {
            Some(own) if own >= ours => None,
            Some(own) => {
                Some(format!("its planner is older than this host's, revision {own} against {ours}; {advice}"))
            }
            None => Some(format!("its planner is older than this host's, or is not Bayplan's; {advice}")),
        }
    }

    fn compile(&self, bytes: &[u8]) -> Result<wasmtime::component::Component, Error> {
        let limit = self.runtime.limits.component_bytes;
        if bytes.len() > limit { Err(Error::TooLarge { limit }) } else { self.runtime.compile(bytes) }
    }

    fn compiled_builtin(&self) -> Result<Arc<Compiled>, Error> {
        let compile = || Compiled::new(&self.runtime, &self.runtime.compile(BUILTIN)?, BUILTIN).map(Arc::new);
        self.builtin.get_or_init(compile).clone()
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").field("limits", &self.runtime.limits).finish_non_exhaustive()
    }
}
