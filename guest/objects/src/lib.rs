//! Turns Kubernetes objects into the records of Bayplan's contract.
//!
//! **Internal to Bayplan: its API may change in any release.** Policies depend on `bayplan-policy`.
//!
//! ```text
//! JSON -> Object -> Cluster -> (Cluster::prepare, offline only) -> build(+ Options, History) -> Built
//! ```
//!
//! The crate is pure: it does no I/O, reads no clock, and its results do not depend on the order of
//! its input.
#![doc(hidden)]

mod aliases;
pub mod catalog;
mod cluster;
mod devices;
mod duration;
mod history;
mod kind;
mod lenient;
mod lessons;
mod matcher;
mod model;
mod object;
mod offline;
mod options;
mod quantity;
mod selector;
mod snapshot;
mod translation;
mod warning;

pub use cluster::{Cluster, Table};
pub use devices::{Allocation, devices_of};
pub use duration::parse_duration;
pub use history::{History, LaunchInFlight, NodeHistory, Scope, SliceHistory, Workloads};
pub use kind::Kind;
pub use lessons::Lessons;
pub use model::budget::PodBudget;
pub use model::commitment::CommitmentSpec;
pub use model::device::{Device, ResourceSlice};
pub use model::handover::{HANDED_OVER, Handover, TEMPLATE_HASH};
pub use model::instance_type::{InstanceType, InstanceTypeSpec, OfferingSpec};
pub(crate) use model::job_set::JobSet;
pub use model::meta::Meta;
pub(crate) use model::meta::Owner;
pub use model::node::{Node, REPLACE_ANNOTATION};
pub use model::pod::Pod;
pub use model::pool::{NODE_CLASS_ANNOTATION, NodeClassRef, Pool, PoolSpec, TaintSpec};
pub use model::room::{Booking, CapacityBuffer, ProvisioningRequest, RoomStatus};
pub use object::{Object, ParseError};
pub use offline::{Blueprint, PrepareError};
pub use options::Options;
pub use quantity::{Quantities, Quantity};
pub use selector::Selector;
pub use snapshot::{Built, Demands, build, capacity_type_of, matches_no_type};
pub use translation::{Floor, Translation, translate};
pub use warning::Warning;
