//! Turns Kubernetes objects into the records of Bayplan's contract.
//!
//! ```text
//! JSON -> Object -> Cluster -> (Cluster::prepare, offline only) -> build(+ Options, History) -> Built
//! ```
//!
//! The crate is pure: it does no I/O, reads no clock, and its results do not depend on the order of
//! its input. It is internal to Bayplan, and its API may change in any release.

mod aliases;
pub mod catalog;
mod cluster;
mod duration;
mod history;
mod kind;
mod lenient;
mod matcher;
mod model;
mod object;
mod offline;
mod quantity;
mod selector;
mod snapshot;
mod warning;

pub use cluster::{Cluster, Table};
pub use duration::parse_duration;
pub use history::{History, LaunchInFlight, NodeHistory, Options, Scope, SliceHistory};
pub use kind::Kind;
pub use model::instance_type::{InstanceType, InstanceTypeSpec, OfferingSpec};
pub use model::job_set::JobSet;
pub use model::meta::{Meta, Owner};
pub use model::node::Node;
pub use model::pod::{Pod, PodStatus};
pub use model::pool::{
    BudgetSpec, DisruptionSpec, NODE_CLASS_ANNOTATION, NodeClassRef, NodeMetadata, NodeSpec, NodeTemplate, Pool,
    PoolSpec, RequirementSpec, TaintSpec,
};
pub use object::{Object, ParseError};
pub use offline::{MAX_EXPANDED_PODS, PrepareError};
pub use quantity::{Quantities, Quantity};
pub use selector::Selector;
pub use snapshot::{Built, build, capacity_type_of};
pub use warning::Warning;
