//! Bayplan's built-in policy.

bayplan_policy::export!(bayplan_policy::DefaultPolicy);
