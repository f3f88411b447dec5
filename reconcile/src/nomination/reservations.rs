//! Room that is being kept for pods: what a plan looks like until it has come true.
//!
//! A reservation belongs to a likeness rather than to one pod. When its holder is evicted, the next
//! pod like it takes over, and when two alike pods land in each other's place they swap.

use std::collections::BTreeMap;

use bayplan_contract::Timestamp;

/// Where room is kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Target {
    Node(String),
    /// One host of a Launch, whether or not it has registered.
    Launch(String, u32),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reservation {
    pub(crate) target: Target,
    /// Which of its offerings a Launch was on when the room was found.
    pub(crate) attempt: u32,
    pub(crate) likeness: String,
    /// The last time at which its holder had a reason not to be there yet.
    pub(crate) renewed_at: Timestamp,
    /// The node that the pod must leave, if it was bound.
    pub(crate) source: Option<String>,
    /// The pool whose consolidation made the pod move, if that is why.
    pub(crate) moved_from: Option<String>,
}

#[derive(Default)]
pub(crate) struct Reservations {
    /// By the holder's key.
    held: BTreeMap<String, Reservation>,
    /// Those whose holder has gone, by likeness.
    vacant: BTreeMap<String, Vec<Reservation>>,
}

impl Reservations {
    pub(crate) fn is_empty(&self) -> bool {
        self.held.is_empty() && self.vacant.is_empty()
    }

    pub(crate) fn len(&self) -> usize {
        self.held.len() + self.vacant.len()
    }

    pub(crate) fn of(&self, pod: &str) -> Option<&Reservation> {
        self.held.get(pod)
    }

    pub(crate) fn held(&self) -> impl Iterator<Item = (&String, &Reservation)> {
        self.held.iter()
    }

    pub(crate) fn vacant(&self) -> impl Iterator<Item = &Reservation> {
        self.vacant.values().flatten()
    }

    pub(crate) fn hold(&mut self, pod: String, reservation: Reservation) {
        self.held.insert(pod, reservation);
    }

    pub(crate) fn leave_vacant(&mut self, reservation: Reservation) {
        self.vacant.entry(reservation.likeness.clone()).or_default().push(reservation);
    }

    pub(crate) fn cancel(&mut self, pod: &str) {
        self.held.remove(pod);
    }

    /// The pod is going, and leaves its room to a successor.
    pub(crate) fn vacate(&mut self, pod: &str, now: Timestamp) {
        if let Some(reservation) = self.held.remove(pod) {
            self.leave_vacant(Reservation { renewed_at: now, ..reservation });
        }
    }

    /// Gives a waiting pod the room of one like it that has gone, if there is any.
    pub(crate) fn inherit(&mut self, pod: &str, likeness: impl FnOnce() -> String, now: Timestamp) {
        if self.vacant.is_empty() || self.held.contains_key(pod) {
            return;
        }
        if let Some(reservation) = self.take_vacant(&likeness(), |_| true) {
            self.held.insert(pod.to_owned(), Reservation { renewed_at: now, ..reservation });
        }
    }

    fn take_vacant(&mut self, likeness: &str, wanted: impl Fn(&Target) -> bool) -> Option<Reservation> {
        let vacant = self.vacant.get_mut(likeness)?;
        let taken = vacant.remove(vacant.iter().position(|each| wanted(&each.target))?);
        if vacant.is_empty() {
            self.vacant.remove(likeness);
        }
        Some(taken)
    }

    /// The pod has been bound to the node for which `is_there` holds.
    pub(crate) fn land(&mut self, pod: &str, is_there: impl Fn(&Target) -> bool) {
        let Some(own) = self.held.remove(pod).filter(|own| !is_there(&own.target)) else { return };
        if self.take_vacant(&own.likeness, &is_there).is_some() {
            self.leave_vacant(own);
        } else if let Some(displaced) =
            self.held.values_mut().find(|other| other.likeness == own.likeness && is_there(&other.target))
        {
            displaced.target = own.target;
        }
    }

    /// Makes sure that the pod holds a place that `suits`, by trading with a pod like it if need be.
    pub(crate) fn secure(
        &mut self,
        pod: &str,
        suits: impl Fn(&Target) -> bool,
        may_trade: impl Fn(&str) -> bool,
    ) -> bool {
        let Some(own) = self.held.get(pod).cloned() else { return false };
        if suits(&own.target) {
            return true;
        }
        let mut alike = self
            .held
            .iter_mut()
            .filter(|(key, it)| it.likeness == own.likeness && it.target != own.target && may_trade(key));
        let Some((_, other)) = alike.find(|(_, other)| suits(&other.target)) else { return false };
        let target = std::mem::replace(&mut other.target, own.target.clone());
        self.hold(pod.to_owned(), Reservation { target, ..own });
        true
    }

    /// Keeps those for which `keep` holds. It is given the holder, if there is one.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(Option<&str>, &mut Reservation) -> bool) {
        self.held.retain(|pod, reservation| keep(Some(pod), reservation));
        self.vacant.retain(|_, vacant| {
            vacant.retain_mut(|reservation| keep(None, reservation));
            !vacant.is_empty()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(name: &str) -> Target {
        Target::Node(name.to_owned())
    }

    fn reservations(entries: &[(&str, &str, &str)]) -> Reservations {
        let mut all = Reservations::default();
        for &(pod, likeness, target) in entries {
            let reservation = Reservation {
                target: node(target),
                likeness: likeness.into(),
                renewed_at: 0,
                source: None,
                moved_from: None,
                attempt: 0,
            };
            all.hold(pod.into(), reservation);
        }
        all
    }

    #[test]
    fn only_a_pod_of_the_same_likeness_takes_over_from_an_evicted_one() {
        let mut all = reservations(&[("web-1", "web", "a")]);
        all.vacate("web-1", 1);
        all.inherit("db-1", || "db".into(), 2);
        all.inherit("web-2", || "web".into(), 2);
        all.inherit("web-3", || "web".into(), 2);
        assert_eq!(all.held().map(|(pod, _)| pod).collect::<Vec<_>>(), ["web-2"]);
        assert_eq!(all.vacant().count(), 0);
    }

    #[test]
    fn alike_pods_that_land_in_each_others_place_swap() {
        let mut all = reservations(&[("web-1", "web", "a"), ("db-1", "db", "b"), ("web-2", "web", "b")]);
        all.land("web-1", |target| *target == node("b"));
        assert_eq!(all.of("web-2").unwrap().target, node("a"));
        assert_eq!(all.of("db-1").unwrap().target, node("b"));
    }

    #[test]
    fn a_pod_that_takes_a_vacant_place_leaves_its_own_vacant() {
        let mut all = reservations(&[("web-1", "web", "a"), ("web-2", "web", "b")]);
        all.vacate("web-2", 1);
        all.land("web-1", |target| *target == node("b"));
        assert_eq!(all.vacant().map(|each| &each.target).collect::<Vec<_>>(), [&node("a")]);
    }
}
