//! Picks the pods that a rule's refusals do not apply to, and gives them groups of their own.

use std::collections::BTreeMap;

use bayplan_contract::{Pod, Snapshot};
use rustc_hash::FxHashMap;

use super::Rules;

/// The snapshot with those pods regrouped, if there are any. Pod ids stay.
pub(super) fn split(rules: &mut Rules<'_>, snapshot: &Snapshot) -> Option<Snapshot> {
    // By pod: the rules that it is excepted from.
    let mut excepted = BTreeMap::<usize, Vec<&str>>::new();
    for ruling in rules.rulings.iter().filter(|it| !it.exceptions.is_empty()) {
        let counts = FxHashMap::from_iter(ruling.exceptions.iter().copied());
        let is_refused =
            |pod: &Pod| rules.of_group(pod.group as usize).iter().any(|&it| rules.refusals[it].0.rule == ruling.rule);
        let counted = |(_, pod): &(usize, &Pod)| !pod.terminating && counts.contains_key(&pod.group) && is_refused(pod);
        let mut pods = Vec::from_iter(snapshot.pods.iter().enumerate().filter(counted));
        // Those that are there already come first, node by node, so that the choice stands from pass to pass.
        pods.sort_by_cached_key(|(_, pod)| {
            let node = pod.nominated.or(pod.node);
            let is_there = |node| rules.refusing_on(pod.group as usize, node).any(|(it, _)| it.rule == ruling.rule);
            (!node.is_some_and(is_there), pod.node.is_some() && pod.nominated.is_some(), node)
        });
        let mut taken = FxHashMap::<_, u32>::default();
        for (id, pod) in pods {
            let group = &snapshot.groups[pod.group as usize];
            let taken = taken.entry((&group.namespace, group.owner().map(|it| (it.kind, it.name)))).or_default();
            if *taken < counts[&pod.group] && group.stands_in_for().is_none() {
                *taken += 1;
                excepted.entry(id).or_default().push(&ruling.rule);
            }
        }
    }
    let mut split = (!excepted.is_empty()).then(|| snapshot.clone())?;
    let mut groups = FxHashMap::default();
    for (id, from) in excepted {
        let origin = snapshot.pods[id].group as usize;
        split.pods[id].group = *groups.entry((origin, from)).or_insert_with_key(|(_, from)| {
            let applies = |&&index: &&usize| !from.contains(&rules.refusals[index].0.rule.as_str());
            rules.of_groups.push(rules.of_groups[origin].iter().filter(applies).copied().collect());
            split.groups.push(snapshot.groups[origin].clone());
            split.groups.len() as u32 - 1
        });
    }
    Some(split)
}
