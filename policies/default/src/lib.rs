//! Bayplan's built-in policy.
