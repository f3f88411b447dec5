//! Which taints a toleration covers, and so where a shape may run.

use std::cmp::Ordering;
use std::fmt;

use crate::words::effect;
use crate::{HostPort, Shape, Taint, Toleration};

impl Toleration {
    /// Whether it covers `taint`, for however long.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && match self.operator.as_str() {
                "Exists" => true,
                "" | "Equal" => self.value == taint.value,
                "Gt" => self.compare(taint).is_some_and(Ordering::is_gt),
                "Lt" => self.compare(taint).is_some_and(Ordering::is_lt),
                _ => false,
            }
    }

    /// The taint's value against its own, if both are integers.
    fn compare(&self, taint: &Taint) -> Option<Ordering> {
        Some(taint.value.parse::<i64>().ok()?.cmp(&self.value.parse().ok()?))
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

impl Shape {
    /// The first of `taints` that keeps the scheduler from binding such a pod.
    pub fn untolerated<'a>(&self, taints: &'a [Taint]) -> Option<&'a Taint> {
        taints.iter().find(|taint| {
            taint.effect != effect::PREFER_NO_SCHEDULE && !self.tolerations.iter().any(|each| each.tolerates(taint))
        })
    }

    /// Whether a node's labels and taints let such a pod run there, room and other pods aside.
    pub fn may_run_on<'a>(&self, label: impl Fn(&str) -> Option<&'a str>, taints: &[Taint]) -> bool {
        self.untolerated(taints).is_none() && self.node_rules.iter().all(|rule| rule.weight > 0 || rule.admits(&label))
    }
}

impl HostPort {
    /// Whether one node cannot serve both.
    #[doc(hidden)]
    pub fn conflicts_with(&self, other: &HostPort) -> bool {
        self.port == other.port
            && self.protocol == other.protocol
            && (self.ip.is_empty() || other.ip.is_empty() || self.ip == other.ip)
    }
}
