//! Tests of: planner.
