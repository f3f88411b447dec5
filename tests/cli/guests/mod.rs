//! The sandbox against small guests written as WebAssembly text, most of them broken.

mod frozen;
mod library;
