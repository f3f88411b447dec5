//! Dynamic resource allocation: what claims ask for, what nodes publish, and whether the one meets the other.

mod allocation;
mod asks;
mod listed;
mod published;
mod selector;

pub use allocation::Allocation;
pub(crate) use asks::{Ask, Claimed, Wish};
pub use listed::devices_of;
pub(crate) use listed::{NVIDIA_DRIVER, NVIDIA_RESOURCE, list};
pub(crate) use published::{Published, Taken};
pub(crate) use selector::Expression;
