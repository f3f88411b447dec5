//! All that the controller can be told.

use std::collections::HashSet;
use std::sync::Arc;

use bayplan_objects::{Kind, Object, Pod};

use crate::breakers::stored::Data;
use crate::launch::Launch;
use crate::provider::{Machine, ProviderError, ProviderView};
use crate::{CallId, Judged, Planned, PolicyRef};

/// Something that has happened.
#[derive(Debug)]
pub enum Input {
    /// News from the watch on one of [`crate::Settings::sources`].
    Watch(Source, Update),
    /// The state ConfigMap's data has changed. None if it was deleted.
    Stored(Option<Data>),
    /// This policy serves from now on. None means hold.
    Policy(Option<Arc<PolicyRef>>),
    /// The provider may have a new answer to [`crate::Call::ListMachines`].
    MachinesChanged,
    /// The region's types or prices have changed.
    Catalog(Arc<bayplan_objects::catalog::RegionalCatalog>),
    /// The end of a call. Each call must get exactly one, if only for a timeout.
    Reply(CallId, Result<Reply, Failure>),
    /// The answer to [`crate::Effect::Plan`]. None if the policy failed.
    Planned(Option<Arc<Planned>>),
    /// The answer to [`crate::Effect::Judge`]. None if the policy failed.
    Judged(Option<Judged>),
    /// The time of the last [`crate::Effect::WakeAt`] has come. Harmless at any other time.
    Wake,
}

/// Something to watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    /// The objects of a kind.
    Objects(Kind),
    /// The Launches.
    Launches,
}

impl Source {
    /// The `kind` of its objects.
    pub fn name(self) -> &'static str {
        match self {
            Self::Objects(kind) => kind.name(),
            Self::Launches => "Launch",
        }
    }
}

/// What a watch has learnt.
#[derive(Clone, Debug)]
pub enum Update {
    /// An object was listed, added or changed. Pass it unshared, so that pods can share their equal parts.
    Object(Object),
    /// A Launch was listed, added or changed.
    Launch(Box<Launch>),
    /// The object with this key cannot be read. Its last good version, if there is one, stays in force.
    Malformed(String),
    /// The object with this key has gone.
    Deleted(String),
    /// A consistent list has ended: these keys, malformed ones included, were all that there was. From here
    /// on the copy is current.
    Listed(HashSet<String>),
    /// The cluster does not serve the kind.
    Absent,
    /// The copy is stale until the next `Listed` or `Absent`.
    Lost,
}

/// What a call that succeeded gives back. [`crate::Call`] says which belongs to which.
#[derive(Clone, Debug)]
pub enum Reply {
    /// Nothing more to say.
    Done,
    /// The Launch as it is stored now.
    Launch(Box<Launch>),
    /// The object as it is stored now.
    Object(Object),
    /// What became of an eviction.
    Eviction(Eviction),
    /// The pods that were asked for.
    Pods(Vec<Arc<Pod>>),
    /// Every machine of ours, and what else the provider knows.
    Machines(Vec<Machine>, Box<ProviderView>),
}

/// What the API server made of an eviction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Eviction {
    /// The pod is on its way out, or had gone already.
    Done,
    /// A disruption budget or a webhook forbids it for now.
    Later(String),
    /// It will not be allowed, as for a pod under two budgets.
    Never(String),
}

/// Why a call did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The API server refused.
    #[error("{message}")]
    Refused {
        /// The HTTP status.
        code: u16,
        /// What it said.
        message: String,
    },
    /// The provider refused.
    #[error(transparent)]
    Provider(ProviderError),
    /// No answer came, or none that could be read. The call may have taken effect.
    #[error("{0}")]
    Unanswered(String),
}

impl Failure {
    pub(crate) fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }
}

/// A resource version as a number, by which two versions of one object are ordered.
pub fn version(text: &str) -> u64 {
    text.parse().unwrap_or(0)
}
