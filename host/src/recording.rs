//! Snapshots with their decisions, kept for replay.
