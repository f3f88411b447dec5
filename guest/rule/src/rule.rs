//! The trait that a rule implements.

use std::borrow::Cow;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::needs::demand;
use crate::{Fleet, Headroom, Needs, Node, Offer, Pods, Pool, Time, Value};

/// Yes, or why not.
pub type Verdict = Result<(), Cow<'static, str>>;

/// What a hook knows besides its subject.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// The time of the pass, in the rule's time zone.
    pub time: Time,
    /// The cluster's totals.
    pub fleet: Fleet,
    /// The rule's data, which may change from one pass to the next. Null if it has none.
    pub data: Value,
    /// All the pods, which those of a [`Node`] point into.
    pub pods: Vec<Pods>,
}

impl Call {
    /// How long ago a time was.
    pub fn since(&self, timestamp: i64) -> Duration {
        Duration::from_millis(self.time.now.saturating_sub(timestamp).try_into().unwrap_or(0))
    }

    /// What each pod on a node is like.
    pub fn pods_on<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Pods> {
        node.pods.iter().map(|resident| &self.pods[resident.pods as usize])
    }

    /// The age of each pod on a node, in the same order. It needs [`Needs::ages`].
    pub fn ages_on<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = Duration> {
        demand(|needs| needs.ages, "ages", "");
        node.pods.iter().map(|resident| self.since(resident.created_at))
    }
}

/// A rule. The implementing struct is its own settings. Every method has a default, which changes nothing.
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Rule: Default + Serialize + DeserializeOwned {
    /// Whether a node is replaced once it runs a pod that [`Self::admit`] refuses there.
    const ENFORCE: bool = false;

    /// Checks the settings, beyond what their types say.
    fn validate(&self) -> Result<(), String> {
        Ok(())
    }

    /// The labels and the facts that the hooks read. Reading any other panics.
    fn needs(&self) -> Needs {
        Needs::default()
    }

    /// Allows such pods on such a node, or says why not.
    fn admit(&self, call: &Call, pods: &Pods, offer: &Offer) -> Verdict {
        Ok(())
    }

    /// How many pods of their workload may go where [`Self::admit`] refuses them. It needs [`Needs::owners`].
    fn except(&self, call: &Call, pods: &Pods) -> u32 {
        0
    }

    /// The price to rank an offer by, given that which earlier rules have left. Reports and caps keep the catalog's.
    fn price(&self, call: &Call, offer: &Offer, price: f64) -> f64 {
        price
    }

    /// Why nothing is to be bought for such pods in this pass, if that is so.
    fn withhold(&self, call: &Call, pods: &Pods) -> Option<String> {
        None
    }

    /// Allows the removal of a node, or says why it stays. An unhealthy node goes whatever this says.
    fn allow_removal(&self, call: &Call, node: &Node) -> Verdict {
        Ok(())
    }

    /// Why a node is to be replaced, if it is. It then goes as a drifted one does, within its pool's budgets.
    fn replace(&self, call: &Call, node: &Node) -> Option<String> {
        None
    }

    /// Room to keep free in a pool, whose `maxSpareNodes` bounds what is bought for it.
    fn headroom(&self, call: &Call, pool: &Pool) -> Option<Headroom> {
        None
    }
}
