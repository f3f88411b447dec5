//! What both test binaries use.

pub(crate) mod aws;
pub(crate) mod guests;
pub(crate) mod karmada;
pub(crate) mod registry;

use std::path::{Path, PathBuf};
use std::process::Command;

/// The `bayplan` binary under test, cut off from the user's own cluster.
pub(crate) fn bayplan() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bayplan"));
    command.env("KUBECONFIG", "/nonexistent").env_remove("KUBERNETES_SERVICE_HOST").env("RUST_BACKTRACE", "0");
    // No test may find a real account, or ask a metadata address for one.
    command.env_remove("AWS_REGION").env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

/// A path from the root of the checkout.
pub(crate) fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}
