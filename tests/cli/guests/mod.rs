//! The sandbox against small guests written as WebAssembly text, most of them broken.

mod broken;
pub(crate) mod frozen;
mod library;
mod pipeline;
pub(crate) mod scratch;
