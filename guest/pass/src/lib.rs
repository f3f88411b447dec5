//! One pass: asks a policy about a cluster, and guards what it answers.
