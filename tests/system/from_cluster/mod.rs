//! Tests of: from_cluster.
