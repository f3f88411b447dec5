//! A loaded policy, and its calls.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bayplan_contract::{
    Classification, ClusterTaints, Context, Decisions, Description, Exposure, MemberCluster, Needs, NodeState,
    PodState, Snapshot, Taint, TaintEdit, Toleration, Verdict, keys, lookup, rulings, set_pair,
};
use bayplan_pass::{Decider, WrongLength};
use wasmtime::Store;
use wasmtime::component::{ComponentNamedList, Instance, Lower, TypedFunc};

use super::abi::{Answer, Argument, Lent, lend_all};
use super::component::Compiled;
use super::log::one_line;
use super::stack::Stack;
use super::store::State;
use super::{Error, Interface, Rule, RuleCode};

/// A compiled policy. Clones share the code, and calls from many threads run side by side.
///
/// Each call is the function of that name in `wit/policy.wit`, which documents it. One that takes a
/// list returns exactly one answer for each item.
#[derive(Clone)]
pub struct Policy {
    own: Arc<Compiled>,
    /// Supplies the interfaces that `own` lacks.
    fallback: Option<Arc<Compiled>>,
    stack: Stack,
}

impl Policy {
    pub(crate) fn new(own: Arc<Compiled>, fallback: Option<Arc<Compiled>>) -> Self {
        Self { own, fallback, stack: Stack::default() }
    }

    pub(crate) fn standing_for(mut self, rule: RuleCode) -> Self {
        self.stack.sole = Some(Arc::new(rule));
        self
    }

    /// Whether it was loaded from a rule's component.
    #[doc(hidden)]
    pub fn is_rule(&self) -> bool {
        self.stack.sole.is_some()
    }

    /// With these rules in place of any that it had.
    #[doc(hidden)]
    pub fn with_rules(mut self, rules: Vec<Rule>) -> Self {
        self.stack.rules = rules.into();
        self
    }

    #[doc(hidden)]
    pub fn rules(&self) -> &[Rule] {
        &self.stack.rules
    }

    /// The [`super::digest`] of the bytes that it was loaded from.
    pub fn digest(&self) -> &str {
        self.stack.sole.as_ref().map_or(&self.own.digest, |rule| &rule.digest)
    }

    /// The interfaces that it exports itself. The built-in policy answers for the others.
    pub fn interfaces(&self) -> Vec<Interface> {
        Interface::ALL.iter().copied().filter(|&interface| !self.is_rule() && self.own.exports(interface)).collect()
    }

    /// The names of its imports.
    pub fn imports(&self) -> &[String] {
        self.stack.sole.as_ref().map_or(&self.own.imports, |rule| &rule.imports)
    }

    /// Its name, version and default settings.
    pub fn describe(&self) -> Result<Description, Error> {
        self.stack.sole.as_ref().map_or_else(|| self.call(describe(), ()), |rule| rule.describe())
    }

    /// Checks a JSON object of settings, and says what the policy needs of its snapshots.
    pub fn validate(&self, settings: &str) -> Result<Needs, Error> {
        let (settings, rules) = self.stack.open(settings)?;
        let mut needs = self.call(validate(), (&settings,))?.map_err(|message| Error::Settings(one_line(&message)))?;
        // What a planner understands is for whoever supplies the planner to say.
        let of_planner = [keys::CAPACITY, keys::APPLIES_RULES];
        match [Interface::Manifest, Interface::Planner].map(|interface| self.own.exports(interface)) {
            [false, true] => needs.extensions.retain(|(key, _)| !of_planner.contains(&key.as_str())),
            [true, false] => of_planner.iter().for_each(|key| set_pair(&mut needs.extensions, key, "")),
            _ => {}
        }
        if !rules.is_empty() {
            let lack = "its planner cannot apply rules; rebuild it, or stack the rules on the built-in policy";
            lookup(&needs.extensions, keys::APPLIES_RULES).ok_or_else(|| Error::WrongInterface(lack.to_owned()))?;
            needs.group_by.extend(rules.iter().flat_map(Rule::group_by));
            needs.group_by.sort_unstable();
            needs.group_by.dedup();
        }
        Ok(needs)
    }

