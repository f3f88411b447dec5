//! Shows what the controller does as Events, metrics and health. Nothing here waits.

use std::sync::Arc;
use std::time::Duration;

use bayplan_objects::Kind;
use bayplan_reconcile::{Event, Planned, Regarding, Source, Status};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::Resource;
use kube::runtime::events::EventType;

use crate::kube::election::Term;
use crate::kube::events::Events;
use crate::kube::{Raw, crds};
use crate::telemetry::health::Health;
use crate::telemetry::metrics::Metrics;

/// The rest of a pass's refusals are only counted.
const REFUSALS_TOLD: usize = 5;

#[derive(Clone)]
pub(super) struct Reporter {
    pub(super) events: Events,
    pub(super) metrics: Arc<Metrics>,
    pub(super) health: Health,
}

impl Reporter {
    pub(super) fn begin(&self, term: &Term) {
        self.health.begin(term.clone());
        self.metrics.step_up();
        self.status(&Status::default());
    }

    pub(super) fn step_down(&self) {
        self.metrics.step_down();
    }

    pub(super) fn status(&self, status: &Status) {
        self.health.set_synced(status.synced);
        self.metrics.set_status(status);
    }

    pub(super) fn passed(&self, planned: &Planned, took: Duration) {
        self.metrics.passed(planned, took);
        for refusal in planned.outcome.refused.iter().take(REFUSALS_TOLD) {
            let note = format!("the guard refused a move of policy {}: {}", planned.policy.digest, refusal.reason);
            self.events.announce(None, EventType::Warning, "MoveRefused", &note);
        }
    }

    pub(super) fn event(&self, Event { regarding, reason, note }: Event) {
        let regarding = match regarding {
            Regarding::Pod(pod) => Some(reference(
                Source::Objects(Kind::Pod),
                Some(&pod.meta.namespace),
                &pod.meta.name,
                Some(&pod.meta.uid),
            )),
            Regarding::Node(node) => {
                Some(reference(Source::Objects(Kind::Node), None, &node.meta.name, Some(&node.meta.uid)))
            }
            Regarding::Launch(launch) => {
                Some(reference(Source::Launches, None, &launch.name, launch.stored.as_ref().map(|it| it.uid.as_str())))
            }
            Regarding::Controller => None,
        };
        let kind = if reason.is_warning() { EventType::Warning } else { EventType::Normal };
        self.events.publish(regarding, kind, reason.as_str(), &note);
    }

    pub(super) fn malformed(&self, source: Source, object: &Raw, cause: &anyhow::Error) {
        let meta = object.meta();
        let (namespace, name) = (meta.namespace.as_deref(), meta.name.as_deref().unwrap_or_default());
        tracing::warn!(kind = source.name(), namespace, name, "skipping a malformed object: {cause}");
        self.metrics.malformed(source.name());
        let regarding = reference(source, namespace, name, meta.uid.as_deref());
        self.events.publish(Some(regarding), EventType::Warning, "Malformed", &format!("Bayplan skips it: {cause}"));
    }
}

fn reference(source: Source, namespace: Option<&str>, name: &str, uid: Option<&str>) -> ObjectReference {
    let api_version = match source {
        Source::Objects(kind) => kind.api_version().to_owned(),
        Source::Launches => crds::Launch::api_version(&()).into_owned(),
    };
    ObjectReference {
        api_version: Some(api_version),
        kind: Some(source.name().to_owned()),
        namespace: namespace.map(str::to_owned),
        name: Some(name.to_owned()),
        uid: uid.map(str::to_owned),
        ..ObjectReference::default()
    }
}
