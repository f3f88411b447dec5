//! From bytes to a compiled component whose imports and exports are known to be the contract's.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{self, PathBuf};
use std::sync::Arc;
use std::{fmt, panic};

use bayplan_contract::WIT_VERSION;
use semver::Version;
use wasmtime::component::{Component, ComponentExportIndex, Instance, InstancePre, Linker};
use wasmtime::{Cache, CacheConfig, Config, Engine, Store, StoreContextMut};

use super::log::{Level, one_line};
use super::store::{self, State};
use super::ticker::Ticker;
use super::{Error, Limits, digest, policy, rule, wasi};

const PACKAGE: &str = "bayplan:policy/";

/// An interface of the contract that a policy may export.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Interface {
    /// Its name and settings.
    Manifest,
    /// Which pods ask for capacity.
    Predicates,
    /// Which changes deserve a new pass.
    Significance,
    /// Taints and tolerations.
    Tolerations,
    /// What to launch and what to remove.
    Planner,
}

impl Interface {
    /// Every interface.
    pub const ALL: &[Self] = &[Self::Manifest, Self::Predicates, Self::Significance, Self::Tolerations, Self::Planner];

    /// Its name in the contract.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Manifest => "manifest",
            Self::Predicates => "predicates",
            Self::Significance => "significance",
            Self::Tolerations => "tolerations",
            Self::Planner => "planner",
        }
    }
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// What all policies of a sandbox share.
pub(crate) struct Runtime {
    pub(crate) limits: Limits,
    engine: Engine,
    linker: Linker<State>,
    ticker: Ticker,
}

impl Runtime {
    pub(crate) fn new(limits: Limits, cache_folder: Option<PathBuf>) -> Result<Self, Error> {
        let mut config = Config::new();
        config.epoch_interruption(true).relaxed_simd_deterministic(true).cache(cache_folder.and_then(open_cache));
        config.wasm_backtrace_max_frames(None).generate_address_map(false);
        let failed = |error: wasmtime::Error| Error::Engine(format!("{error:#}"));
        let engine = Engine::new(&config).map_err(failed)?;
        let linker = linker(&engine).map_err(failed)?;
        let ticker = Ticker::start(engine.clone()).map_err(|error| Error::Engine(error.to_string()))?;
        Ok(Self { limits, engine, linker, ticker })
    }

    pub(crate) fn compile(&self, bytes: &[u8]) -> Result<Component, Error> {
        Component::from_binary(&self.engine, &as_component(bytes)?).map_err(invalid)
    }

    pub(crate) fn imports(&self, component: &Component) -> Vec<String> {
        component.component_type().imports(&self.engine).map(|(name, _)| name.to_owned()).collect()
    }

    pub(crate) fn exports(&self, component: &Component) -> Vec<String> {
        component.component_type().exports(&self.engine).map(|(name, _)| name.to_owned()).collect()
    }

    pub(crate) fn link(&self, component: &Component) -> Result<InstancePre<State>, Error> {
        self.linker.instantiate_pre(component).map_err(wrong_interface)
    }

    /// Runs `work` on a fresh instance, under the limits.
    pub(crate) fn instantiate<T>(
        &self,
        pre: &InstancePre<State>,
        call: &'static str,
        work: impl FnOnce(&mut Store<State>, &Instance) -> wasmtime::Result<T>,
    ) -> Result<T, Error> {
        let _ticking = self.ticker.run();
        let mut store = store::fresh(&self.engine, &self.limits, call);
        let result = pre.instantiate(&mut store).and_then(|instance| work(&mut store, &instance));
        result.map_err(|error| store.data().diagnose(&error))
    }
}

fn open_cache(folder: PathBuf) -> Option<Cache> {
    let mut config = CacheConfig::new();
    config.with_directory(path::absolute(folder).ok()?);
    Cache::new(config).inspect_err(|error| tracing::debug!("compiled policies are not cached: {error:#}")).ok()
}

fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasi::add_to_linker(&mut linker)?;
    let log = |mut store: StoreContextMut<'_, State>, (level, message): (Level, String)| {
        store.data_mut().log.write(level, &message);
        Ok(())
    };
    linker.instance(&format!("{PACKAGE}log@{WIT_VERSION}"))?.func_wrap("log", log)?;
    linker.instance(&format!("{}log@{}", rule::PACKAGE, rule::VERSION))?.func_wrap("log", log)?;
    Ok(linker)
}

/// One component, ready to be instantiated.
pub(crate) struct Compiled {
    pub(crate) digest: String,
    pub(crate) imports: Vec<String>,
    runtime: Arc<Runtime>,
    pre: InstancePre<State>,
    interfaces: BTreeMap<Interface, ComponentExportIndex>,
}

