//! Claims, volumes, storage classes and attach limits.

use bayplan_contract::keys;
use serde::Deserialize;

use super::affinity::{NodeSelector, NodeTerm};
use super::plain_views;
use super::pod_spec::{Amounts, Present, ResourceRequirements, Unhashed};
use crate::{Meta, Selector, aliases};

plain_views!(Claim, Volume, StorageClass, CsiNode);

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Claim {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    pub(crate) spec: ClaimSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ClaimSpec {
    pub(crate) volume_name: String,
    /// None asks for the default class, and an empty name for no class.
    pub(crate) storage_class_name: Option<String>,
    pub(crate) access_modes: Vec<String>,
    resources: Unhashed<ResourceRequirements>,
    selector: Unhashed<Option<Selector>>,
    volume_mode: Unhashed<String>,
}

/// A PersistentVolume.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Volume {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    pub(crate) spec: VolumeSpec,
    status: VolumeStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct VolumeStatus {
    phase: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct ClaimReference {
    namespace: String,
    name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct VolumeSpec {
    pub(crate) node_affinity: VolumeAffinity,
    pub(crate) storage_class_name: String,
    pub(crate) access_modes: Vec<String>,
    capacity: Amounts,
    volume_mode: String,
    claim_ref: Option<ClaimReference>,
    csi: Option<Csi>,
    aws_elastic_block_store: Option<Present>,
    gce_persistent_disk: Option<Present>,
    azure_disk: Option<Present>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct VolumeAffinity {
    pub(crate) required: Option<NodeSelector>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Csi {
    driver: String,
}

const EBS: &str = "ebs.csi.aws.com";
const GCE_DISK: &str = "pd.csi.storage.gke.io";
const AZURE_DISK: &str = "disk.csi.azure.com";

impl Volume {
    /// Whether no claim is bound to it. It may be set aside for one.
    pub(crate) fn is_free(&self) -> bool {
        matches!(self.status.phase.as_str(), "" | "Available") && self.meta.deleted_at.is_none()
    }

    /// Whether the scheduler could bind it to a claim of this class. One that is yet to be made has no metadata.
    pub(crate) fn could_serve(&self, class: &str, claim: &ClaimSpec, named: Option<&Meta>) -> bool {
        let spec = &self.spec;
        let is_meant =
            |it: &ClaimReference| named.is_some_and(|own| (&own.namespace, &own.name) == (&it.namespace, &it.name));
        spec.storage_class_name == class
            && self.is_free()
            && spec.claim_ref.as_ref().is_none_or(is_meant)
            && spec.capacity.get("storage") >= claim.resources.0.requests.get("storage")
            && (spec.volume_mode == "Block") == (claim.volume_mode.0 == "Block")
            && claim.access_modes.iter().all(|mode| spec.access_modes.contains(mode))
            && claim.selector.0.as_ref().is_none_or(|selector| selector.matches(&self.meta.labels))
    }

    /// The zones of its zone label, by which volumes were pinned before node affinity.
    pub(crate) fn labelled_zones(&self) -> impl Iterator<Item = &str> {
        aliases::label(&self.meta.labels, keys::ZONE).into_iter().flat_map(|zones| zones.split("__"))
    }

    /// The CSI driver whose attach limit it counts against.
    pub(crate) fn driver(&self) -> Option<&str> {
        let spec = &self.spec;
        let migrated = [
            (&spec.aws_elastic_block_store, EBS),
            (&spec.gce_persistent_disk, GCE_DISK),
            (&spec.azure_disk, AZURE_DISK),
        ];
        let migrated = migrated.into_iter().find_map(|(source, driver)| source.as_ref().map(|_| driver));
        spec.csi.as_ref().map(|csi| csi.driver.as_str()).or(migrated)
    }
}

/// A StorageClass.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StorageClass {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    provisioner: String,
    volume_binding_mode: String,
    pub(crate) allowed_topologies: Vec<NodeTerm>,
}

impl StorageClass {
    /// The CSI driver that makes its volumes; none if they are made by hand.
    pub(crate) fn driver(&self) -> Option<&str> {
        match self.provisioner.as_str() {
            "" | "kubernetes.io/no-provisioner" => None,
            "kubernetes.io/aws-ebs" => Some(EBS),
            "kubernetes.io/gce-pd" => Some(GCE_DISK),
            "kubernetes.io/azure-disk" => Some(AZURE_DISK),
            driver => Some(driver),
        }
    }

    pub(crate) fn waits_for_pod(&self) -> bool {
        self.volume_binding_mode == "WaitForFirstConsumer"
    }

    pub(crate) fn is_default(&self) -> bool {
        let marks = ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"];
        marks.iter().any(|mark| self.meta.annotation(mark) == Some("true"))
    }
}

/// A CSINode.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct CsiNode {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    spec: CsiNodeSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct CsiNodeSpec {
    drivers: Vec<Driver>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Driver {
    topology_keys: Vec<String>,
    name: String,
    allocatable: Attachable,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Attachable {
    count: Option<u32>,
}

impl CsiNode {
    /// The labels by which its drivers say where a volume can be reached.
    pub(crate) fn topology_keys(&self) -> impl Iterator<Item = &str> {
        self.spec.drivers.iter().flat_map(|driver| &driver.topology_keys).map(String::as_str)
    }

    /// How many volumes of each driver the node can attach.
    pub(crate) fn limits(&self) -> impl Iterator<Item = (&str, i64)> {
        self.spec.drivers.iter().filter_map(|driver| Some((driver.name.as_str(), driver.allocatable.count?.into())))
    }
}
