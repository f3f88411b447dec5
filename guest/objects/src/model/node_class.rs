//! EC2NodeClasses: what Karpenter's AWS provider makes of a machine.

use std::collections::BTreeMap;

use bayplan_contract::{Condition, Requirement, keys};
use serde::Deserialize;
use serde_json::Value;

use super::common::{conditions, false_condition};
use super::node_claim::NodeClaim;
use super::plain_views;
use super::pool::RequirementSpec;
use crate::{Cluster, Meta, Pool, Quantity};

/// Karpenter's digest of the fields whose change calls for new nodes. It is on the class, and on each claim as it then was.
const HASH: &str = "karpenter.k8s.aws/ec2nodeclass-hash";
const HASH_VERSION: &str = "karpenter.k8s.aws/ec2nodeclass-hash-version";
pub(crate) const WINDOWS_BUILD: &str = "node.kubernetes.io/windows-build";

/// An EC2NodeClass. Its user data is not read, since that may hold secrets.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NodeClass {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    pub(crate) spec: Spec,
    pub(crate) status: Status,
}

plain_views!(NodeClass);

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    ami_family: String,
    ami_selector_terms: Vec<ImageTerm>,
    block_device_mappings: Vec<Disk>,
    pub(crate) instance_store_policy: String,
    pub(crate) kubelet: Kubelet,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct ImageTerm {
    alias: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Disk {
    device_name: String,
    root_volume: bool,
    ebs: Ebs,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Ebs {
    volume_size: Option<Quantity>,
}

/// A figure may also be an expression, which is not evaluated.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Kubelet {
    pub(crate) max_pods: Value,
    pub(crate) pods_per_core: u32,
    pub(crate) kube_reserved: BTreeMap<String, Value>,
    pub(crate) system_reserved: BTreeMap<String, Value>,
    pub(crate) eviction_hard: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Status {
    subnets: Vec<Subnet>,
    pub(crate) amis: Vec<Image>,
    capacity_reservations: Vec<Reservation>,
    #[serde(deserialize_with = "conditions")]
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Subnet {
    zone: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Image {
    id: String,
    requirements: Vec<RequirementSpec>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Reservation {
    pub(crate) id: String,
    pub(crate) instance_type: String,
    pub(crate) availability_zone: String,
    state: String,
}

/// The families of images that differ in a way that bears on a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    AmazonLinux2,
    AmazonLinux2023,
    Bottlerocket,
    /// With its build.
    Windows(&'static str),
    Custom,
}

impl Image {
    /// What it asks of a machine. The operating system comes with it.
    pub(crate) fn requirements(&self) -> Vec<Requirement> {
        let of_machine = self.requirements.iter().filter(|it| it.key != keys::OS && it.key != WINDOWS_BUILD);
        of_machine.map(RequirementSpec::requirement).collect()
    }
}

impl NodeClass {
    pub(crate) fn family(&self) -> Family {
        let aliases = self.spec.ami_selector_terms.iter().filter_map(|term| term.alias.split('@').next());
        let named = [self.spec.ami_family.as_str()].into_iter().chain(aliases).find(|name| !name.is_empty());
        match named.unwrap_or_default().to_ascii_lowercase().as_str() {
            "al2" => Family::AmazonLinux2,
            "al2023" => Family::AmazonLinux2023,
            "bottlerocket" => Family::Bottlerocket,
            "windows2019" => Family::Windows("10.0.17763"),
            "windows2022" => Family::Windows("10.0.20348"),
            "windows2025" => Family::Windows("10.0.26100"),
            _ => Family::Custom,
        }
    }

    /// The bytes of the volume that holds pods' ephemeral storage, if it says.
    pub(crate) fn disk(&self) -> Option<i64> {
        let (disks, size) = (&self.spec.block_device_mappings, |disk: &Disk| disk.ebs.volume_size);
        let named = |name: &str| disks.iter().find(|disk| disk.device_name == name);
        let usual = match self.family() {
            Family::AmazonLinux2 | Family::AmazonLinux2023 => named("/dev/xvda"),
            Family::Bottlerocket => named("/dev/xvdb"),
            Family::Windows(_) => named("/dev/sda1"),
            Family::Custom => disks.last(),
        };
        let size = disks.iter().find(|disk| disk.root_volume).and_then(size).or_else(|| usual.and_then(size));
        size.map(|size| size.amount(keys::EPHEMERAL_STORAGE))
    }

    /// Those of its subnets, once Karpenter has found them.
    pub(crate) fn zones(&self) -> impl Iterator<Item = &str> {
        self.status.subnets.iter().map(|subnet| subnet.zone.as_str()).filter(|zone| !zone.is_empty())
    }

    /// Those that can be launched into.
    pub(crate) fn reservations(&self) -> impl Iterator<Item = &Reservation> {
        self.status.capacity_reservations.iter().filter(|it| matches!(it.state.as_str(), "" | "active"))
    }

    /// Why Karpenter would launch nothing from it.
    pub(crate) fn fault(&self) -> Option<&str> {
        false_condition(&self.status.conditions, "Ready").map(|condition| condition.message.as_str())
    }

    pub(crate) fn hash(&self) -> Option<&str> {
        self.meta.annotation(HASH)
    }

    /// How the machine of `claim` differs from one that would be launched now.
    pub(crate) fn drift(&self, claim: &NodeClaim) -> Option<String> {
        let (name, image) = (&self.meta.name, &claim.status.image_id);
        if let Some(other) = claim.spec.node_class_ref.as_ref().filter(|class| class.name != *name) {
            return Some(format!("its node class is {}, and its pool's is {name}", other.name));
        }
        let both = |key| self.meta.annotation(key).zip(claim.meta.annotation(key));
        // Digests of different versions say nothing of each other.
        if both(HASH_VERSION).is_some_and(|(now, then)| now == then)
            && both(HASH).is_some_and(|(now, then)| now != then)
        {
            return Some(format!("its node class {name} has changed since it was launched"));
        }
        let is_known = !image.is_empty() && !self.status.amis.is_empty();
        (is_known && self.status.amis.iter().all(|current| current.id != *image))
            .then(|| format!("its image {image} is no longer one of node class {name}"))
    }
}

impl Cluster {
    pub(crate) fn class_of(&self, pool: &Pool) -> Option<&NodeClass> {
        let class = pool.spec.template.spec.node_class_ref.as_ref().filter(|class| class.kind == "EC2NodeClass")?;
        self.node_classes.get(&class.name).map(|class| &**class)
    }
}
