//! What the nodes of one pool and type have in common that the catalog does not say.
//!
//! A wrong lesson can keep a type from being bought, and so from correcting it. So one broken or hand-labelled node
//! must teach as little as it can.

use std::collections::BTreeSet;

use bayplan_contract::internal::{KUBELET_RESOURCES, is_divided, set_amount};
use bayplan_contract::{InstanceType, Pairs, Pool, Resources, Timestamp, amount, keys, lookup, set_pair};

use crate::devices::Published;
use crate::lessons::{DAY, Lesson};
use crate::{Device, Node};

/// Labels are compared among this many of the newest nodes.
const MOST_COMPARED: usize = 8;
/// A label whose name holds one of these depends on the node or on how it was bought, and not on its type.
const OF_THE_NODE: [&str; 12] = [
    "bayplan.dev/",
    "karpenter.sh/",
    "hostname",
    "zone",
    "rack",
    "network-node",
    "capacitytype",
    "capacity-type",
    "spot",
    "preemptible",
    "scalesetpriority",
    "exclude-from",
];

pub(super) struct Sibling<'a> {
    pub(super) node: &'a Node,
    pub(super) instance_type: &'a str,
    /// Whether its agents have had their time to add labels and devices.
    pub(super) is_settled: bool,
    pub(super) published: Option<&'a Published<'a>>,
}

pub(super) struct Siblings<'s> {
    /// The newest first.
    pub(super) nodes: &'s [Sibling<'s>],
    pub(super) listed: &'s InstanceType,
    pub(super) pool: &'s Pool,
    pub(super) now: Timestamp,
}

impl Siblings<'_> {
    fn settled(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|it| it.is_settled).map(|it| it.node).take(MOST_COMPARED)
    }

    fn newest(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().map(|it| it.node).take(MOST_COMPARED)
    }

    pub(super) fn teach(&self, former: Lesson) -> Lesson {
        let is_there = |name: &str| self.nodes.iter().any(|it| it.node.meta.name == name);
        let node = if is_there(&former.node) { &former.node } else { &self.nodes[0].node.meta.name };
        let mut lesson = Lesson { node: node.clone(), day: self.now / DAY, ..Lesson::default() };
        // A node that was too small is soon removed, and its larger siblings must not then have another bought.
        let is_fresh = lesson.day - former.day <= 1 && !is_there(&former.node);
        for resource in KUBELET_RESOURCES {
            let offers = self.nodes.iter().map(|it| (amount(&it.node.allocatable, resource), &it.node.meta.name));
            let Some((mut least, name)) = offers.clone().filter(|(offer, _)| *offer > 0).min() else { continue };
            let earlier = amount(&former.allocatable, resource);
            if is_fresh && (1..least).contains(&earlier) {
                (least, lesson.node, lesson.day) = (earlier, former.node.clone(), former.day);
            } else if lesson.day != former.day || !is_fresh {
                let stands_out = offers.clone().any(|(offer, _)| offer > least);
                stands_out.then(|| lesson.node.clone_from(name));
            }
            if least != amount(&self.listed.allocatable, resource) {
                set_amount(&mut lesson.allocatable, resource, least);
            }
        }
        self.devices(&former.allocatable).iter().for_each(|(name, it)| set_amount(&mut lesson.allocatable, name, *it));
        lesson.devices = self.published(&former.devices);
        self.labels(former, &mut lesson);
        lesson
    }

    /// The slices of the node that has published most. Those of a node that is still starting may only add to what is known.
    fn published(&self, former: &[Device]) -> Vec<Device> {
        let whole = |published: &Published<'_>| {
            let devices = published.devices().map(|(_, device)| device);
            Vec::from_iter(devices.filter(|it| published.is_whole(&it.driver) && !it.is_divisible).cloned())
        };
        let newest = self.nodes.iter().take(MOST_COMPARED).rev().filter_map(|sibling| sibling.published);
        let most = newest.max_by_key(|published| published.devices().count()).map(whole).unwrap_or_default();
        if most.len() >= former.len() || self.settled().count() > 1 { most } else { former.to_vec() }
    }

    /// The devices of which there are more or fewer than listed. Capacity counts those that are unhealthy too.
    fn devices(&self, former: &Resources) -> Resources {
        let reported = self.newest().flat_map(|node| &node.capacity);
        let names = reported.chain(former).chain(&self.listed.allocatable).map(|(name, _)| name.as_str());
        let is_device = |name: &&str| !KUBELET_RESOURCES.contains(name) && !name.starts_with("attachable-volumes");
        let learn = |name: &str| {
            let (listed, settled) = (amount(&self.listed.allocatable, name), self.settled().count());
            let most = self.nodes.iter().map(|it| amount(&it.node.capacity, name)).max().unwrap_or(0);
            let is_split = self.newest().all(|node| is_divided(&node.capacity, name));
            let real = if most > listed {
                Some(most).filter(|_| self.settled().all(|node| amount(&node.capacity, name) > 0))
            } else if is_split || most > 0 && settled > 1 {
                Some(most)
            } else {
                former.iter().find(|(known, _)| known == name && settled == 0).map(|(_, count)| *count)
            };
            real.filter(|real| *real != listed).map(|real| (name.to_owned(), real))
        };
        names.filter(is_device).collect::<BTreeSet<_>>().into_iter().filter_map(learn).collect()
    }

    fn may_belong_to_type(&self, node: &Node, (key, value): &(String, String)) -> bool {
        let name = key.to_ascii_lowercase();
        lookup(&self.listed.labels, key).is_none()
            && lookup(&self.pool.labels, key).is_none()
            && self.pool.requirements.iter().all(|requirement| requirement.key != *key)
            && key != keys::INSTANCE_TYPE
            && *value != node.meta.name
            && !OF_THE_NODE.iter().any(|word| name.contains(word))
    }

    fn labels(&self, former: Lesson, lesson: &mut Lesson) {
        let has = |node: &Node, (key, value): &(String, String)| node.meta.label(key) == Some(value);
        let own = |node: &Node| {
            Pairs::from_iter(node.meta.labels.iter().filter(|it| self.may_belong_to_type(node, it)).cloned())
        };
        lesson.refuted = former.refuted;
        if let Some(newest) = self.settled().next() {
            lesson.labels = own(newest);
            lesson.labels.retain(|label| self.settled().all(|node| has(node, label)));
            for (key, value) in former.labels.iter().filter(|label| !self.settled().all(|node| has(node, label))) {
                lesson.refuted.insert(format!("{key}={value}"), self.now);
            }
        } else {
            // Young nodes may have yet to get some, so they only add to what is known.
            lesson.labels = former.labels;
            let oldest = self.newest().last().map(own).unwrap_or_default();
            oldest.iter().for_each(|(key, value)| set_pair(&mut lesson.labels, key, value));
            lesson
                .labels
                .retain(|(key, value)| self.newest().all(|it| it.meta.label(key).is_none_or(|it| it == value)));
        }
        // Only a node that came later can show that a label does come after all.
        lesson.refuted.retain(|label, at| {
            let later = || self.newest().filter(|node| node.meta.created_at > Some(*at));
            let has_come =
                label.split_once('=').is_some_and(|(key, it)| later().any(|node| node.meta.label(key) == Some(it)));
            !has_come && self.now - *at < super::KEPT_FOR_DAYS * DAY
        });
        if !lesson.refuted.is_empty() {
            lesson.labels.retain(|(key, value)| !lesson.refuted.contains_key(&format!("{key}={value}")));
        }
    }
}
