//! The ways to get machines.
