//! What a user should know about the input, short of an error.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::Kind;

/// Something that makes a plan less sure than it looks. It displays as one sentence.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Warning {
    /// Objects that others refer to are not in the input.
    Missing {
        /// Their kind.
        kind: Kind,
        /// How many are missing.
        count: usize,
        /// The key of the first.
        example: String,
    },
    /// A pool tests a label of the machine that no instance type has.
    UnknownLabel {
        /// The pool.
        pool: String,
        /// The label.
        key: String,
        /// Whether a node without the label fails the test, so that the pool can launch nothing.
        is_needed: bool,
    },
    /// No instance type meets the requirements of the pool with this name.
    NoMatchingType(String),
    /// A buffer or a request does not say what room it wants.
    NoRoom {
        /// Its kind and key.
        owner: String,
        /// What it lacks.
        why: String,
    },
    /// The commitment with this name covers no instance type.
    IdleCommitment(String),
    /// A NodePool is ignored, because a Pool has its name.
    ShadowedNodePool(String),
    /// The built-in prices are for another region than this zone's.
    OtherRegion(String),
    /// The cluster is on this cloud, whose machines the built-in catalog lacks.
    OtherCloud(String),
    /// A figure of a node class's kubelet is no quantity.
    UnreadFigure {
        /// The class.
        class: String,
        /// The field, under `spec.kubelet`.
        field: String,
    },
    /// The size of the capacity reservation with this id is not known.
    UncountedReservation(String),
    /// The NodeOverlay with this name is for some pools only.
    PartialOverlay(String),
    /// A waiting pod needs more ephemeral storage than the built-in EC2 types leave it.
    SmallDisk {
        /// The size of their disk.
        gib: u32,
    },
}

impl Warning {
    /// Whether it says that a pool can launch nothing.
    pub fn voids_a_pool(&self) -> bool {
        matches!(self, Self::NoMatchingType(_) | Self::UnknownLabel { is_needed: true, .. })
    }

    /// The kind that a fuller dump would have held, if that is the cause.
    pub fn missing_kind(&self) -> Option<Kind> {
        match self {
            Self::Missing { kind, .. } => Some(*kind),
            _ => None,
        }
    }
}

/// The keys of objects that were looked for and not found.
#[derive(Default)]
pub(crate) struct Absences(BTreeMap<Kind, BTreeSet<String>>);

impl Absences {
    pub(crate) fn note(&mut self, kind: Kind, key: &str) {
        self.0.entry(kind).or_default().insert(key.to_owned());
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        other.0.into_iter().for_each(|(kind, keys)| self.0.entry(kind).or_default().extend(keys));
    }

    /// One warning for each kind.
    pub(crate) fn warnings(self) -> impl Iterator<Item = Warning> {
        let summary = |(kind, mut keys): (Kind, BTreeSet<String>)| {
            Some(Warning::Missing { kind, count: keys.len(), example: keys.pop_first()? })
        };
        self.0.into_iter().filter_map(summary)
    }
}

fn consequence(kind: Kind) -> &'static str {
    match kind {
        Kind::Node => "pods that are bound to a missing node are left out",
        Kind::Namespace => "namespace selectors see only a missing namespace's name",
        Kind::DaemonSet => "a missing DaemonSet is inferred from its pods, which do not show its node affinity",
        Kind::PersistentVolumeClaim | Kind::PersistentVolume => {
            "a pod whose volume is missing is neither placed nor moved"
        }
        Kind::StorageClass => "claims of a missing class are taken to work in any zone",
        Kind::RuntimeClass => "a missing class adds no overhead",
        Kind::PriorityClass => "pods of a missing class get priority 0",
        Kind::ResourceClaim | Kind::ResourceClaimTemplate | Kind::DeviceClass => {
            "a pod whose claim needs it is neither placed nor moved"
        }
        Kind::PodGroup => "its pods are planned one by one",
        Kind::Pool => "its nodes are planned without its requirements, limits and budgets",
        _ => "the plan does without",
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing { kind, count: 1, example } => {
                write!(f, "{kind} {example} is not in the input: {}", consequence(*kind))
            }
            Self::Missing { kind, count, example } => {
                write!(f, "{kind} {example} and {} more are not in the input: {}", count - 1, consequence(*kind))
            }
            Self::UnknownLabel { pool, key, is_needed: false } => write!(
                f,
                "pool {pool} excludes by the label {key}, which no instance type of the catalog has, so that \
                 excludes nothing"
            ),
            Self::UnknownLabel { pool, key, is_needed: true } => write!(
                f,
                "pool {pool} requires the label {key}, which no instance type of the catalog has, so it can launch \
                 nothing; drop the requirement, or supply InstanceTypes that have the label"
            ),
            Self::NoMatchingType(pool) => {
                write!(f, "no instance type meets the requirements of pool {pool}, so it can launch nothing")
            }
            Self::NoRoom { owner, why } => write!(f, "{owner} gets no room: {why}"),
            Self::IdleCommitment(name) => write!(
                f,
                "Commitment {name} covers nothing: no instance type meets its requirements, or one earlier by name covers them all"
            ),
            Self::ShadowedNodePool(name) => write!(f, "NodePool {name} is ignored, because a Pool has the same name"),
            Self::SmallDisk { gib } => write!(
                f,
                "a pod needs more ephemeral storage than the {gib} GiB disk of the built-in EC2 types leaves; \
                 give your nodes' size to `plan` or `catalog import` with --disk-size"
            ),
            Self::UnreadFigure { class, field } => write!(
                f,
                "kubelet.{field} of EC2NodeClass {class} is no quantity, and expressions are not evaluated; \
                 the default stands in until its nodes show better"
            ),
            Self::UncountedReservation(id) => write!(
                f,
                "the size of capacity reservation {id} is not known, so nothing is launched into it; \
                 run with --aws-region, or give its InstanceType a reserved offering with a count"
            ),
            Self::PartialOverlay(name) => {
                write!(f, "NodeOverlay {name} is left out: it is for some pools only, and all share one catalog")
            }
            Self::OtherCloud(cloud) => write!(
                f,
                "the cluster is on {cloud}, so the built-in catalog's EC2 types are left out; \
                 supply an InstanceType, with its size, zones and prices, for each machine type that may be bought"
            ),
            Self::OtherRegion(zone) => write!(
                f,
                "zone {zone} is priced from the built-in list for us-east-1; \
                 `bayplan catalog import` makes a catalog with your region's types and prices"
            ),
        }
    }
}
