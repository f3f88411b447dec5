//! Which cloud a cluster is on, so that the built-in catalog offers no types of another.

use std::collections::BTreeSet;

use crate::{Cluster, Node, Pool};

pub(crate) const AWS: &str = "AWS";
pub(crate) const GOOGLE: &str = "Google Cloud";
const AZURE: &str = "Azure";

/// By the scheme of a Node's `providerID`. Those of test clusters, such as kind's, say nothing.
const SCHEMES: [(&str, &str); 13] = [
    ("aws:", AWS),
    ("azure:", AZURE),
    ("gce:", GOOGLE),
    ("alicloud:", "Alibaba Cloud"),
    ("digitalocean:", "DigitalOcean"),
    ("hcloud:", "Hetzner"),
    ("ibm:", "IBM Cloud"),
    ("linode:", "Linode"),
    ("oci:", "Oracle Cloud"),
    ("ocid1.", "Oracle Cloud"),
    ("openstack:", "OpenStack"),
    ("scaleway:", "Scaleway"),
    ("vsphere:", "vSphere"),
];
/// For a dump that leaves out the `providerID`.
const NODE_LABELS: [(&str, &str); 2] =
    [("kubernetes.azure.com/cluster", AZURE), ("cloud.google.com/gke-os-distribution", GOOGLE)];
const CLASS_GROUPS: [(&str, &str); 5] = [
    ("karpenter.k8s.aws", AWS),
    ("eks.amazonaws.com", AWS),
    ("karpenter.azure.com", AZURE),
    ("karpenter.k8s.gcp", GOOGLE),
    ("karpenter.k8s.alibabacloud", "Alibaba Cloud"),
];

pub(crate) fn of_provider_id(id: &str) -> Option<&'static str> {
    SCHEMES.iter().find(|(scheme, _)| id.starts_with(scheme)).map(|(_, cloud)| *cloud)
}

/// The clouds that the cluster's nodes and node classes belong to.
pub(crate) fn named(cluster: &Cluster, pools: &[&Pool]) -> BTreeSet<&'static str> {
    let by_label = |node: &Node| NODE_LABELS.iter().find(|(key, _)| node.meta.label(key).is_some()).map(|it| it.1);
    let of_nodes = cluster.nodes.values().filter_map(|node| node.cloud.or_else(|| by_label(node)));
    let classes = pools.iter().filter_map(|pool| pool.spec.template.spec.node_class_ref.as_ref());
    let of_classes = classes.filter_map(|class| CLASS_GROUPS.iter().find(|(group, _)| *group == class.group));
    of_nodes.chain(of_classes.map(|(_, cloud)| *cloud)).collect()
}
