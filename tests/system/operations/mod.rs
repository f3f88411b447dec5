//! Tests of: operations.
