//! What our own kinds, Pool, InstanceType and Commitment, have in common.

use bayplan_contract::keys;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::lenient::unknown;
use crate::{Meta, ParseError, Quantities};

/// Every top-level field that an object of our own kinds may have.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct OwnObject<S> {
    pub(super) metadata: Meta,
    pub(super) spec: S,
    #[serde(rename = "apiVersion")]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    _kind: IgnoredAny,
    #[serde(rename = "status")]
    _status: IgnoredAny,
}

/// Any other resource has a domain, so a bare name that is neither Kubernetes' nor in `extra` is a misspelling.
pub(super) fn check_resource_names(path: &str, quantities: &Quantities, extra: &[&str]) -> Result<(), ParseError> {
    let bare = [&[keys::CPU, keys::MEMORY, keys::PODS, keys::EPHEMERAL_STORAGE], extra].concat();
    let is_known = |name: &str| {
        name.contains('/')
            || bare.contains(&name)
            || name.starts_with("hugepages-")
            || name.starts_with("attachable-volumes-")
    };
    let misspelt = quantities.keys().find(|name| !is_known(name));
    misspelt.map_or(Ok(()), |name| Err(ParseError::new(format!("{path}.{name}"), unknown("resource", name, &bare))))
}
