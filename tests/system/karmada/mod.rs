//! Tests of: karmada.
