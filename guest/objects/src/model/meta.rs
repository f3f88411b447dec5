//! Object metadata.

use std::sync::Arc;

use bayplan_contract::{Pairs, Timestamp, lookup};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::common::{Sorted, Time};
use crate::ParseError;

/// An object's metadata.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Written")]
pub struct Meta {
    /// Its name or, in a manifest that has none, its `generateName` and `generated`.
    pub name: String,
    /// Its namespace: `default` if a manifest gives none, and empty for a kind without namespaces.
    pub namespace: String,
    /// Its UID; empty in a manifest.
    pub uid: String,
    /// Its resource version; empty in a manifest.
    pub resource_version: String,
    /// Its generation; 0 in a manifest.
    pub(crate) generation: i64,
    /// Its labels.
    pub labels: Arc<Pairs>,
    /// Its annotations, less those that hold a copy of the object.
    pub annotations: Arc<Pairs>,
    /// Its controller.
    pub owner: Option<Arc<Owner>>,
    /// When it was created.
    pub created_at: Option<Timestamp>,
    /// Its deletion timestamp.
    pub deleted_at: Option<Timestamp>,
}

/// The controller of an object.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner {
    /// Its `apiVersion`.
    pub(crate) api_version: String,
    /// Its `kind`.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its UID; empty for a manifest.
    pub(crate) uid: String,
}

impl Meta {
    /// `NAMESPACE/NAME`, or `NAME` for a kind without namespaces.
    pub fn key(&self) -> String {
        if self.namespace.is_empty() { self.name.clone() } else { [&self.namespace, "/", &self.name].concat() }
    }

    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        lookup(&self.labels, key)
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        lookup(&self.annotations, key)
    }

    /// The value of a key that may be a label or an annotation. An empty value counts as none.
    pub(crate) fn tag(&self, key: &str) -> Option<&str> {
        [self.label(key), self.annotation(key)].into_iter().flatten().find(|value| !value.is_empty())
    }

    /// The value of Karpenter's annotation, unless that is `false`.
    pub(crate) fn do_not_disrupt(&self) -> Option<&str> {
        self.annotation("karpenter.sh/do-not-disrupt").filter(|value| *value != "false")
    }

    /// The name of its controller, if that is of this kind.
    pub(crate) fn owner_named(&self, kind: &str) -> Option<&str> {
        self.owner.as_ref().filter(|owner| owner.kind == kind).map(|owner| owner.name.as_str())
    }

    /// Gives it the namespace that the API server would, and checks that its key is unambiguous.
    pub(crate) fn settle(&mut self, namespaced: bool) -> Result<(), ParseError> {
        if !namespaced {
            self.namespace.clear();
        } else if self.namespace.is_empty() {
            "default".clone_into(&mut self.namespace);
        }
        if self.name.is_empty() {
            return Err(ParseError::new("metadata.name", "the object has no name; give it one"));
        }
        match [("name", &self.name), ("namespace", &self.namespace)].iter().find(|(_, text)| text.contains('/')) {
            Some((field, _)) => Err(ParseError::new(format!("metadata.{field}"), "it must not contain `/`")),
            None => Ok(()),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    name: String,
    generate_name: String,
    namespace: String,
    uid: String,
    resource_version: String,
    generation: i64,
    labels: Sorted<String>,
    annotations: Sorted<String>,
    owner_references: Vec<Reference>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    // Listed so that they are not taken for misspellings in our own kinds.
    #[serde(rename = "deletionGracePeriodSeconds")]
    _grace: IgnoredAny,
    #[serde(rename = "finalizers")]
    _finalizers: IgnoredAny,
    #[serde(rename = "managedFields")]
    _managed_fields: IgnoredAny,
    #[serde(rename = "selfLink")]
    _self_link: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reference {
    api_version: String,
    kind: String,
    name: String,
    uid: String,
    controller: bool,
    #[serde(rename = "blockOwnerDeletion")]
    _blocks: IgnoredAny,
}

impl From<Written> for Meta {
    fn from(written: Written) -> Self {
        let controller = written.owner_references.into_iter().find(|reference| reference.controller);
        let unnamed = written.name.is_empty() && !written.generate_name.is_empty();
        Self {
            name: if unnamed { written.generate_name + "generated" } else { written.name },
            namespace: written.namespace,
            uid: written.uid,
            resource_version: written.resource_version,
            generation: written.generation,
            labels: Arc::new(written.labels.0),
            annotations: Arc::new(written.annotations.0),
            owner: controller
                .map(|Reference { api_version, kind, name, uid, .. }| Arc::new(Owner { api_version, kind, name, uid })),
            created_at: written.creation_timestamp.map(|time| time.0),
            deleted_at: written.deletion_timestamp.map(|time| time.0),
        }
    }
}
