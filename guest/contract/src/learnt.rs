//! What a pool's nodes and its node class show of its next node, beyond its row in the catalog. It travels in `extensions`.
//!
//! A type's own `allocatable` is the least that it has offered in any pool, for policies that read nothing else.

use std::borrow::Cow;

use crate::internal::{KUBELET_RESOURCES, set_amount};
use crate::{InstanceType, OfferedLabels, Pairs, Pool, Resources, add_resources, set_pair};

/// Of a pool, each with `TYPE/NAME`.
const LABEL: &str = "learnt-label/";
const AMOUNT: &str = "learnt-amount/";
/// Of a pool, with `TYPE/`: the node that showed it.
const SOURCE: &str = "learnt-from/";
/// Of a pool, with `NAMESPACE.NAME/RESOURCE`.
const STATIC_POD: &str = "static-pod/";
/// Of a pool.
const OPERATING_SYSTEM: &str = "operating-system";
/// Of a type, with a resource: what the catalog lists, where some pool's nodes offer less.
const LISTED: &str = "listed/";

/// Stands for every instance type of a pool.
#[doc(hidden)]
pub const ANY_TYPE: &str = "*";

/// The pairs whose keys start with these parts, less that start. Offers are many, so this allocates nothing.
fn under<'a, const N: usize>(pairs: &'a Pairs, parts: [&'a str; N]) -> impl Iterator<Item = (&'a str, &'a str)> {
    let first = pairs.partition_point(|(key, _)| key.bytes().lt(parts.into_iter().flat_map(str::bytes)));
    pairs[first..].iter().map_while(move |(key, value)| {
        Some((parts.into_iter().try_fold(key.as_str(), str::strip_prefix)?, value.as_str()))
    })
}

fn amounts<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> impl Iterator<Item = (&'a str, i64)> {
    pairs.filter_map(|(name, amount)| Some((name, amount.parse().ok()?)))
}

impl Pool {
    fn learnt<'a>(&'a self, what: &'a str, instance_type: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let of = move |name| under(&self.extensions, [what, name, "/"]);
        of(ANY_TYPE).chain(of(instance_type))
    }

    /// The labels that its nodes of a type get after they boot. Only those that some pod tests are known.
    pub fn learnt_labels<'a>(&'a self, instance_type: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.learnt(LABEL, instance_type)
    }

    /// The resources that its nodes of some type have more or less of than the catalog says.
    pub fn learnt_resources(&self) -> impl Iterator<Item = &str> {
        under(&self.extensions, [AMOUNT]).filter_map(|(name, _)| Some(name.split_once('/')?.1))
    }

    /// The node that showed what its nodes of a type are like.
    pub fn learnt_from<'a>(&'a self, instance_type: &'a str) -> Option<&'a str> {
        self.learnt(SOURCE, instance_type).last().map(|(_, node)| node)
    }

    #[doc(hidden)]
    pub fn has_lesson_on(&self, instance_type: &str) -> bool {
        under(&self.extensions, [SOURCE, instance_type, "/"]).next().is_some()
    }

    /// What its node class boots, if that outranks the label of its instance types.
    pub fn operating_system(&self) -> Option<&str> {
        crate::lookup(&self.extensions, OPERATING_SYSTEM)
    }

    #[doc(hidden)]
    pub fn set_operating_system(&mut self, name: &str) {
        set_pair(&mut self.extensions, OPERATING_SYSTEM, name);
    }

    /// What the static pods of each of its nodes request: the pod's name, a resource and its amount.
    pub fn static_requests(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        amounts(under(&self.extensions, [STATIC_POD]))
            .filter_map(|(name, amount)| name.split_once('/').map(|(pod, resource)| (pod, resource, amount)))
    }

    #[doc(hidden)]
    pub fn set_learnt(&mut self, instance_type: &str, node: Option<&str>, allocatable: &Resources, labels: &Pairs) {
        let mut set = |what: &str, name: &str, value: &str| {
            set_pair(&mut self.extensions, &[what, instance_type, "/", name].concat(), value);
        };
        node.into_iter().for_each(|node| set(SOURCE, "", node));
        allocatable.iter().for_each(|(name, amount)| set(AMOUNT, name, &amount.to_string()));
        labels.iter().for_each(|(key, value)| set(LABEL, key, value));
    }

    #[doc(hidden)]
    pub fn set_static_pod(&mut self, name: &str, requests: &Resources) {
        for (resource, amount) in requests {
            set_pair(&mut self.extensions, &[STATIC_POD, name, "/", resource].concat(), &amount.to_string());
        }
    }

    #[doc(hidden)]
    pub fn retain_learnt_labels(&mut self, keep: impl Fn(&str) -> bool) {
        self.extensions.retain(|(key, _)| {
            key.strip_prefix(LABEL).and_then(|rest| rest.split_once('/')).is_none_or(|(_, label)| keep(label))
        });
    }
}

impl InstanceType {
    /// What it offers by the catalog, before anything was learnt.
    pub fn listed_allocatable(&self) -> Cow<'_, Resources> {
        let mut listed = Cow::Borrowed(&self.allocatable);
        amounts(under(&self.extensions, [LISTED])).for_each(|(name, amount)| set_amount(listed.to_mut(), name, amount));
        listed
    }

    #[doc(hidden)]
    pub fn shrink_to(&mut self, resource: &str, amount: i64) {
        if amount < crate::amount(&self.allocatable, resource) {
            let listed = crate::amount(&self.listed_allocatable(), resource);
            set_pair(&mut self.extensions, &[LISTED, resource].concat(), &listed.to_string());
            set_amount(&mut self.allocatable, resource, amount);
        }
    }
}

impl<'a> OfferedLabels<'a> {
    fn with_learnt(&self, mut resources: Cow<'a, Resources>, applies: fn(&str) -> bool) -> Cow<'a, Resources> {
        let learnt = amounts(self.pool.learnt(AMOUNT, &self.instance_type.name)).filter(|(name, _)| applies(name));
        learnt.for_each(|(name, amount)| set_amount(resources.to_mut(), name, amount));
        resources
    }

    /// What the node would report as allocatable, going by its pool's nodes of the same type.
    pub fn allocatable(&self) -> Cow<'a, Resources> {
        self.with_learnt(self.instance_type.listed_allocatable(), |_| true)
    }

    /// What it would count against its pool's limits. Its devices may be shared or split.
    pub fn capacity(&self) -> Cow<'a, Resources> {
        self.with_learnt(Cow::Borrowed(&self.instance_type.capacity), |name| !KUBELET_RESOURCES.contains(&name))
    }

    /// Its allocatable, less what its static pods would take.
    pub fn room(&self) -> Cow<'a, Resources> {
        let mut room = self.allocatable();
        for (_, resource, amount) in self.pool.static_requests() {
            add_resources(room.to_mut(), &[(resource.to_owned(), amount)], -1);
        }
        room
    }
}
