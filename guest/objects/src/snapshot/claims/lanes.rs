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
use super::measure::{Measure, SHARES, Set, count, has_a_choice};
use super::uses::Wishes;
use crate::devices::{Ask, Expression, Wish};
use crate::model::claims::ClaimSpec;

/// Each count widens every pod's need in the planner.
const MOST_LANES_A_DRIVER: usize = 24;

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
    /// Those options, if some machine has devices of several and the request must be met from one.
    apart: Vec<Set>,
}

impl Choice<'_> {
    /// A request for all takes at least one.
    fn size(&self) -> i64 {
        self.ask.count.unwrap_or(1).into()
    }
}

/// The claims of some pods that are alike.
pub(super) struct Claimant<'a> {
    pub(super) claims: Vec<&'a ClaimSpec>,
    pub(super) is_waiting: bool,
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
        let first = sets[chosen].clone();
        Ok(match ask.count {
            _ if is_exact => Choice { ask, first, any, apart: Vec::new() },
            Some(2..) if ask.matches.is_empty() => {
                Choice { ask, first, any, apart: alike.into_iter().cloned().collect() }
            }
            _ => Choice { ask, any: first.clone(), first, apart: Vec::new() },
        })
    }
}

impl<'a> Lanes<'a> {
    pub(super) fn new(
        inventory: &Inventory,
        wishes: &Wishes<'a>,
        claimants: &[Claimant<'_>],
        backed: &[(String, Ask<'_>)],
    ) -> Self {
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
        let of_claim = |spec: &&ClaimSpec| wishes.get_index_of(spec).and_then(|index| choices[index].as_ref().ok());
        let picks =
            |each: &Claimant<'_>| (each.is_waiting, each.claims.iter().filter_map(of_claim).flatten().collect());
        lanes.add_contests(inventory, &Vec::from_iter(claimants.iter().map(picks)));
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

    /// `picks` has each claimant's requests, after whether it waits. Those that run have their devices already.
    fn add_contests(&mut self, inventory: &Inventory, picks: &[(bool, Vec<&Choice<'_>>)]) {
        let waiting = picks.iter().filter(|(is_waiting, _)| *is_waiting).flat_map(|(_, choices)| choices);
        let sets = BTreeSet::from_iter(waiting.filter(|choice| choice.size() > 0).map(|choice| &choice.any));
        let machines = inventory.machines();
        for &wanted in sets.iter().take(MOST_LANES_A_DRIVER) {
            let is_rival = |set: &&Set| machines.iter().any(|kinds| has_a_choice(kinds, set, wanted));
            let rivals = Vec::from_iter(sets.iter().copied().filter(is_rival).cloned());
            let (Some(&kind), false) = (wanted.first(), rivals.is_empty()) else { continue };
            let need = |choices: &[&Choice<'_>]| {
                choices.iter().filter(|it| !it.any.is_disjoint(wanted)).map(|it| it.size()).sum()
            };
            let floor = picks.iter().map(|(_, choices)| need(choices)).max().unwrap_or(0);
            let name = format!("{}{}#{}", keys::DEVICES, inventory.kinds[kind].driver, self.lanes.len());
            self.lanes.push((name, Measure::Contested { wanted: wanted.clone(), rivals, floor }));
        }
    }

    fn demand(&mut self, choices: &[Choice<'_>], inventory: &Inventory) -> Demand {
        let (mut demand, mut agreeing) = (Demand::default(), BTreeMap::<_, Vec<_>>::new());
        for choice @ Choice { ask, first, any, apart } in choices {
            demand.labels.push(self.label(any, ask));
            demand.preferred.extend((first != any).then(|| self.label(first, ask)));
            for (name, measure) in self.lanes.iter().filter(|_| !any.is_empty()) {
                let amount = match (measure, ask.count) {
                    (Measure::Count(set), _) if any.is_subset(set) => choice.size(),
                    (Measure::Contested { wanted, .. }, _) if !any.is_disjoint(wanted) => choice.size(),
                    (Measure::Shares(set), count) if any.is_subset(set) => {
                        count.map_or(SHARES, |count| count.min(1).into())
                    }
                    _ => continue,
                };
                add_resources(&mut demand.need, &[(name.clone(), amount)], 1);
            }
            if !apart.is_empty() {
                self.count_one(&mut demand, "option", Measure::OneOption(apart.clone(), choice.size()));
            }
            for constraint in ask.matches.iter().filter(|_| ask.count != Some(0)) {
                agreeing.entry(*constraint).or_default().push((any.clone(), choice.size()));
            }
        }
        for ((_, attribute), parts) in agreeing {
            let measure = Measure::Agreeing(
                parts,
                inventory.kinds.iter().map(|kind| kind.attribute(attribute).cloned()).collect(),
            );
            self.count_one(&mut demand, attribute, measure);
        }
        demand
    }

    /// Adds one set of devices that must have `shared` in common.
    fn count_one(&mut self, demand: &mut Demand, shared: &str, measure: Measure) {
        let lane = self.lanes.iter().position(|(_, known)| *known == measure).unwrap_or_else(|| {
            self.lanes.push((format!("sets-of-devices-with-one/{shared}#{}", self.lanes.len()), measure));
            self.lanes.len() - 1
        });
        add_resources(&mut demand.need, &[(self.lanes[lane].0.clone(), 1)], 1);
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
        self.lanes.iter().map(|(name, measure)| (name.clone(), measure.amount(all, free))).collect()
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
