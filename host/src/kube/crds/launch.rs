//! The `Launch` custom resource, and its conversion to and from the controller's record.

#![allow(clippy::duplicated_attributes, reason = "columns share their types")]

use bayplan_contract::keys;
use bayplan_reconcile::launch::{self as record, FINALIZER, LaunchSpec, LaunchStatus, Stored};
use kube::{CustomResource, KubeSchema};
use serde::{Deserialize, Serialize};

/// What was decided. It is written before the provider is called, and never changes.
#[derive(Clone, Debug, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(
    group = "bayplan.dev",
    version = "v1alpha1",
    kind = "Launch",
    plural = "launches",
    category = "bayplan",
    status = "LaunchStatus",
    doc = "The record of one node, or one whole slice, that Bayplan has bought or adopted.",
    printcolumn(name = "Pool", type_ = "string", json_path = ".spec.pool"),
    printcolumn(name = "Type", type_ = "string", json_path = ".status.offering.instanceType"),
    printcolumn(name = "Zone", type_ = "string", json_path = ".status.offering.zone"),
    printcolumn(name = "Capacity", type_ = "string", json_path = ".status.offering.capacityType"),
    printcolumn(name = "Price", type_ = "number", json_path = ".status.offering.price"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Node", type_ = "string", json_path = ".status.nodes[0]"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Hosts", type_ = "integer", json_path = ".spec.hosts", priority = "1"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".spec.reason", priority = "1"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message", priority = "1")
)]
#[x_kube(validation = Rule::new("self == oldSelf").message("a Launch's spec cannot be changed"))]
pub(crate) struct LaunchSchema {
    #[serde(flatten)]
    spec: LaunchSpec,
}

impl Launch {
    /// The object that creates `launch`.
    pub(crate) fn to_create(launch: &record::Launch) -> Self {
        let mut object = Self::new(&launch.name, LaunchSchema { spec: launch.spec.clone() });
        object.metadata.labels = Some([(keys::POOL.to_owned(), launch.spec.pool.clone())].into());
        object.metadata.finalizers = Some(vec![FINALIZER.to_owned()]);
        object
    }
}

impl From<Launch> for record::Launch {
    fn from(Launch { metadata, spec, status }: Launch) -> Self {
        let stored = Stored {
            uid: metadata.uid.unwrap_or_default(),
            version: metadata.resource_version.as_deref().map_or(0, bayplan_reconcile::version),
            created_at: metadata.creation_timestamp.map_or(0, |time| time.0.as_millisecond()),
            deleted: metadata.deletion_timestamp.is_some(),
            finalizers: metadata.finalizers.unwrap_or_default(),
        };
        let name = metadata.name.unwrap_or_default();
        Self { name, stored: Some(stored), spec: spec.spec, status: status.unwrap_or_default() }
    }
}
