//! The state machine of a Launch. [`LaunchStatus::apply`] is the only place where its phase changes.
//!
//! ```text
//! Recorded -> Requested -> Registered -> Ready <-> Draining -> Removing -> (deleted)
//!    ^------------'-------------'-> Failed -> (deleted)
//!     next offering
//! ```

use std::fmt;

use bayplan_contract::{Duration, Timestamp};

use super::{LaunchStatus, Phase, PricedOffering, Removal};
use crate::turn::datetime;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Transition {
    /// The provider has its machine.
    Requested,
    /// All its Nodes exist.
    Registered,
    /// Its Nodes are to be opened.
    Opened,
    /// The present attempt has come to nothing, and this one is next.
    Retry {
        attempt: u32,
        offering: PricedOffering,
        why: String,
    },
    Failed(String),
    Drain(Removal),
    /// Its removal begins to evict.
    Evict,
    /// Its removal is off, and it is left alone for a while.
    Undo {
        why: String,
        spared_for: Duration,
    },
    GiveBack(GiveBack),
    /// A pod came before its machine had gone.
    Keep,
}

/// Why a machine that has not failed is given back.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum GiveBack {
    /// Its removal, which has this reason, has emptied it.
    Drained(String),
    /// It was the replacement of a removal that is off.
    Unneeded,
    /// Another Launch for this gang will not come.
    PartOfGang(String),
    MachineGone,
    TakenBack,
    NodeDeleted,
}

impl fmt::Display for GiveBack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Drained(reason) => reason,
            Self::Unneeded => "the removal that it was for is off",
            Self::PartOfGang(gang) => return write!(f, "only some of the nodes for {gang} came up"),
            Self::MachineGone => "its machine has gone",
            Self::TakenBack => "its machine is being taken back",
            Self::NodeDeleted => "its Node was deleted",
        })
    }
}

impl LaunchStatus {
    /// Takes the transition if the present phase has it, and says whether it did.
    pub(super) fn apply(&mut self, transition: Transition, now: Timestamp) -> bool {
        use Phase::{Draining, Failed, Ready, Recorded, Registered, Removing, Requested};
        let (phase, message) = match (self.phase, transition) {
            (Recorded, Transition::Requested) => (Requested, String::new()),
            (Requested, Transition::Registered) => (Registered, String::new()),
            (Registered, Transition::Opened) => {
                self.opened_at = datetime(now);
                (Ready, String::new())
            }
            (Recorded | Requested | Registered, Transition::Retry { attempt, offering, why }) => {
                (self.attempt, self.offering, self.nodes) = (attempt, Some(offering), Vec::new());
                (Recorded, why)
            }
            (Recorded | Requested | Registered | Ready, Transition::Drain(removal)) => {
                let reason = removal.reason.clone();
                self.removal = Some(removal);
                (Draining, reason)
            }
            (Draining, Transition::Evict) => {
                self.removal.iter_mut().for_each(|it| it.evicting_since = it.evicting_since.or(datetime(now)));
                return true;
            }
            (Draining, Transition::Undo { why, spared_for }) => {
                (self.removal, self.spared_until) = (None, datetime(now + spared_for).filter(|_| spared_for > 0));
                (Ready, format!("a removal was undone: {why}"))
            }
            (Removing | Failed, Transition::Keep) => {
                self.removal = None;
                (Ready, String::new())
            }
            (Removing | Failed, _) => return false,
            (_, Transition::Failed(why)) => (Failed, why),
            (_, Transition::GiveBack(cause)) => (Removing, cause.to_string()),
            _ => return false,
        };
        (self.phase, self.since, self.message) = (phase, datetime(now), message);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pod_that_arrives_brings_a_launch_back_from_its_end() {
        let others = [
            Transition::Requested,
            Transition::Opened,
            Transition::Drain(Removal::default()),
            Transition::Undo { why: String::new(), spared_for: 0 },
            Transition::Retry { attempt: 1, offering: PricedOffering::default(), why: String::new() },
        ];
        for phase in [Phase::Removing, Phase::Failed] {
            let ended = LaunchStatus { phase, ..LaunchStatus::default() };
            let mut status = ended.clone();
            assert!(others.iter().all(|transition| !status.apply(transition.clone(), 1)));
            assert_eq!(status, ended);
            assert!(status.apply(Transition::Keep, 1));
            assert_eq!(status.phase, Phase::Ready);
        }
    }
}
