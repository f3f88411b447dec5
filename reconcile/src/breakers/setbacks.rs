//! The offerings that have lately failed us, and what that says of their neighbours.

use std::collections::{BTreeMap, BTreeSet};

use bayplan_contract::{Choice, Duration, Timestamp};
use serde::{Deserialize, Serialize};

/// How long an offering is avoided after its first failure, its second, and any more.
const AVOIDED_FOR: [Duration; 3] = [180_000, 360_000, 480_000];
/// How long a failure counts towards the next.
const REMEMBERED_FOR: Duration = 3_600_000;
const LONGEST_STREAK: u8 = 5;
/// How soon a replacement may try again what did not join. No pod waits for it, and its success lifts the doubt.
const PROBED_AFTER: Duration = 1_200_000;
/// Each further failure in a row adds this, or the tries would use up all the churn that other moves need.
const PROBED_LATER_BY: Duration = 480_000;
/// How long a stock-out casts doubt on the other types of its zone and capacity type, and how long if repeated.
/// Where no pod waits, each outlasts a rest of the churn breaker, so that the move after it goes elsewhere.
const DOUBTED_FOR: [Duration; 2] = [600_000, 1_800_000];
const DOUBTED_BY_MOVES_FOR: [Duration; 2] = [1_800_000, 3_000_000];
/// How many types must be sold out in one market for the policy to hear of that doubt.
const DRY_AFTER: usize = 3;
/// Keeps the state well inside a ConfigMap.
const MOST_REMEMBERED: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Setback {
    SoldOut,
    NeverJoined,
    Interrupted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    choice: Choice,
    setback: Setback,
    at: Timestamp,
    times: usize,
    /// Whether a node has since come up in its zone and capacity type.
    is_alone: bool,
    /// Of a machine that did not join, for each of its [`traits`]: how many more with that trait had failed in a row.
    /// None once one has joined.
    #[serde(default)]
    suspects: [Option<u8>; 3],
}

/// What may be to blame when a machine does not join.
fn traits(choice: &Choice) -> [&String; 3] {
    [&choice.zone, &choice.instance_type, &choice.capacity_type]
}

impl Entry {
    /// For each trait: its streak, if `other` shares it and it is still suspected. That lasts an hour for each failure.
    fn suspects_in(&self, other: &Choice, now: Timestamp) -> [Option<u8>; 3] {
        std::array::from_fn(|index| {
            let streak = self.suspects[index].filter(|_| traits(&self.choice)[index] == traits(other)[index])?;
            (now - self.at < REMEMBERED_FOR * (1 + i64::from(streak))).then_some(streak)
        })
    }

    fn is_remembered(&self, now: Timestamp) -> bool {
        now - self.at < REMEMBERED_FOR || self.suspects_in(&self.choice, now) != [None; 3]
    }

    fn probed_at(&self) -> Timestamp {
        self.at + PROBED_AFTER + PROBED_LATER_BY * i64::from(self.suspects.iter().flatten().copied().max().unwrap_or(0))
    }

    fn avoided_until(&self) -> Timestamp {
        self.at.saturating_add(AVOIDED_FOR[self.times.clamp(1, AVOIDED_FOR.len()) - 1])
    }

    fn is_beside(&self, other: &Choice) -> bool {
        (&self.choice.zone, &self.choice.capacity_type) == (&other.zone, &other.capacity_type)
    }
}

/// Oldest first. This is the `setbacks` key of the stored state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Setbacks(Vec<Entry>);

impl Setbacks {
    pub(crate) fn note(&mut self, choice: Choice, setback: Setback, now: Timestamp) {
        self.0.retain(|entry| entry.is_remembered(now));
        let suspects = std::array::from_fn(|index| {
            let streaks = self.0.iter().filter_map(|entry| entry.suspects_in(&choice, now)[index]);
            (setback == Setback::NeverJoined)
                .then(|| streaks.max().map_or(0, |streak| streak.min(LONGEST_STREAK - 1) + 1))
        });
        let former = self.0.iter().position(|entry| entry.choice == choice).map(|index| self.0.remove(index));
        // The launches of one batch fail together, which is one failure.
        let times = former.map_or(1, |former| former.times.saturating_add(usize::from(now >= former.avoided_until())));
        self.0.push(Entry { choice, setback, at: now, times, is_alone: false, suspects });
        self.0.drain(..self.0.len().saturating_sub(MOST_REMEMBERED));
    }

