//! The records of the `bayplan:policy` contract, and the few rules that give them meaning.
//!
//! Converter, guard, planner and recordings all use these types. Nothing here decides anything:
//! it says what a requirement, a toleration or a slice's topology *is*, so that host and policy agree.

mod apply;
pub mod details;
mod facts;
mod gangs;
#[doc(hidden)]
pub mod internal;
pub mod keys;
mod labels;
mod learnt;
#[doc(hidden)]
pub mod packed;
mod prepaid;
mod resources;
#[doc(hidden)]
pub mod rulings;
mod sizes;
mod slices;
mod taints;
mod understanding;
pub mod words;

pub use facts::Burden;
pub use gangs::Gang;
pub use labels::{OfferedLabels, lookup, set_pair};
pub use learnt::ANY_TYPE;
pub use prepaid::{Commitments, Stock};
pub use records::bayplan::policy::types::*;
pub use resources::{add_resources, amount, format_amount, offered, shortfall};
pub use slices::{is_cubic, lone_topology, slice_size};

/// The version of the WIT package that these records come from.
pub const WIT_VERSION: &str = "1.0.0";

#[allow(missing_docs, unreachable_pub, reason = "generated")]
mod records {
    wit_bindgen::generate!({
        path: "wit",
        world: "records",
        generate_unused_types: true,
        type_section_suffix: "records",
        additional_derives: [Clone, Default, PartialEq, serde::Serialize, serde::Deserialize],
        additional_derives_ignore: ["verdict"],
        additional_type_attributes: {
            "bayplan:policy/types@1.0.0/verdict": [
                #[derive(PartialEq, Eq, serde::Serialize, serde::Deserialize)]
                #[serde(rename_all = "snake_case")]
            ],
            "bayplan:policy/types@1.0.0/condition": [#[derive(Eq, Hash)]],
            "bayplan:policy/types@1.0.0/container-state": [#[derive(Eq, Hash)]],
            "bayplan:policy/types@1.0.0/requirement": [#[derive(Eq, Hash, PartialOrd, Ord)]],
            "bayplan:policy/types@1.0.0/taint": [#[derive(Eq, Hash, PartialOrd, Ord)]],
            "bayplan:policy/types@1.0.0/toleration": [#[derive(Eq, Hash, PartialOrd, Ord)]],
            "bayplan:policy/types@1.0.0/node-rule": [#[derive(Eq, Hash, PartialOrd, Ord)]],
            "bayplan:policy/types@1.0.0/topology-rule": [#[derive(Eq, Hash, PartialOrd, Ord)]],
            "bayplan:policy/types@1.0.0/host-port": [#[derive(Eq, Hash, PartialOrd, Ord)]],
            "bayplan:policy/types@1.0.0/shape": [#[derive(Eq, Hash, PartialOrd, Ord)]],
            "bayplan:policy/types@1.0.0/job-role": [#[derive(Eq, Hash, PartialOrd, Ord)]],
            "bayplan:policy/types@1.0.0/choice": [#[derive(Eq, Hash, PartialOrd, Ord)]],
        },
    });
}
