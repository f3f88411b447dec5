//! Reads a region's instance types and prices from AWS. Every call only reads.

mod client;
pub(crate) mod live;
pub(crate) mod market;
mod queries;
mod types;
mod xml;

pub(crate) use client::{Aws, Endpoints, parse_region};
pub(crate) use types::TypeDescription;
