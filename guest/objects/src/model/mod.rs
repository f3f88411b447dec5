//! Slim views of Kubernetes objects: only the fields that bear on a plan.

pub(crate) mod admission;
pub(crate) mod affinity;
pub(crate) mod budget;
pub(crate) mod claims;
pub(crate) mod commitment;
pub(crate) mod common;
pub(crate) mod device;
pub(crate) mod gang;
pub(crate) mod handover;
pub(crate) mod instance_type;
pub(crate) mod job_set;
pub(crate) mod meta;
pub(crate) mod node;
pub(crate) mod node_claim;
pub(crate) mod node_class;
pub(crate) mod overlay;
mod own_kind;
pub(crate) mod pod;
pub(crate) mod pod_spec;
pub(crate) mod pool;
pub(crate) mod room;
pub(crate) mod storage;
pub(crate) mod workload;

use serde::de::DeserializeOwned;

use crate::{Kind, Meta, ParseError};

/// An object as it is parsed.
pub(crate) trait View: DeserializeOwned {
    fn meta_mut(&mut self) -> &mut Meta;

    /// Checks and completes what serde has read.
    fn finish(&mut self, _kind: Kind) -> Result<(), ParseError> {
        Ok(())
    }
}

/// Implements [`View`] for types that need no finishing.
macro_rules! plain_views {
    ($($type:ty),+) => {$(
        impl crate::model::View for $type {
            fn meta_mut(&mut self) -> &mut crate::Meta {
                &mut self.meta
            }
        }
    )+};
}
pub(crate) use plain_views;
