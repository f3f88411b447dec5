//! Karpenter's NodeClaims, which tell what a node was launched from.

use serde::Deserialize;

use super::plain_views;
use crate::{Meta, NodeClassRef};

/// A NodeClaim.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NodeClaim {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    pub(crate) spec: Spec,
    pub(crate) status: Status,
}

plain_views!(NodeClaim);

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    pub(crate) node_class_ref: Option<NodeClassRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Status {
    pub(crate) node_name: String,
    #[serde(rename = "imageID")]
    pub(crate) image_id: String,
}
