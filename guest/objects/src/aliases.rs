//! Node labels that have more than one name.
//!
//! A real node carries all the names, but a catalog lists one. So requirements are rewritten to the
//! usual name, and whatever has only another name is given the usual one too.

use std::borrow::Cow;

use bayplan_contract::{Pairs, Requirement, keys, lookup, set_pair};

use crate::catalog::REGION_LABEL;

/// The usual name of a node label.
pub(crate) fn canonical(key: &str) -> Cow<'_, str> {
    Cow::Borrowed(match key {
        "failure-domain.beta.kubernetes.io/zone"
        | "topology.ebs.csi.aws.com/zone"
        | "topology.gke.io/zone"
        | "topology.cinder.csi.openstack.org/zone" => keys::ZONE,
        "failure-domain.beta.kubernetes.io/region" => REGION_LABEL,
        "beta.kubernetes.io/arch" => keys::ARCH,
        "beta.kubernetes.io/os" => keys::OS,
        "beta.kubernetes.io/instance-type" => keys::INSTANCE_TYPE,
        // EKS Auto Mode renames Karpenter's labels.
        _ => match key.strip_prefix("eks.amazonaws.com/instance-") {
            Some(figure) => return Cow::Owned(format!("karpenter.k8s.aws/instance-{figure}")),
            None => key,
        },
    })
}

/// The value of a label under any of its names.
pub(crate) fn label<'a>(labels: &'a [(String, String)], key: &str) -> Option<&'a str> {
    lookup(labels, key).or_else(|| labels.iter().find(|(name, _)| canonical(name) == key).map(|(_, value)| &**value))
}

/// Adds the usual name of each label that has only another.
pub(crate) fn complete(labels: &mut Pairs) {
    let renamed = labels.iter().map(|(key, value)| (canonical(key), value));
    let lacking = renamed.filter(|(key, _)| lookup(labels, key).is_none());
    let lacking: Pairs = lacking.map(|(key, value)| (key.into_owned(), value.clone())).collect();
    lacking.iter().for_each(|(key, value)| set_pair(labels, key, value));
}

/// A requirement on the usual name of a label.
pub(crate) fn requirement(key: &str, operator: &str, values: &[String]) -> Requirement {
    Requirement { key: canonical(key).into_owned(), operator: operator.to_owned(), values: values.to_vec() }
}
