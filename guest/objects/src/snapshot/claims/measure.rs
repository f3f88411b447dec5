//! What one count makes of a machine's devices.

use std::collections::{BTreeMap, BTreeSet};

use super::inventory::Kinds;
use crate::model::device::Attribute;

/// A claim for all of a machine's devices takes this many shares, and any other one.
pub(super) const SHARES: i64 = 1024;

/// Some kinds of device.
pub(super) type Set = BTreeSet<usize>;

#[derive(PartialEq)]
pub(super) enum Measure {
    Count(Set),
    Shares(Set),
    /// How often these counts can be had of devices with one value. The values are by kind.
    Agreeing(Vec<(Set, i64)>, Vec<Option<Attribute>>),
    /// How often this many devices can be had from one of these options.
    OneOption(Vec<Set>, i64),
    /// The scheduler gives a claim the first devices that suit it, so `rivals` that could do with others count against
    /// the `wanted` ones, on a machine that has both. No single pod needs more than `floor`.
    Contested {
        wanted: Set,
        rivals: Vec<Set>,
        floor: i64,
    },
}

pub(super) fn count(kinds: &Kinds, set: &Set) -> i64 {
    kinds.iter().filter(|(kind, _)| set.contains(kind)).map(|(_, count)| count).sum()
}

/// Whether a claim for `rival` may get either a `wanted` device of these, or another.
pub(super) fn has_a_choice(kinds: &Kinds, rival: &Set, wanted: &Set) -> bool {
    count(kinds, &(rival & wanted)) > 0 && count(kinds, &(rival - wanted)) > 0
}

impl Measure {
    /// What is left of it on a machine.
    pub(super) fn amount(&self, all: &Kinds, free: &Kinds) -> i64 {
        match self {
            Self::Count(set) => count(free, set),
            Self::Shares(set) => SHARES * count(all, set).min(1) - i64::from(count(free, set) < count(all, set)),
            Self::Agreeing(parts, values) => {
                let mut by_value = BTreeMap::<_, Kinds>::new();
                for (kind, count) in free {
                    values[*kind].iter().for_each(|value| _ = by_value.entry(value).or_default().insert(*kind, *count));
                }
                let needed = |set: &Set| {
                    parts.iter().filter(|(other, _)| !other.is_disjoint(set)).map(|(_, it)| it).sum::<i64>().max(1)
                };
                by_value
                    .values()
                    .map(|kinds| parts.iter().map(|(set, _)| count(kinds, set) / needed(set)).min().unwrap_or(0))
                    .sum()
            }
            Self::OneOption(options, size) => {
                let mut left = free.clone();
                let serve = |option: &Set| {
                    let claims = count(&left, option) / size;
                    let mut owed = claims * size;
                    for (_, devices) in left.iter_mut().filter(|(kind, _)| option.contains(kind)) {
                        let taken = owed.min(*devices);
                        (*devices, owed) = (*devices - taken, owed - taken);
                    }
                    claims
                };
                options.iter().map(serve).sum()
            }
            Self::Contested { wanted, rivals, floor } => match rivals.iter().any(|it| has_a_choice(free, it, wanted)) {
                true => count(free, wanted).max(*floor),
                false => free.values().sum(),
            },
        }
    }
}