impl Compiled {
    pub(crate) fn new(runtime: &Arc<Runtime>, component: &Component, bytes: &[u8]) -> Result<Self, Error> {
        let (imports, interfaces) = (runtime.imports(component), bind(component, &runtime.exports(component))?);
        imports.iter().try_for_each(|name| contract_interface(name).map(drop))?;
        let pre = runtime.link(component)?;

        let compiled = Self { digest: digest(bytes), imports, runtime: runtime.clone(), pre, interfaces };
        compiled.instantiate("start", |store, instance| {
            policy::check_signatures(&compiled, store, instance).map_err(|error| wrong_interface(error).into())
        })?;
        Ok(compiled)
    }

    pub(crate) fn exports(&self, interface: Interface) -> bool {
        self.interfaces.contains_key(&interface)
    }

    pub(crate) fn function(&self, interface: Interface, name: &str) -> wasmtime::Result<ComponentExportIndex> {
        let index =
            self.interfaces.get(&interface).and_then(|at| self.pre.component().get_export_index(Some(at), name));
        index.ok_or_else(|| wasmtime::format_err!("there is no such function"))
    }

    /// Runs `work` on a fresh instance, under the limits.
    pub(crate) fn instantiate<T>(
        &self,
        call: &'static str,
        work: impl FnOnce(&mut Store<State>, &Instance) -> wasmtime::Result<T>,
    ) -> Result<T, Error> {
        self.runtime.instantiate(&self.pre, call, work)
    }
}

/// Wraps a core module, as plain `cargo build` leaves one.
#[doc(hidden)]
pub fn as_component(bytes: &[u8]) -> Result<Cow<'_, [u8]>, Error> {
    match bytes {
        [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
            let wrap = || wit_component::ComponentEncoder::default().validate(true).module(bytes)?.encode();
            // The encoder is a build tool, and asserts things of its input.
            let wrapped = panic::catch_unwind(wrap).unwrap_or_else(|_| Err(anyhow::anyhow!("it is malformed")));
            let advice = "it is a core module that cannot be made a component (build it for wasm32-unknown-unknown)";
            wrapped.map(Cow::Owned).map_err(|error| Error::WrongInterface(one_line(&format!("{advice}: {error:#}"))))
        }
        [0, b'a', b's', b'm', ..] => Ok(Cow::Borrowed(bytes)),
        [] => Err(Error::NotWasm("it is empty".into())),
        [b'(' | b';', ..] => Err(Error::NotWasm("it looks like the text format, which must be assembled first".into())),
        _ => Err(Error::NotWasm("it does not start with the wasm magic number".into())),
    }
}

/// Finds each interface of the contract among a component's exports.
fn bind(component: &Component, exports: &[String]) -> Result<BTreeMap<Interface, ComponentExportIndex>, Error> {
    let mut interfaces = BTreeMap::new();
    for export in exports {
        let Some(name) = contract_interface(export)?.filter(|name| *name != "types") else { continue };
        let known = Interface::ALL.iter().copied().find(|interface| interface.as_str() == name);
        let Some((interface, index)) = known.zip(component.get_export_index(None, export.as_str())) else {
            return Err(Error::WrongInterface(one_line(&format!("it exports {export}, which the contract lacks"))));
        };
        interfaces.insert(interface, index);
    }
    if interfaces.is_empty() {
        let wanted = Interface::ALL.iter().map(|interface| interface.as_str()).collect::<Vec<_>>().join(", ");
        let found = if exports.is_empty() { "nothing".to_owned() } else { one_line(&exports.join(", ")) };
        return Err(Error::WrongInterface(format!("it exports {found}, and none of {PACKAGE}{{{wanted}}}")));
    }
    Ok(interfaces)
}

/// The interface's own name, if an import or export is of our package. Fails on a version that we do not know.
fn contract_interface(full_name: &str) -> Result<Option<&str>, Error> {
    let Some(rest) = full_name.strip_prefix(PACKAGE) else { return Ok(None) };
    let (name, version) = rest.split_once('@').unwrap_or((rest, ""));
    // A later minor version may have a hook that this host would never call, and that may be what holds a budget.
    let accepted =
        |theirs: Version| theirs.pre.is_empty() && known_minors().any(|ours| ours == (theirs.major, theirs.minor));
    if Version::parse(version).is_ok_and(accepted) {
        Ok(Some(name))
    } else {
        Err(Error::UnknownVersion { found: one_line(full_name) })
    }
}

fn known_minors() -> impl Iterator<Item = (u64, u64)> {
    Version::parse(WIT_VERSION).into_iter().flat_map(|ours| (0..=ours.minor).map(move |minor| (ours.major, minor)))
}

pub(crate) fn accepted_versions() -> String {
    let versions = known_minors().map(|(major, minor)| format!("{major}.{minor}.0 (any {major}.{minor}.x)"));
    versions.collect::<Vec<_>>().join(", ")
}

fn invalid(error: wasmtime::Error) -> Error {
    Error::Invalid(one_line(&format!("{error:#}")))
}

pub(crate) fn wrong_interface(error: wasmtime::Error) -> Error {
    Error::WrongInterface(one_line(&format!("{error:#}")))
}
