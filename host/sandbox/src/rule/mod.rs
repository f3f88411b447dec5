//! Rules: components that are asked about a pass, and whose answers the policy's planner applies.

mod answer;
mod question;

use std::sync::{Arc, PoisonError, RwLock};

use bayplan_contract::details::{AGES, NAMESPACE_LABEL, OWNERS};
use bayplan_contract::rulings::Ruling;
use bayplan_contract::{Description, Snapshot, Timestamp};
use jiff::tz::TimeZone;
use wasmtime::Store;
use wasmtime::component::{Component, InstancePre};

use self::bindings::bayplan::rule::types as wit;
use self::bindings::exports::bayplan::rule::hooks::Guest;
use self::question::{Asked, Offers};
use super::component::{Runtime, wrong_interface};
use super::log::one_line;
use super::store::State;
use super::{Error, digest};

pub(crate) const PACKAGE: &str = "bayplan:rule/";
pub(crate) const VERSION: &str = "1.0.0";

#[allow(missing_docs, unreachable_pub, dead_code, reason = "generated")]
mod bindings {
    wasmtime::component::bindgen!({ path: "wit/rule", world: "rule" });
}

/// A rule's component, ready to be instantiated.
#[doc(hidden)]
pub struct RuleCode {
    pub digest: String,
    pub(crate) imports: Vec<String>,
    runtime: Arc<Runtime>,
    pre: InstancePre<State>,
}

impl RuleCode {
    pub(crate) fn is_exported_by(runtime: &Runtime, component: &Component) -> bool {
        runtime.exports(component).iter().any(|name| name.starts_with(PACKAGE))
    }

    pub(crate) fn new(runtime: &Arc<Runtime>, component: &Component, bytes: &[u8]) -> Result<Self, Error> {
        let is_unknown = |name: &&String| name.starts_with(PACKAGE) && !name.contains("@1.0.");
        if let Some(name) = runtime.exports(component).iter().find(is_unknown) {
            let accepted = format!("it exports {name}, and this host accepts {PACKAGE}hooks@1.0.x");
            return Err(Error::WrongInterface(one_line(&accepted)));
        }
        let (imports, pre) = (runtime.imports(component), runtime.link(component)?);
        let code = Self { digest: digest(bytes), imports, runtime: runtime.clone(), pre };
        code.call("start", |_, _| Ok(())).map(|()| code)
    }

    fn call<T>(
        &self,
        call: &'static str,
        work: impl FnOnce(&Guest, &mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, Error> {
        self.runtime.instantiate(&self.pre, call, |store, instance| {
            let rule = bindings::Rule::new(&mut *store, instance).map_err(wrong_interface)?;
            work(rule.bayplan_rule_hooks(), store)
        })
    }

    pub(crate) fn describe(&self) -> Result<Description, Error> {
        let wit::Description { name, version, default_settings } =
            self.call("describe", |it, store| it.call_describe(store))?;
        Ok(Description { name, version, default_settings, extensions: Vec::new() })
    }
}

/// A rule with settings that it has accepted. Clones share its data.
#[derive(Clone)]
#[doc(hidden)]
pub struct Rule {
    pub name: String,
    pub code: Arc<RuleCode>,
    /// That of its component or, for CEL, of its expressions.
    pub digest: String,
    settings: String,
    zone: TimeZone,
    needs: wit::Needs,
    /// JSON.
    data: Arc<RwLock<Arc<str>>>,
}

impl Rule {
    pub fn new(name: &str, code: Arc<RuleCode>, settings: String, zone: TimeZone) -> Result<Self, Error> {
        let validated = code.call("validate", |it, store| it.call_validate(store, &settings));
        let needs = validated.and_then(|it| it.map_err(|message| Error::Settings(one_line(&message))));
        let (needs, data) = (needs.map_err(|error| error.of_rule(name))?, Arc::new(RwLock::new("null".into())));
        Ok(Self { name: name.to_owned(), digest: code.digest.clone(), code, settings, zone, needs, data })
    }

    pub fn set_data(&self, json: Arc<str>) {
        *self.data.write().unwrap_or_else(PoisonError::into_inner) = json;
    }

    /// Whether it would answer for `snapshot` with this data.
    pub fn try_data(&self, json: Arc<str>, now: Timestamp, snapshot: &Snapshot) -> Result<(), Error> {
        judge(&[Self { data: Arc::new(RwLock::new(json)), ..self.clone() }], now, snapshot).map(drop)
    }

    /// What it adds to `needs.group-by`.
    pub(crate) fn group_by(&self) -> impl Iterator<Item = String> {
        let wit::Needs { pod_labels, namespace_labels, owners, ages, .. } = &self.needs;
        let details = [(owners, OWNERS), (ages, AGES)].into_iter().filter(|it| *it.0).map(|it| it.1.to_owned());
        let of_namespaces = namespace_labels.iter().map(|key| [NAMESPACE_LABEL, key].concat());
        pod_labels.iter().cloned().chain(of_namespaces).chain(details)
    }

    fn judge(&self, now: Timestamp, snapshot: &Snapshot, offers: &Offers<'_>) -> Result<Ruling, Error> {
        let data = self.data.read().unwrap_or_else(PoisonError::into_inner).to_string();
        let mut asked = Asked::new(snapshot, offers, &self.needs, (now, &self.zone));
        (asked.question.settings, asked.question.data) = (self.settings.clone(), data);
        let answer = self.code.call("judge", |it, store| it.call_judge(store, &asked.question))?;
        let ruling = answer.and_then(|answer| answer::read(answer, &asked, offers));
        let ruling = ruling.map_err(|message| Error::Failed { call: "judge", message: one_line(&message) })?;
        Ok(Ruling { rule: self.name.clone(), ..ruling })
    }
}

/// Asks each rule in turn. Each sees the prices that those before it have set.
pub(crate) fn judge(rules: &[Rule], now: Timestamp, snapshot: &Snapshot) -> Result<Vec<Ruling>, Error> {
    let mut offers = Offers::new(snapshot);
    let judge = |rule: &Rule| {
        let ruling = rule.judge(now, snapshot, &offers).map_err(|error| error.of_rule(&rule.name))?;
        offers.reprice(&ruling.prices);
        Ok(ruling)
    };
    rules.iter().map(judge).collect()
}
