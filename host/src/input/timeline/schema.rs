//! A Timeline's fields, and the simulator's actions that they stand for.

use std::sync::Arc;

use bayplan_contract::Duration;
use bayplan_manifests::bare_message;
use bayplan_objects::{Kind, Object, ParseError};
use bayplan_simulator::{Action, Offerings, Timing};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Timeline, TimelineStep, Written, parse_span};
use crate::input::typos;

/// About what a pod takes to be restarted.
const DEFAULT_DOWNTIME: Duration = 10_000;

/// Declares maps in which an unknown field is an error.
macro_rules! maps {
    ($($item:item)+) => {$(
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a map")]
        $item
    )+};
}

maps! {
    struct Manifest {
        #[serde(rename = "apiVersion")]
        _api_version: Option<IgnoredAny>,
        #[serde(rename = "kind")]
        _kind: Option<IgnoredAny>,
        metadata: Metadata,
        spec: Spec,
    }

    struct Spec {
        steps: Option<Vec<StepSpec>>,
        timing: Option<TimingSpec>,
    }

    struct TimingSpec {
        boot: Option<Span>,
        devices: Option<Span>,
        pod_start: Option<Span>,
        pod_stop: Option<Span>,
        job_run: Option<Span>,
        teardown: Option<Span>,
        latency: Option<Span>,
    }

    struct StepSpec {
        at: Span,
        every: Option<Span>,
        until: Option<Span>,
        scale: Option<Scale>,
        restart: Option<Restart>,
        apply: Option<Box<RawValue>>,
        delete: Option<Delete>,
        stock_out: Option<Shortage>,
        never_join: Option<Shortage>,
        zone_outage: Option<ZoneOutage>,
        interrupt: Option<Machines>,
        fail_nodes: Option<Machines>,
        crash_controller: Option<Crash>,
        lose_lease: Option<Nothing>,
        api_outage: Option<Spell>,
        flaky_api: Option<Spell>,
        flaky_cloud: Option<Spell>,
        rewrite_label: Option<Label>,
    }

    struct Scale {
        workload: String,
        replicas: Count,
    }

    struct Restart {
        workload: String,
    }

    struct Delete {
        object: Reference,
    }

    struct Shortage {
        #[serde(default, deserialize_with = "not_null")]
        instance_type: Option<String>,
        #[serde(default, deserialize_with = "not_null")]
        zone: Option<String>,
        #[serde(default, deserialize_with = "not_null")]
        capacity_type: Option<String>,
        r#for: Span,
    }

    struct ZoneOutage {
        zone: String,
        r#for: Span,
    }

    struct Machines {
        #[serde(default, deserialize_with = "not_null")]
        instance_type: Option<String>,
        #[serde(default, deserialize_with = "not_null")]
        zone: Option<String>,
        #[serde(default, deserialize_with = "not_null")]
        capacity_type: Option<String>,
        #[serde(default, deserialize_with = "not_null")]
        count: Option<Count>,
    }

    struct Crash {
        r#for: Option<Span>,
    }

    struct Nothing {}

    struct Spell {
        r#for: Span,
    }

    struct Label {
        key: String,
        value: String,
    }
}

#[derive(Deserialize)]
#[serde(expecting = "a map")]
struct Metadata {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a Kubernetes object")]
struct TypeMeta {
    api_version: String,
    kind: String,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
struct Span(Duration);

impl TryFrom<Value> for Span {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        parse_span(&text_of(value)).map(Self)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Count(u32);

impl TryFrom<Value> for Count {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let text = text_of(value);
        let count = text.strip_suffix(".0").unwrap_or(&text).parse();
        count.map(Self).map_err(|_| format!("`{text:.40}` is not a whole number from 0 to {}", u32::MAX))
    }
}

/// For a field whose absence means "all", so that a value left blank cannot widen a fault.
fn not_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(field: D) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

/// Quotes make no difference, as in the other kinds.
fn text_of(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}

/// `KIND/NAMESPACE/NAME` or `KIND/NAME`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Reference(Kind, String);

impl TryFrom<String> for Reference {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let form = "write KIND/NAMESPACE/NAME, or KIND/NAME for a kind without namespaces";
        let (kind, key) = text.split_once('/').ok_or_else(|| format!("`{text:.80}` names no kind; {form}"))?;
        let Some(&kind) = Kind::ALL.iter().find(|each| each.name().eq_ignore_ascii_case(kind)) else {
            let names: Vec<_> = Kind::ALL.iter().map(|each| each.name()).collect();
            let advice = typos::nearest(kind, &names).map_or(form.to_owned(), |name| format!("did you mean `{name}`?"));
            return Err(format!("unknown kind `{kind:.80}`; {advice}"));
        };
        let namespace = if kind.namespaced() && !key.contains('/') { "default/" } else { "" };
        Ok(Self(kind, format!("{namespace}{key}")))
    }
}

/// The Timeline's name, and what it says.
pub(super) fn parse(written: &Arc<Written>) -> Result<(String, Timeline), ParseError> {
    let Manifest { metadata, spec, .. } = read(&written.json)?;
    let steps = spec.steps.into_iter().flatten().enumerate().map(|(index, step)| {
        step.finish(index, written).map_err(|error| within(&format!("spec.steps[{index}]"), error))
    });
    let (steps, timing) = (steps.collect::<Result<_, _>>()?, spec.timing.map(Timing::from));
    Ok((metadata.name, Timeline { steps, timing, written: Arc::clone(written) }))
}

fn read<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, ParseError> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
        let cause = bare_message(error.inner()).replace("a sequence", "a list");
        fault(error.path().to_string().trim_start_matches('.'), typos::with_suggestion(cause))
    })
}

