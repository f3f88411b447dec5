//! The counts that decide whether claims fit a machine together.
//!
//! Where a machine's devices of one driver are all alike to the claims, that is one count for the driver, and a label
//! for each selector. Otherwise each selection is counted, and each union of selections that overlap: by Hall's theorem
//! the claims can be met exactly if none of those counts is passed.

use std::collections::{BTreeMap, BTreeSet};

use bayplan_contract::{Pairs, Resources, add_resources, keys};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::inventory::{Inventory, Kinds};
use super::uses::Wishes;
use crate::devices::{Ask, Expression, Wish};
use crate::model::claims::ClaimSpec;
use crate::model::device::Attribute;

/// Each count widens every pod's need in the planner.
const MOST_LANES_A_DRIVER: usize = 24;
/// A claim for all of a machine's devices takes this many shares, and any other one.
const SHARES: i64 = 1024;

/// Some kinds of device.
type Set = BTreeSet<usize>;

#[derive(PartialEq)]
enum Measure {
    Count(Set),
    Shares(Set),
    /// How often these counts can be had of devices with one value. The values are by kind.
    Agreeing(Vec<(Set, i64)>, Vec<Option<Attribute>>),
}

/// What one claim comes to.
#[derive(Default)]
pub(super) struct Demand {
    pub(super) need: Resources,
    /// The labels that its node must have, and should have.
    pub(super) labels: Vec<String>,
    pub(super) preferred: Vec<String>,
}

#[derive(Default)]
pub(super) struct Lanes<'a> {
    lanes: Vec<(String, Measure)>,
    labels: IndexMap<Set, String, FxBuildHasher>,
    /// Or words that follow the claim's name.
    pub(super) demands: FxHashMap<&'a ClaimSpec, Result<Demand, String>>,
}

/// A request, once one of its options is settled on.
struct Choice<'w> {
    ask: &'w Ask<'w>,
    /// What that option selects, and what it and the other options of its size do.
    first: Set,
    any: Set,
}

fn count(kinds: &Kinds, set: &Set) -> i64 {
    kinds.iter().filter(|(kind, _)| set.contains(kind)).map(|(_, count)| count).sum()
}

struct Selections<'i, 'w> {
    inventory: &'i Inventory,
    known: FxHashMap<&'w [&'w Expression], Result<Set, String>>,
}

impl<'w> Selections<'_, 'w> {
    fn of(&mut self, ask: &'w Ask<'w>) -> Result<Set, String> {
        let Inventory { kinds, remote, .. } = self.inventory;
        let select = || {
            let verdicts = Vec::from_iter(kinds.iter().map(|kind| ask.selects(kind)));
            let set = Set::from_iter((0..kinds.len()).filter(|&kind| verdicts[kind] == Ok(true)));
            match verdicts.into_iter().find_map(Result::err) {
                Some(why) if set.is_empty() => Err(format!("with a selector that {why}")),
                _ if count(remote, &set) > 0 => Err("whose devices belong to no one node".to_owned()),
                _ if set.iter().any(|&kind| kinds[kind].is_divisible) => {
                    Err("whose devices are partitioned or shared".to_owned())
                }
                _ => Ok(set),
            }
        };
        self.known.entry(&ask.selectors).or_insert_with(select).clone()
    }

    /// The first option that can be bought or, failing that, that some node could meet.
    fn choose(&mut self, options: &'w [Ask<'w>]) -> Result<Choice<'w>, String> {
        let sets: Vec<Set> = options.iter().map(|ask| self.of(ask)).collect::<Result<_, _>>()?;
        let meets = |kinds: &Kinds, option: usize| {
            count(kinds, &sets[option]) >= options[option].count.unwrap_or(1).max(1).into()
        };
        let Inventory { for_sale, nodes, .. } = self.inventory;
        let bought = (0..options.len()).find(|&option| for_sale.iter().any(|kinds| meets(kinds, option)));
        let found = || (0..options.len()).find(|&option| nodes.iter().any(|stock| meets(&stock.free, option)));
        let chosen = bought.or_else(found).unwrap_or(0);
        let ask = &options[chosen];
        let is_alike = |other: &Ask<'_>| (other.count, &other.matches) == (ask.count, &ask.matches);
        let alike = Vec::from_iter(options.iter().zip(&sets).filter(|(other, _)| is_alike(other)).map(|(_, set)| set));
        let any = Set::from_iter(alike.iter().copied().flatten().copied());
        // Several devices must all come from one option.
        let has_one_option = |kinds: &Kinds| alike.iter().any(|set| count(kinds, set) == count(kinds, &any));
        let is_exact =
            alike.len() == 1 || ask.count == Some(1) || self.inventory.machines().into_iter().all(has_one_option);
        Ok(Choice { ask, any: if is_exact { any } else { sets[chosen].clone() }, first: sets[chosen].clone() })
    }
}

