//! kube-scheduler's default scores, with their default weights. Images are not modelled.

use bayplan_contract::words::{effect, topology};
use bayplan_contract::{amount, keys};

use super::filters::{Counts, count};
use super::layout::{Class, Host, Layout};

/// The spread that the pods of a ReplicaSet or StatefulSet get when they state none: each key, with its skew.
const DEFAULT_SPREAD: [(&str, u32); 2] = [(keys::HOSTNAME, 3), (keys::ZONE, 5)];

/// The total score of each of `hosts`.
pub(super) fn scores(class: &Class, hosts: &[&Host], layout: &Layout) -> Vec<i64> {
    let shape = class.shape();
    let each = |score: &dyn Fn(&Host) -> i64| -> Vec<i64> { hosts.iter().map(|host| score(host)).collect() };
    let preferred = each(&|host| {
        let met = shape.node_rules.iter().filter(|rule| rule.weight > 0 && rule.admits(|key| host.label(key)));
        met.map(|rule| i64::from(rule.weight)).sum()
    });
    let shunned = each(&|host| {
        let soft = host.taints.iter().filter(|taint| taint.effect == effect::PREFER_NO_SCHEDULE);
        soft.filter(|taint| !shape.tolerations.iter().any(|it| it.tolerates(taint))).count() as i64
    });
    let mut totals = each(&|host| emptiness_and_balance(class, host));
    for (weight, scores) in [
        (2, share_of_best(preferred)),
        (-3, share_of_best(shunned)),
        (2, spread(class, hosts, layout)),
        (2, company(class, hosts, layout)),
    ] {
        totals.iter_mut().zip(scores).for_each(|(total, score)| *total += weight * score);
    }
    totals
}

fn share_of_best(scores: Vec<i64>) -> Vec<i64> {
    let best = scores.iter().copied().max().unwrap_or(0).max(1);
    scores.into_iter().map(|score| 100 * score / best).collect()
}

/// `LeastAllocated` and `BalancedAllocation`.
fn emptiness_and_balance(class: &Class, host: &Host) -> i64 {
    let [cpu, memory] = [keys::CPU, keys::MEMORY].map(|name| {
        let requested = amount(&host.requested, name).saturating_add(amount(&class.shape().requests, name));
        (requested as f64 / amount(&host.allocatable, name).max(1) as f64).min(1.0)
    });
    (100.0 - 50.0 * (cpu + memory)) as i64 + (100.0 - 50.0 * (cpu - memory).abs()) as i64
}

/// `PodTopologySpread`.
fn spread(class: &Class, hosts: &[&Host], layout: &Layout) -> Vec<i64> {
    let stated = || class.shape().topology.iter().filter(|rule| rule.kind == topology::SPREAD);
    let soft = stated().filter(|rule| rule.weight > 0);
    let mut rules: Vec<_> = soft.map(|rule| (&*rule.key, rule.max_skew, count(class, rule, layout))).collect();
    let owner = class.meta.owner.as_ref().filter(|owner| matches!(&*owner.kind, "ReplicaSet" | "StatefulSet"));
    for (key, skew) in DEFAULT_SPREAD.into_iter().filter(|_| owner.is_some() && stated().next().is_none()) {
        let is_sibling =
            |other: &Class| other.meta.owner.as_ref() == owner && other.meta.namespace == class.meta.namespace;
        let mut counts = Counts::default();
        for (host, census) in layout.placed().filter(|(other, _)| is_sibling(other)).flat_map(|(_, hosts)| hosts) {
            host.label(key).into_iter().for_each(|domain| *counts.entry(domain).or_default() += census.live);
        }
        rules.push((key, skew, counts));
    }
    let mut crowding = vec![0.0; hosts.len()];
    for (key, skew, counts) in &rules {
        let domains: Counts = hosts.iter().filter_map(|host| Some((host.label(key)?, 0))).collect();
        let weight = (domains.len() as f64 + 2.0).ln();
        for (sum, domain) in crowding.iter_mut().zip(hosts).filter_map(|(sum, host)| Some((sum, host.label(key)?))) {
            *sum += counts.get(domain).copied().unwrap_or(0) as f64 * weight + f64::from(skew - 1);
        }
    }
    let crowding: Vec<i64> = crowding.into_iter().map(|sum: f64| sum.round() as i64).collect();
    let (least, most) = bounds(&crowding);
    crowding.into_iter().map(|each| if most == 0 { 100 } else { 100 * (most + least - each) / most }).collect()
}

/// `InterPodAffinity`, for the pod's own preferences.
fn company(class: &Class, hosts: &[&Host], layout: &Layout) -> Vec<i64> {
    let mut sums = vec![0; hosts.len()];
    for rule in class.shape().topology.iter().filter(|rule| rule.weight > 0 && rule.kind != topology::SPREAD) {
        let (counts, sign) = (count(class, rule, layout), if rule.kind == topology::AFFINITY { 1 } else { -1 });
        for (sum, host) in sums.iter_mut().zip(hosts) {
            let met = host.label(&rule.key).and_then(|domain| counts.get(domain)).copied().unwrap_or(0);
            *sum += sign * i64::from(rule.weight) * met;
        }
    }
    let (least, most) = bounds(&sums);
    sums.into_iter().map(|sum| 100 * (sum - least) / (most - least).max(1)).collect()
}

fn bounds(scores: &[i64]) -> (i64, i64) {
    (scores.iter().copied().min().unwrap_or(0), scores.iter().copied().max().unwrap_or(0))
}
