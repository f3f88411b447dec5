//! Loads policies and calls them, without trusting them.
//!
//! A policy is a WebAssembly component that exports some of the `bayplan:policy` interfaces. It gets
//! no files, network, environment, clock or randomness, and each call runs in a fresh instance
//! under [`Limits`].
//!
//! ```
//! use bayplan::contract::{Context, Exposure, Taint, Verdict};
//! use bayplan::sandbox::{Limits, Sandbox};
//!
//! let sandbox = Sandbox::new(Limits::default())?;
//! let policy = sandbox.builtin()?; // or sandbox.load(&std::fs::read("policy.wasm")?)?
//!
//! let context = Context { settings: "{}".into(), ..Context::default() };
//! let taint = Taint { key: "example.com/broken".into(), effect: "NoExecute".into(), ..Taint::default() };
//! let exposure = Exposure { taints: vec![taint], tolerations: vec![] };
//! assert_eq!(policy.judge(&context, &[exposure])?, [Verdict::EvictNow]);
//! # Ok::<(), bayplan::sandbox::Error>(())
//! ```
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
mod store;
mod ticker;
mod wasi;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

pub use component::Interface;
pub(crate) use component::as_component;
use component::{Compiled, Runtime};
pub use error::Error;
pub use limits::Limits;
pub use policy::Policy;
use sha2::{Digest, Sha256};

/// The component of the built-in policy.
pub(crate) static BUILTIN: &[u8] = include_bytes!("../../assets/default.wasm");

/// `sha256:` and the hash of a policy's bytes, as `sha256sum` prints it.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// Compiles policies. Clones share everything, so one serves a whole process.
#[derive(Clone)]
pub struct Sandbox {
    runtime: Arc<Runtime>,
    builtin: Arc<OnceLock<Result<Arc<Compiled>, Error>>>,
}

impl Sandbox {
    /// A sandbox that keeps compiled code in `bayplan/compiled` under the user's cache folder.
    pub fn new(limits: Limits) -> Result<Self, Error> {
        Self::with_cache(limits, dirs::cache_dir().map(|cache| cache.join("bayplan").join("compiled")))
    }

    /// A sandbox that keeps compiled code in `folder`. With none, or one that cannot be written, it
    /// compiles at each load. Whoever can write to the folder can run code as this process.
    pub fn with_cache(limits: Limits, folder: Option<PathBuf>) -> Result<Self, Error> {
        Ok(Self { runtime: Arc::new(Runtime::new(limits, folder)?), builtin: Arc::default() })
    }

    /// The default policy, which is built into this crate.
    pub fn builtin(&self) -> Result<Policy, Error> {
        Ok(Policy::new(self.compiled_builtin()?, None))
    }

    /// Compiles a component, or a core module that carries its WIT as `wit-bindgen` leaves it.
    /// The built-in policy supplies the interfaces that it lacks.
    pub fn load(&self, bytes: &[u8]) -> Result<Policy, Error> {
        if bytes == BUILTIN {
            return self.builtin();
        }
        let limit = self.runtime.limits.component_bytes;
        if bytes.len() > limit {
            return Err(Error::TooLarge { limit });
        }
        let own = Compiled::new(&self.runtime, bytes)?;
        let whole = Interface::ALL.iter().all(|&interface| own.exports(interface));
        let fallback = if whole { None } else { Some(self.compiled_builtin()?) };
        Ok(Policy::new(Arc::new(own), fallback))
    }

    fn compiled_builtin(&self) -> Result<Arc<Compiled>, Error> {
        self.builtin.get_or_init(|| Compiled::new(&self.runtime, BUILTIN).map(Arc::new)).clone()
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").field("limits", &self.runtime.limits).finish_non_exhaustive()
    }
}
