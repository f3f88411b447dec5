//! Starting a Deployment's new pod before the old one goes.
//!
//! A pod that loses its template hash is released by its ReplicaSet, which makes another. It keeps its other
//! labels, so it serves on until it is evicted.

use super::pod::Pod;

/// The label by which a Deployment tells its ReplicaSets apart.
pub const TEMPLATE_HASH: &str = "pod-template-hash";
/// The annotation that holds a [`Handover`].
pub const HANDED_OVER: &str = "bayplan.dev/handed-over";
const START_FIRST: &str = "bayplan.dev/start-first";

/// What a pod that has been taken out of its ReplicaSet carries with it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Handover<'a> {
    /// The name of its Deployment.
    pub deployment: &'a str,
    /// The template hash that it had.
    pub hash: &'a str,
    /// How many replicas were Ready, itself included.
    pub ready: u32,
}

impl<'a> Handover<'a> {
    /// Reads the value of [`HANDED_OVER`].
    pub fn parse(annotation: &'a str) -> Option<Self> {
        let mut parts = annotation.splitn(3, '/');
        Some(Self { deployment: parts.next()?, hash: parts.next()?, ready: parts.next()?.parse().ok()? })
    }

    /// The value of [`HANDED_OVER`].
    pub fn annotation(&self) -> String {
        format!("{}/{}/{}", self.deployment, self.hash, self.ready)
    }
}

impl Pod {
    /// The name of its Deployment and its template hash, if it has one.
    pub fn deployment(&self) -> Option<(&str, &str)> {
        let hash = self.meta.label(TEMPLATE_HASH)?;
        Some((self.meta.owner_named("ReplicaSet")?.strip_suffix(hash)?.strip_suffix('-')?, hash))
    }

    /// Whether its successor is to be Ready before it is evicted.
    pub fn starts_first(&self) -> bool {
        self.meta.annotation(START_FIRST) == Some("true") && self.is_ready() && self.deployment().is_some()
    }

    /// Its handover, if it only serves until its successor does.
    pub fn handover(&self) -> Option<Handover<'_>> {
        let handover = Handover::parse(self.meta.annotation(HANDED_OVER)?)?;
        (!self.node.is_empty() && self.meta.label(TEMPLATE_HASH).is_none()).then_some(handover)
    }
}