fn fault(path: &str, cause: impl Into<String>) -> ParseError {
    ParseError { path: path.to_owned(), cause: cause.into() }
}

fn within(parent: &str, error: ParseError) -> ParseError {
    let dot = if error.path.is_empty() || error.path.starts_with('[') { "" } else { "." };
    fault(&format!("{parent}{dot}{}", error.path), error.cause)
}

impl StepSpec {
    fn finish(self, index: usize, written: &Arc<Written>) -> Result<TimelineStep, ParseError> {
        let (at, [every, until]) = (self.at.0, [self.every, self.until].map(|span| span.map(|span| span.0)));
        match (every, until) {
            (Some(0), _) => return Err(fault("every", "it must be longer than zero")),
            (None, Some(_)) => return Err(fault("until", "it ends repeats, so it needs `every`; a fault has `for`")),
            (_, Some(until)) if until < at => {
                return Err(fault("until", "it is before `at`; both count from the start"));
            }
            _ => {}
        }
        let (action_key, action) = self.only_action()?;
        Ok(TimelineStep { at, every, until, action, action_key, index, written: Arc::clone(written) })
    }

    fn only_action(self) -> Result<(&'static str, Action), ParseError> {
        let applied = self.apply.map(|json| object(json.get())).transpose().map_err(|error| within("apply", error))?;
        let downtime = |crash: Crash| crash.r#for.map_or(DEFAULT_DOWNTIME, |span| span.0);
        let actions = [
            ("scale", self.scale.map(|scale| Action::Scale(scale.workload, scale.replicas.0))),
            ("restart", self.restart.map(|restart| Action::Restart(restart.workload))),
            ("apply", applied.map(Action::Apply)),
            ("delete", self.delete.map(|Delete { object }| Action::Delete(object.0, object.1))),
            ("stockOut", self.stock_out.map(|shortage| shortage.into_action(Action::StockOut))),
            ("neverJoin", self.never_join.map(|shortage| shortage.into_action(Action::NeverJoin))),
            ("zoneOutage", self.zone_outage.map(|outage| Action::ZoneOutage(outage.zone, outage.r#for.0))),
            ("interrupt", self.interrupt.map(|machines| machines.into_action(Action::Interrupt))),
            ("failNodes", self.fail_nodes.map(|machines| machines.into_action(Action::FailNodes))),
            ("crashController", self.crash_controller.map(downtime).map(Action::CrashController)),
            ("loseLease", self.lose_lease.map(|Nothing {}| Action::LoseLease)),
            ("apiOutage", self.api_outage.map(|spell| Action::ApiOutage(spell.r#for.0))),
            ("flakyApi", self.flaky_api.map(|spell| Action::FlakyApi(spell.r#for.0))),
            ("flakyCloud", self.flaky_cloud.map(|spell| Action::FlakyCloud(spell.r#for.0))),
            ("rewriteLabel", self.rewrite_label.map(|label| Action::RewriteLabel(label.key, label.value))),
        ];
        let keys = actions.each_ref().map(|(key, _)| *key);
        let mut given = actions.into_iter().filter_map(|(key, action)| Some((key, action?)));
        match (given.next(), given.next()) {
            (Some(only), None) => Ok(only),
            (Some((first, _)), Some((second, _))) => {
                Err(fault(second, format!("this step also has `{first}`; give each action a step of its own")))
            }
            (None, _) => {
                let keys = keys.join(", ");
                Err(fault(
                    "",
                    format!("it has no action; give it one of {keys}, with a map of its fields or with {{}}"),
                ))
            }
        }
    }
}

fn object(json: &str) -> Result<Object, ParseError> {
    let TypeMeta { api_version, kind } = read(json)?;
    let unknown = || fault("kind", format!("{api_version:.80} {kind:.80} is not a kind that a simulation can apply"));
    Object::from_json(Kind::of(&api_version, &kind).ok_or_else(unknown)?, json)
}

impl Shortage {
    fn into_action(self, action: fn(Offerings, Duration) -> Action) -> Action {
        let Self { instance_type, zone, capacity_type, r#for } = self;
        action(Offerings { instance_type, zone, capacity_type }, r#for.0)
    }
}

impl Machines {
    fn into_action(self, action: fn(Offerings, Option<u32>) -> Action) -> Action {
        let Self { instance_type, zone, capacity_type, count } = self;
        action(Offerings { instance_type, zone, capacity_type }, count.map(|count| count.0))
    }
}

impl From<TimingSpec> for Timing {
    fn from(spec: TimingSpec) -> Self {
        let usual = Self::default();
        let or = |given: Option<Span>, usual| given.map_or(usual, |span| span.0);
        Self {
            boot: or(spec.boot, usual.boot),
            devices: or(spec.devices, usual.devices),
            pod_start: or(spec.pod_start, usual.pod_start),
            pod_stop: or(spec.pod_stop, usual.pod_stop),
            job_run: spec.job_run.map(|span| span.0).or(usual.job_run),
            teardown: or(spec.teardown, usual.teardown),
            latency: or(spec.latency, usual.latency),
        }
    }
}