    /// Says which pods ask for capacity.
    pub fn classify(&self, context: &Context, pods: &[PodState]) -> Result<Vec<Classification>, Error> {
        self.call_batch(classify(), pods.len(), (context.lend(), lend_all(pods)))
    }

    /// Names the field that makes each (before, after) change of a pod deserve a pass, if any does.
    pub fn pod_changes(
        &self,
        context: &Context,
        changes: &[(PodState, PodState)],
        unfiltered: bool,
    ) -> Result<Vec<Option<String>>, Error> {
        self.call_batch(pod_changes(), changes.len(), (context.lend(), lend_all(changes), unfiltered))
    }

    /// Names the field that makes each (before, after) change of a node deserve a pass, if any does.
    pub fn node_changes(
        &self,
        context: &Context,
        changes: &[(NodeState, NodeState)],
    ) -> Result<Vec<Option<String>>, Error> {
        self.call_batch(node_changes(), changes.len(), (context.lend(), lend_all(changes)))
    }

    /// Says how long each exposure's NoExecute taints are tolerated.
    pub fn judge(&self, context: &Context, exposures: &[Exposure]) -> Result<Vec<Verdict>, Error> {
        self.call_batch(judge(), exposures.len(), (context.lend(), lend_all(exposures)))
    }

    /// Applies each edit to its set of taints.
    pub fn edit_taints(&self, context: &Context, edits: &[TaintEdit]) -> Result<Vec<Vec<Taint>>, Error> {
        self.call_batch(edit_taints(), edits.len(), (context.lend(), lend_all(edits)))
    }

    /// Adds the not-ready and unreachable tolerations of `domain` to each list that lacks them.
    pub fn add_defaults(
        &self,
        context: &Context,
        domain: &str,
        tolerations: &[Vec<Toleration>],
    ) -> Result<Vec<Vec<Toleration>>, Error> {
        self.call_batch(add_defaults(), tolerations.len(), (context.lend(), domain, lend_all(tolerations)))
    }

    /// Says which taints each member cluster's health calls for.
    pub fn taint_clusters(&self, context: &Context, clusters: &[MemberCluster]) -> Result<Vec<ClusterTaints>, Error> {
        self.call_batch(taint_clusters(), clusters.len(), (context.lend(), lend_all(clusters)))
    }

    /// Plans one pass. The decisions are unchecked: they may name pods and types that do not exist.
    pub fn plan(&self, context: &Context, snapshot: &Snapshot) -> Result<Decisions, Error> {
        let context = self.stack.rule_on(context, snapshot)?;
        let mut decisions = self.call_fallible(plan(), (context.as_ref().lend(), snapshot.lend()))?;
        if let Some(rulings) = lookup(&context.extensions, rulings::KEY) {
            let ignored = || Error::Failed { call: "plan", message: "its planner did not apply the rules".to_owned() };
            lookup(&decisions.extensions, rulings::KEY).ok_or_else(ignored)?;
            // So that a recording replays without the rules and their data.
            set_pair(&mut decisions.extensions, rulings::KEY, rulings);
        }
        Ok(decisions)
    }

    fn call<P: Params, R: Answer>(&self, function: Function<P, R>, params: P) -> Result<R, Error> {
        let fallback = self.fallback.as_ref().filter(|_| !self.own.exports(function.interface));
        let compiled = fallback.unwrap_or(&self.own);
        let (twin,) = compiled.instantiate(function.name, |store, instance| {
            function.find(compiled, store, instance)?.call(store, params)
        })?;
        Ok(R::from_twin(twin))
    }

    fn call_fallible<P: Params, R: Answer>(&self, function: Fallible<P, R>, params: P) -> Result<R, Error> {
        let call = function.name;
        self.call(function, params)?.map_err(|message| Error::Failed { call, message: one_line(&message) })
    }

    fn call_batch<P: Params, R>(&self, function: Fallible<P, Vec<R>>, asked: usize, params: P) -> Result<Vec<R>, Error>
    where
        Vec<R>: Answer,
    {
        let call = function.name;
        Ok(WrongLength::check(call, asked, self.call_fallible(function, params)?)?)
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy").field("digest", &self.digest()).finish_non_exhaustive()
    }
}

trait Params: ComponentNamedList + Lower {}
impl<P: ComponentNamedList + Lower> Params for P {}

