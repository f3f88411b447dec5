//! Tests of: authors.
