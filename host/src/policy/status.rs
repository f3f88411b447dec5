//! Says how a policy fares: in its Policy object's status, and in the state for `bayplan status`.

use std::fmt::Display;
use std::time::Duration;

use bayplan_reconcile::breakers::stored::{self, Data};
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::watch;

use crate::kube::crds::Condition;
use crate::kube::crds::policy::{Mode, Policy, PolicyStatus, RuleStatus};
use crate::kube::state::StateMap;
use crate::output::clip;

/// The key of the state that holds a [`PolicyReport`].
pub(crate) const REPORT_KEY: &str = "policy";
/// The most that is kept of an error, whose text may come from the policy.
pub(super) const LONGEST_ERROR: usize = 1024;
const WRITE_TIME: Duration = Duration::from_secs(10);

/// What the leader says of its policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PolicyReport {
    /// None while the controller holds.
    pub(crate) digest: Option<String>,
    pub(crate) source: Option<String>,
    pub(crate) rules: Vec<RuleStatus>,
    /// That the policy carries an older planner than the host's.
    pub(crate) warning: Option<String>,
    /// Why the policy that serves is not the one that was asked for, or why its calls fail.
    pub(crate) error: Option<String>,
}

/// Why a spec does not run.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Fault {
    pub(super) cause: Cause,
    pub(super) message: String,
}

/// The reason of a `Ready` condition that is false.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    FetchFailed,
    Refused,
    Failed,
    RolledBack,
    MultipleActive,
}

impl Cause {
    fn as_str(self) -> &'static str {
        match self {
            Self::FetchFailed => "FetchFailed",
            Self::Refused => "Refused",
            Self::Failed => "Failed",
            Self::RolledBack => "RolledBack",
            Self::MultipleActive => "MultipleActive",
        }
    }
}

impl Fault {
    pub(super) fn new(cause: Cause, message: impl Display) -> Self {
        Self { cause, message: clip(&format!("{message:#}"), LONGEST_ERROR) }
    }
}

impl Policy {
    /// Its next status. `proved` says whether the spec has made a sound pass.
    pub(super) fn judged(&self, digest: Option<&str>, fault: Option<&Fault>, proved: bool) -> PolicyStatus {
        let (status, reason, message) = match (fault, self.spec.mode) {
            (Some(fault), _) => ("False", fault.cause.as_str(), fault.message.as_str()),
            (None, _) if !proved => ("Unknown", "Starting", "it has yet to make a pass"),
            (None, Mode::Active) => ("True", "Serving", "it makes the decisions"),
            (None, Mode::Shadow) => ("True", "Shadowing", "it plans beside the active policy"),
        };
        let former = self.status.as_ref().map_or(&[][..], |former| &former.conditions);
        let ready = Condition::ready(status, reason, message, self.metadata.generation, former);
        PolicyStatus {
            observed_generation: self.metadata.generation,
            digest: digest.map(str::to_owned),
            last_error: fault.map(|fault| fault.message.clone()),
            conditions: vec![ready],
            ..PolicyStatus::default()
        }
    }
}

/// Writes only what differs from what is stored, so a write that fails is made again the next time.
#[derive(Clone)]
pub(super) struct StatusWriter {
    pub(super) client: Client,
    /// None in a dry run.
    pub(super) state: Option<StateMap>,
    pub(super) stored: watch::Receiver<Data>,
}

impl StatusWriter {
    pub(super) async fn set_report(&self, report: &PolicyReport) {
        let (key, value) = stored::change(REPORT_KEY, report);
        let differs = self.stored.borrow().get(&key) != value.as_ref();
        if let Some(state) = self.state.as_ref().filter(|_| differs)
            && let Err(error) = state.write([(key, value)].into()).await
        {
            tracing::warn!(error = format!("{error:#}"), "the state is not saved");
        }
    }

    pub(super) async fn set_status(&self, object: &Policy, status: &PolicyStatus) {
        if object.status.as_ref().is_some_and(|former| json!(former) == json!(status)) {
            return;
        }
        let operations = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": object.metadata.resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let write = async {
            let patch = Patch::<()>::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
            Api::<Policy>::all(self.client.clone())
                .patch_status(&object.name_any(), &PatchParams::default(), &patch)
                .await
        };
        match tokio::time::timeout(WRITE_TIME, write).await {
            Ok(Err(kube::Error::Api(status))) if matches!(status.code, 404 | 409) => {}
            Ok(Err(error)) => tracing::warn!(policy = object.name_any(), %error, "cannot write a Policy's status"),
            Err(_) => tracing::warn!(policy = object.name_any(), "cannot write a Policy's status: no answer came"),
            Ok(Ok(_)) => {}
        }
    }
}
