//! Labels, and the requirements that test them.

use std::fmt;

use crate::slices::lone_topology;
use crate::words::source;
use crate::{Choice, InstanceType, Node, NodeRule, Offering, Pairs, Pool, Requirement, keys};

/// The value of `key` in a map.
pub fn lookup<'a>(pairs: &'a [(String, String)], key: &str) -> Option<&'a str> {
    // Keys share long prefixes but seldom a length, so a scan reads fewer bytes than a bisection.
    pairs.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
}

/// Sets `key` in a sorted map, and keeps it sorted.
pub fn set_pair(pairs: &mut Pairs, key: &str, value: &str) {
    match pairs.binary_search_by(|(name, _)| name.as_str().cmp(key)) {
        Ok(index) => value.clone_into(&mut pairs[index].1),
        Err(index) => pairs.insert(index, (key.to_owned(), value.to_owned())),
    }
}

impl Requirement {
    /// Whether a node whose label has this value, or that lacks the label, passes.
    pub fn admits(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        let order = || {
            let [bound] = self.values.as_slice() else { return None };
            Some(value?.parse::<i64>().ok()?.cmp(&bound.parse().ok()?))
        };
        match self.operator.as_str() {
            "In" => listed(),
            "NotIn" => !listed(),
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => order().is_some_and(|order| order.is_gt()),
            "Lt" => order().is_some_and(|order| order.is_lt()),
            "Gte" => order().is_some_and(|order| order.is_ge()),
            "Lte" => order().is_some_and(|order| order.is_le()),
            _ => false,
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.operator.as_str(), self.values.as_slice()) {
            ("In", [value]) => write!(f, "{}={value}", self.key),
            (operator, []) => write!(f, "{} {operator}", self.key),
            (operator, values) => write!(f, "{} {operator} [{}]", self.key, values.join(", ")),
        }
    }
}

impl NodeRule {
    /// Whether a resource claim makes it. The labels that it tests exist only in the snapshot.
    pub fn is_of_claim(&self) -> bool {
        self.source.starts_with(source::RESOURCE_CLAIM)
    }

    /// Whether a node passes, given a way to read its labels.
    pub fn admits<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.terms.iter().any(|term| term.iter().all(|requirement| requirement.admits(label(&requirement.key))))
    }
}

impl Node {
    /// One of its labels, or its name under [`keys::NODE_NAME`].
    pub fn label(&self, key: &str) -> Option<&str> {
        if key == keys::NODE_NAME { Some(&self.name) } else { lookup(&self.labels, key) }
    }

    /// The offering that its labels name.
    pub fn choice(&self) -> Choice {
        let [instance_type, zone, capacity_type] = [keys::INSTANCE_TYPE, keys::ZONE, keys::CAPACITY_TYPE]
            .map(|key| self.label(key).unwrap_or_default().to_owned());
        Choice { instance_type, zone, capacity_type }
    }
}

/// The labels that a node would have if it were launched.
#[derive(Clone, Copy, Debug)]
pub struct OfferedLabels<'a> {
    /// The pool that launches it.
    pub pool: &'a Pool,
    /// Its instance type.
    pub instance_type: &'a InstanceType,
    /// How it is bought.
    pub offering: &'a Offering,
    /// The launch's own labels, sorted by key.
    pub extra: &'a [(String, String)],
}

impl<'a> OfferedLabels<'a> {
    /// The value of one label. What the machine is outranks what a pool or a launch calls it.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.at_launch(key).or_else(|| {
            let mut learnt = self.pool.learnt_labels(&self.instance_type.name);
            learnt.find(|(name, _)| *name == key).map(|(_, value)| value)
        })
    }

    /// The same, without the labels that its pool's nodes are known to get after they boot.
    pub fn at_launch(&self, key: &str) -> Option<&'a str> {
        match key {
            keys::ZONE => Some(self.offering.zone.as_str()).filter(|zone| !zone.is_empty()),
            keys::CAPACITY_TYPE => Some(&self.offering.capacity_type),
            keys::INSTANCE_TYPE => lookup(&self.instance_type.labels, key).or(Some(&self.instance_type.name)),
            keys::POOL => Some(&self.pool.name),
            keys::OS if self.pool.operating_system().is_some() => self.pool.operating_system(),
            _ => lookup(&self.instance_type.labels, key)
                .or_else(|| lookup(&self.pool.labels, key))
                .or_else(|| lookup(self.extra, key))
                .or_else(|| (key == keys::TPU_TOPOLOGY).then(|| lone_topology(self.instance_type))?),
        }
    }

    /// The first of the pool's requirements that the node would not meet.
    pub fn unmet_requirement(&self) -> Option<&'a Requirement> {
        self.pool.requirements.iter().find(|requirement| !requirement.admits(self.get(&requirement.key)))
    }

    /// Every label but the host name.
    pub fn to_pairs(&self) -> Pairs {
        let listed = self.instance_type.labels.iter().chain(&self.pool.labels).chain(self.extra);
        let implied = [keys::ZONE, keys::CAPACITY_TYPE, keys::INSTANCE_TYPE, keys::POOL, keys::TPU_TOPOLOGY, keys::OS];
        let mut pairs = Pairs::new();
        let learnt = self.pool.learnt_labels(&self.instance_type.name).map(|(key, _)| key);
        for key in listed.map(|(key, _)| key.as_str()).chain(implied).chain(learnt) {
            if let Some(value) = self.get(key) {
                set_pair(&mut pairs, key, value);
            }
        }
        pairs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_treats_an_absent_label_as_the_scheduler_does() {
        for (operator, values, on_five, on_absent) in [
            ("In", &["5"][..], true, false),
            ("NotIn", &["5"], false, true),
            ("Exists", &[], true, false),
            ("DoesNotExist", &[], false, true),
            ("Gt", &["4"], true, false),
            ("Gt", &["5"], false, false),
            ("Gte", &["5"], true, false),
            ("Lt", &["10"], true, false),
            ("Lte", &["4"], false, false),
            ("Gt", &["four"], false, false),
            ("Resembles", &["5"], false, false),
        ] {
            let values = values.iter().map(|value| value.to_string()).collect();
            let requirement = Requirement { key: "size".into(), operator: operator.into(), values };
            assert_eq!(
                (requirement.admits(Some("5")), requirement.admits(None)),
                (on_five, on_absent),
                "{requirement}"
            );
        }
    }
}
