//! Tests of: guests.
