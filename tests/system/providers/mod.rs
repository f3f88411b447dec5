//! Tests of: providers.