impl<'a> Lanes<'a> {
    pub(super) fn new(inventory: &Inventory, wishes: &Wishes<'a>, backed: &[(String, Ask<'_>)]) -> Self {
        let (mut lanes, mut selections) = (Self::default(), Selections { inventory, known: FxHashMap::default() });
        let backed = Vec::from_iter(backed.iter().filter_map(|(name, ask)| Some((name, selections.of(ask).ok()?))));
        let mut choices = Vec::new();
        for wish in wishes.values() {
            let wish: Result<&Wish<'_>, String> = wish.as_ref().map_err(Clone::clone);
            choices.push(
                wish.and_then(|wish| {
                    wish.iter().map(|options| selections.choose(options)).collect::<Result<Vec<_>, _>>()
                }),
            );
        }
        let all = || choices.iter().flatten().flatten();
        let sets =
            all().map(|choice| &choice.any).chain(backed.iter().map(|(_, set)| set)).filter(|set| !set.is_empty());
        let mut tangled = Set::new();
        for (driver, sets) in by_driver(inventory, sets.collect()) {
            let whole = Set::from_iter(sets.iter().flat_map(|set| *set).copied());
            let backed = Vec::from_iter(backed.iter().filter(|(_, set)| sets.contains(set)));
            let is_uniform =
                |kinds: &Kinds| sets.iter().all(|set| [0, count(kinds, &whole)].contains(&count(kinds, set)));
            let is_simple =
                backed.iter().all(|(_, set)| *set == whole) && inventory.machines().into_iter().all(is_uniform);
            let Some(counted) = (if is_simple { Some(vec![whole.clone()]) } else { unions(&sets) }) else {
                tangled.extend(whole);
                continue;
            };
            // A resource that a class backs is that class's count, so that both kinds of pod draw on it.
            lanes.lanes.extend(backed.iter().map(|(name, set)| ((*name).clone(), Measure::Count(set.clone()))));
            for set in counted.into_iter().filter(|set| backed.iter().all(|(_, other)| other != set)) {
                let suffix = if set == whole { String::new() } else { format!("#{}", lanes.lanes.len()) };
                lanes.lanes.push((format!("{}{driver}{suffix}", keys::DEVICES), Measure::Count(set)));
            }
            if all().any(|choice| choice.ask.count.is_none() && !choice.any.is_disjoint(&whole)) {
                lanes.lanes.push((format!("device-shares/{driver}"), Measure::Shares(whole)));
            }
        }
        for (spec, choices) in wishes.keys().zip(choices) {
            let demand =
                choices.and_then(|choices| match choices.iter().all(|choice| choice.any.is_disjoint(&tangled)) {
                    true => Ok(lanes.demand(&choices, inventory)),
                    false => Err("whose devices too many different selectors divide".to_owned()),
                });
            lanes.demands.insert(spec, demand);
        }
        lanes
    }

    fn demand(&mut self, choices: &[Choice<'_>], inventory: &Inventory) -> Demand {
        let (mut demand, mut agreeing) = (Demand::default(), BTreeMap::<_, Vec<_>>::new());
        for Choice { ask, first, any } in choices {
            demand.labels.push(self.label(any, ask));
            demand.preferred.extend((first != any).then(|| self.label(first, ask)));
            for (name, measure) in self.lanes.iter().filter(|_| !any.is_empty()) {
                let amount = match (measure, ask.count) {
                    (Measure::Count(set), count) if any.is_subset(set) => count.unwrap_or(1).into(),
                    (Measure::Shares(set), count) if any.is_subset(set) => {
                        count.map_or(SHARES, |count| count.min(1).into())
                    }
                    _ => continue,
                };
                add_resources(&mut demand.need, &[(name.clone(), amount)], 1);
            }
            for constraint in ask.matches.iter().filter(|_| ask.count != Some(0)) {
                agreeing.entry(*constraint).or_default().push((any.clone(), i64::from(ask.count.unwrap_or(1))));
            }
        }
        for ((_, attribute), parts) in agreeing {
            let measure = Measure::Agreeing(
                parts,
                inventory.kinds.iter().map(|kind| kind.attribute(attribute).cloned()).collect(),
            );
            let lane = self.lanes.iter().position(|(_, known)| *known == measure).unwrap_or_else(|| {
                self.lanes.push((format!("sets-of-devices-with-one/{attribute}#{}", self.lanes.len()), measure));
                self.lanes.len() - 1
            });
            add_resources(&mut demand.need, &[(self.lanes[lane].0.clone(), 1)], 1);
        }
        demand
    }

    /// The label of the machines that have a device of the set. It reads well in a reason.
    fn label(&mut self, set: &Set, ask: &Ask<'_>) -> String {
        let (mut label, number) = (ask.describe(), self.labels.len());
        if set.is_empty() {
            return format!("{label} ");
        }
        if self.labels.values().any(|other| *other == label) {
            label = format!("{label} (#{number})");
        }
        self.labels.entry(set.clone()).or_insert(label).clone()
    }

    pub(super) fn labels(&self, kinds: &Kinds) -> Pairs {
        self.labels
            .iter()
            .filter(|(set, _)| count(kinds, set) > 0)
            .map(|(_, key)| (key.clone(), String::new()))
            .collect()
    }

    /// What a machine has left of each count.
    pub(super) fn offered(&self, all: &Kinds, free: &Kinds) -> Resources {
        let amount = |measure: &Measure| match measure {
            Measure::Count(set) => count(free, set),
            Measure::Shares(set) => SHARES * count(all, set).min(1) - i64::from(count(free, set) < count(all, set)),
            Measure::Agreeing(parts, values) => {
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
        };
        self.lanes.iter().map(|(name, measure)| (name.clone(), amount(measure))).collect()
    }
}

/// The sets by driver. Drivers whose devices are in one set count as one, under the first of their names.
fn by_driver<'i, 's>(inventory: &'i Inventory, sets: BTreeSet<&'s Set>) -> BTreeMap<&'i str, BTreeSet<&'s Set>> {
    let mut families: Vec<(BTreeSet<&str>, BTreeSet<&Set>)> = Vec::new();
    for set in sets {
        let (mut drivers, mut members) =
            (BTreeSet::from_iter(set.iter().map(|&it| &*inventory.kinds[it].driver)), BTreeSet::from([set]));
        for (others, more) in Vec::from_iter(families.extract_if(.., |(others, _)| !others.is_disjoint(&drivers))) {
            drivers.extend(others);
            members.extend(more);
        }
        families.push((drivers, members));
    }
    families.into_iter().filter_map(|(mut drivers, sets)| Some((drivers.pop_first()?, sets))).collect()
}

/// The sets, with every union of some that overlap. None if those are too many.
fn unions(sets: &BTreeSet<&Set>) -> Option<Vec<Set>> {
    let (mut all, mut at) = (Vec::from_iter(sets.iter().copied().cloned()), 0);
    while let Some(next) = all.get(at).cloned() {
        for union in sets.iter().filter(|set| !set.is_disjoint(&next)).map(|set| *set | &next) {
            all.extend((!all.contains(&union)).then_some(union));
        }
        (all.len() <= MOST_LANES_A_DRIVER).then(|| at += 1)?;
    }
    Some(all)
}
