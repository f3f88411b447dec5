//! A set of objects in an API server, read as JSON so that one malformed object cannot fail a whole list.

use std::borrow::Cow;

use bayplan_objects::Kind;
use futures::Stream;
use kube::api::{ListParams, ObjectMeta};
use kube::core::DynamicResourceScope;
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::pager;

/// What to list or watch.
#[derive(Clone)]
pub(crate) struct Collection {
    /// For messages.
    pub(crate) name: &'static str,
    pub(super) client: Client,
    pub(super) path: String,
    pub(super) labels: Option<String>,
    pub(super) fields: Option<String>,
}

impl Collection {
    /// All that `api` reaches.
    pub(crate) fn new<K: Resource>(name: &'static str, api: Api<K>) -> Self {
        Self { name, path: api.resource_url().to_owned(), client: api.into_client(), labels: None, fields: None }
    }

    /// The objects of `kind` in every namespace.
    pub(crate) fn of_kind(client: Client, kind: Kind) -> Self {
        Self { name: kind.name(), client, path: path_of(kind), labels: None, fields: None }
    }

    pub(crate) fn labels(self, selector: &str) -> Self {
        Self { labels: Some(selector.to_owned()), ..self }
    }

    pub(crate) fn fields(self, selector: &str) -> Self {
        Self { fields: Some(selector.to_owned()), ..self }
    }

    /// A consistent read.
    pub(crate) fn list(self) -> impl Stream<Item = kube::Result<Raw>> {
        let params = ListParams { label_selector: self.labels, field_selector: self.fields, ..ListParams::default() };
        pager::items(Api::all_with(self.client, &self.path), params)
    }
}

pub(crate) fn path_of(kind: Kind) -> String {
    let root = if kind.api_version().contains('/') { "apis" } else { "api" };
    format!("/{root}/{}/{}", kind.api_version(), kind.plural())
}

/// An object of which only the identity has been parsed.
#[derive(Clone, Debug)]
pub(crate) struct Raw {
    /// Has only the name, namespace, UID and resource version.
    identity: Box<ObjectMeta>,
    json: Box<RawValue>,
}

impl Raw {
    pub(crate) fn json(&self) -> &str {
        self.json.get()
    }

    /// `NAMESPACE/NAME`, or `NAME`.
    pub(crate) fn key(&self) -> String {
        let name = self.identity.name.as_deref().unwrap_or_default();
        self.identity.namespace.as_ref().map_or_else(|| name.to_owned(), |namespace| format!("{namespace}/{name}"))
    }

    /// An error names the field.
    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T, serde_path_to_error::Error<serde_json::Error>> {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(self.json()))
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        struct Head {
            metadata: Identity,
        }
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Identity {
            name: Option<String>,
            namespace: Option<String>,
            uid: Option<String>,
            resource_version: Option<String>,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let head: Head = serde_json::from_str(json.get()).unwrap_or_default();
        let Identity { name, namespace, uid, resource_version } = head.metadata;
        let namespace = namespace.filter(|namespace| !namespace.is_empty());
        Ok(Self {
            identity: ObjectMeta { name, namespace, uid, resource_version, ..ObjectMeta::default() }.into(),
            json,
        })
    }
}

/// Its type is the URL path of its collection, which is all that a list or a watch asks of one.
impl Resource for Raw {
    type DynamicType = String;
    type Scope = DynamicResourceScope;

    fn url_path(path: &String, _namespace: Option<&str>) -> String {
        path.clone()
    }

    fn kind(_: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn group(_: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn version(_: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn plural(_: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.identity
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.identity
    }
}
