//! Tests of: policy_commands.
