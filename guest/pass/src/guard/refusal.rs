//! Why the guard refused a move.

use std::fmt;

/// A move that was not accepted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The move's index in `Decisions::moves`.
    pub index: usize,
    /// The rule that it broke.
    pub kind: RefusalKind,
    /// A sentence that names the cause.
    pub reason: String,
}

/// The rules that a move can break: a bounded set, fit for a metric's label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RefusalKind {
    /// It names a pod, node, pool, instance type, offering or cause that does not exist.
    Unknown,
    /// It buys an offering that is out of stock, or from a closed pool.
    Unavailable,
    /// It breaks a pool's requirements, label choices or `minValues`, or moves a running pod where it may not run.
    Requirements,
    /// Its pods do not fit.
    Capacity,
    /// It takes a pool over its limits or under its minimum, or an offering past its count.
    Limit,
    /// It buys a node that no pod needs, or moves a pod that has no reason to move.
    Unjustified,
    /// It uses a pod or node that is already spoken for.
    Conflict,
    /// It removes a node that is not ours.
    Ownership,
    /// It removes a protected node, or one with a protected pod.
    Protected,
    /// It exceeds a pool's node budget, or a PodDisruptionBudget.
    Budget,
    /// It removes a node and leaves one of its pods nowhere to go.
    Stranded,
    /// It makes or removes something other than one whole slice.
    Slice,
    /// It buys for part of a gang or across its domains, or moves part of one for cost.
    Gang,
}

impl RefusalKind {
    /// The word for it in plans and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Unavailable => "unavailable",
            Self::Requirements => "requirements",
            Self::Capacity => "capacity",
            Self::Limit => "limit",
            Self::Unjustified => "unjustified",
            Self::Conflict => "conflict",
            Self::Ownership => "ownership",
            Self::Protected => "protected",
            Self::Budget => "budget",
            Self::Stranded => "stranded",
            Self::Slice => "slice",
            Self::Gang => "gang",
        }
    }
}

impl fmt::Display for RefusalKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// The result of one check.
pub(super) type Checked<T = ()> = Result<T, (RefusalKind, String)>;

/// Fails a check with a kind and a formatted sentence.
macro_rules! refuse {
    ($kind:ident, $($reason:tt)*) => {
        return Err(($crate::RefusalKind::$kind, format!($($reason)*)))
    };
}
pub(super) use refuse;
