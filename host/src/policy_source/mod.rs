//! Finds a policy: built in, in a file, or in an OCI registry.