    /// A node of this offering has come up. Returns whether that changes anything.
    pub(crate) fn succeeded(&mut self, choice: &Choice) -> bool {
        let former = self.0.clone();
        self.0.retain(|entry| entry.setback != Setback::NeverJoined || entry.choice != *choice);
        for entry in &mut self.0 {
            entry.is_alone |= entry.is_beside(choice);
            for ((suspect, own), other) in entry.suspects.iter_mut().zip(traits(&entry.choice)).zip(traits(choice)) {
                suspect.take_if(|_| own == other);
            }
        }
        self.0 != former
    }

    /// Each offering that is avoided, and until when.
    pub(crate) fn avoided(&self, now: Timestamp) -> impl Iterator<Item = (&Choice, Timestamp)> {
        self.0.iter().map(|entry| (&entry.choice, entry.avoided_until())).filter(move |(_, until)| now < *until)
    }

    pub(crate) fn is_avoided(&self, choice: &Choice, now: Timestamp) -> bool {
        self.avoided(now).any(|(avoided, _)| avoided == choice)
    }

    fn never_joined(&self, now: Timestamp) -> impl Iterator<Item = &Entry> {
        self.0.iter().filter(move |entry| entry.setback == Setback::NeverJoined && entry.is_remembered(now))
    }

    /// Whether two offerings of its type, or of its capacity type, did not join, and no such machine has since.
    pub(crate) fn has_failed_twice(&self, choice: &Choice, now: Timestamp) -> bool {
        let failures =
            |index: usize| self.never_joined(now).filter(|it| it.suspects_in(choice, now)[index].is_some()).count();
        failures(1) > 1 || failures(2) > 1
    }

    pub(crate) fn casts_join_doubt(&self, now: Timestamp) -> bool {
        self.never_joined(now).next().is_some()
    }

    /// How much it shares with machines that did not join, and with none that has since. Which of zone, type and
    /// capacity type was to blame is unknown, and each try takes long, so the next should differ in all that it can.
    pub(crate) fn join_doubt(&self, choice: &Choice, pods_wait: bool, now: Timestamp) -> u32 {
        let shared =
            |it: &Entry| it.suspects_in(choice, now).iter().flatten().count() as u32 + u32::from(it.choice == *choice);
        self.never_joined(now).filter(|it| pods_wait || now < it.probed_at()).map(shared).sum()
    }

    /// How far stock-outs beside it make it a poor bet. One alone does not.
    pub(crate) fn stock_doubt(&self, choice: &Choice, now: Timestamp) -> u32 {
        self.sold_out(true, now).filter(|entry| entry.is_beside(choice)).count() as u32 / 2
    }

    fn sold_out(&self, pods_wait: bool, now: Timestamp) -> impl Iterator<Item = &Entry> {
        let periods = if pods_wait { DOUBTED_FOR } else { DOUBTED_BY_MOVES_FOR };
        self.0.iter().filter(move |it| {
            it.setback == Setback::SoldOut && now - it.at < periods[usize::from(it.times > 1)] && !it.is_alone
        })
    }

    /// Each zone and capacity type in which several types have lately been sold out, and none has come since.
    pub(crate) fn dry_markets(&self, pods_wait: bool, now: Timestamp) -> BTreeSet<(&String, &String)> {
        let mut counts = BTreeMap::<_, usize>::new();
        self.sold_out(pods_wait, now)
            .for_each(|it| *counts.entry((&it.choice.zone, &it.choice.capacity_type)).or_default() += 1);
        counts.into_iter().filter(|(_, types)| *types >= DRY_AFTER).map(|(market, _)| market).collect()
    }
}
