//! The GKE provider's flags.

use std::path::PathBuf;

use reqwest::Url;

use super::node_pool::Network;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "gke")]
#[command(next_help_heading = "GKE provider")]
pub(in crate::providers) struct Args {
    /// This cluster's name in Google Cloud
    #[arg(long = "gke-cluster", id = "gke_cluster", value_name = "PROJECT/LOCATION/NAME")]
    #[arg(required_if_eq("provider", "gke"))]
    pub(super) cluster: Option<String>,
    /// A service account's key file [default: Application Default Credentials]
    #[arg(long = "gke-credentials", id = "gke_credentials", value_name = "FILE")]
    pub(super) credentials: Option<PathBuf>,
    /// The Kubernetes Engine API
    #[arg(
        long = "gke-endpoint",
        id = "gke_endpoint",
        value_name = "URL",
        default_value = "https://container.googleapis.com"
    )]
    pub(super) endpoint: Url,
    /// The service account of new nodes [default: the project's]
    #[arg(long = "gke-node-service-account", value_name = "EMAIL")]
    pub(super) node_service_account: Option<String>,
    /// A network tag for new nodes. Repeats
    #[arg(long = "gke-node-tag", value_name = "TAG")]
    pub(super) node_tags: Vec<String>,
    /// A further network for new nodes. Repeats
    #[arg(long = "gke-node-network", value_name = "NETWORK:SUBNET")]
    pub(super) node_networks: Vec<Network>,
    /// The type of new nodes' boot disks
    #[arg(long = "gke-disk-type", value_name = "TYPE")]
    pub(super) disk_type: Option<String>,
    /// The Cloud KMS key that encrypts boot disks
    #[arg(long = "gke-disk-key", value_name = "KEY")]
    pub(super) disk_key: Option<String>,
    /// Put boot disks in confidential mode
    #[arg(long = "gke-confidential-storage", requires = "disk_key")]
    pub(super) confidential_storage: bool,
    /// A disk image of container images, attached to new nodes
    #[arg(long = "gke-image-cache", value_name = "IMAGE")]
    pub(super) image_cache: Option<String>,
    /// Turn Secure Boot off on new nodes
    #[arg(long = "gke-no-secure-boot")]
    pub(super) no_secure_boot: bool,
    /// Put before a topology, this names the workload policy of a tpu7x slice
    #[arg(long = "gke-workload-policy-prefix", value_name = "TEXT", default_value = "tpu-provisioner-")]
    pub(super) workload_policy_prefix: String,
}