/// A function of the contract, with its signature.
struct Function<P, R> {
    interface: Interface,
    name: &'static str,
    signature: PhantomData<(P, R)>,
}

type Fallible<P, R> = Function<P, Result<R, String>>;

impl<P: Params, R: Answer> Function<P, R> {
    fn find(
        &self,
        compiled: &Compiled,
        store: &mut Store<State>,
        instance: &Instance,
    ) -> wasmtime::Result<TypedFunc<P, (R::Twin,)>> {
        let found = compiled.function(self.interface, self.name).and_then(|at| instance.get_typed_func(store, at));
        found.map_err(|error| error.context(format!("`{}.{}` is not as in the contract", self.interface, self.name)))
    }
}

macro_rules! functions {
    ($lifetime:lifetime; $($function:ident = $interface:ident $name:literal $params:ty => $answer:ty;)*) => {
        $(#[allow(clippy::extra_unused_lifetimes, clippy::type_complexity, reason = "one form for every signature")]
        fn $function<$lifetime>() -> Function<$params, $answer> {
            Function { interface: Interface::$interface, name: $name, signature: PhantomData }
        })*

        /// Checks every function of each exported interface, so that a mismatch shows at load.
        pub(crate) fn check_signatures(
            compiled: &Compiled,
            store: &mut Store<State>,
            instance: &Instance,
        ) -> wasmtime::Result<()> {
            $(if compiled.exports(Interface::$interface) {
                $function().find(compiled, store, instance)?;
            })*
            Ok(())
        }
    };
}

type Batch<'a, T> = (Lent<'a, Context>, Vec<Lent<'a, T>>);
type Answers<T> = Result<Vec<T>, String>;

functions! { 'a;
    describe = Manifest "describe" () => Description;
    validate = Manifest "validate" (&'a str,) => Result<Needs, String>;
    classify = Predicates "classify" Batch<'a, PodState> => Answers<Classification>;
    pod_changes = Significance "pod-changes"
        (Lent<'a, Context>, Vec<Lent<'a, (PodState, PodState)>>, bool) => Answers<Option<String>>;
    node_changes = Significance "node-changes" Batch<'a, (NodeState, NodeState)> => Answers<Option<String>>;
    judge = Tolerations "judge" Batch<'a, Exposure> => Answers<Verdict>;
    edit_taints = Tolerations "edit-taints" Batch<'a, TaintEdit> => Answers<Vec<Taint>>;
    add_defaults = Tolerations "add-defaults"
        (Lent<'a, Context>, &'a str, Vec<Lent<'a, Vec<Toleration>>>) => Answers<Vec<Toleration>>;
    taint_clusters = Tolerations "taint-clusters" Batch<'a, MemberCluster> => Answers<ClusterTaints>;
    plan = Planner "plan" (Lent<'a, Context>, Lent<'a, Snapshot>) => Result<Decisions, String>;
}

macro_rules! delegate {
    ($($call:ident($($name:ident: $type:ty),*) -> $answer:ty;)*) => {
        $(fn $call(&self, $($name: $type),*) -> Result<$answer, Error> {
            Policy::$call(self, $($name),*)
        })*
    };
}

#[doc(hidden)]
impl Decider for Policy {
    type Error = Error;

    delegate! {
        describe() -> Description;
        validate(settings: &str) -> Needs;
        classify(context: &Context, pods: &[PodState]) -> Vec<Classification>;
        pod_changes(context: &Context, changes: &[(PodState, PodState)], unfiltered: bool) -> Vec<Option<String>>;
        node_changes(context: &Context, changes: &[(NodeState, NodeState)]) -> Vec<Option<String>>;
        judge(context: &Context, exposures: &[Exposure]) -> Vec<Verdict>;
        edit_taints(context: &Context, edits: &[TaintEdit]) -> Vec<Vec<Taint>>;
        add_defaults(context: &Context, domain: &str, tolerations: &[Vec<Toleration>]) -> Vec<Vec<Toleration>>;
        taint_clusters(context: &Context, clusters: &[MemberCluster]) -> Vec<ClusterTaints>;
        plan(context: &Context, snapshot: &Snapshot) -> Decisions;
    }
}
