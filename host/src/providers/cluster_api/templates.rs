//! Infrastructure templates. They are of many kinds and hardly change, so they are read, not watched.

use std::collections::HashMap;
use std::time::Duration;

use kube::api::DynamicObject;
use kube::{Api, Client, discovery};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::objects::Deployment;

const MAX_AGE: Duration = Duration::from_secs(30);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct TemplateRef {
    pub(super) group: String,
    pub(super) kind: String,
    pub(super) name: String,
}

/// An infrastructure template's status, or why it cannot be read.
pub(super) type Template = Result<Value, String>;

pub(super) struct Templates {
    client: Client,
    namespace: String,
    /// By MachineDeployment: which template was read, when, and what came of it.
    known: Mutex<HashMap<String, (TemplateRef, Instant, Template)>>,
}

impl Templates {
    pub(super) fn new(client: Client, namespace: &str) -> Self {
        Self { client, namespace: namespace.into(), known: Mutex::default() }
    }

    /// If the template cannot be read again, what was last read of it serves.
    pub(super) async fn of(&self, deployment: &Deployment) -> Template {
        let mut known = self.known.lock().await;
        let last = known.get(&deployment.name).filter(|(reference, ..)| *reference == deployment.template);
        if let Some((_, _, template)) = last.filter(|(_, read_at, _)| read_at.elapsed() < MAX_AGE) {
            return template.clone();
        }
        let fetched = timeout(FETCH_TIMEOUT, self.fetch(&deployment.template)).await;
        let template = match (fetched.unwrap_or_else(|_| Err("no answer".into())), last) {
            (Err(_), Some((_, _, Ok(status)))) => Ok(status.clone()),
            (fetched, _) => fetched,
        };
        known.insert(deployment.name.clone(), (deployment.template.clone(), Instant::now(), template.clone()));
        template
    }

    async fn fetch(&self, reference: &TemplateRef) -> Template {
        let group = discovery::group(&self.client, &reference.group).await.map_err(|error| error.to_string())?;
        let served = group.resources_by_stability().into_iter().find(|(resource, _)| resource.kind == reference.kind);
        let (resource, _) = served.ok_or_else(|| format!("{} does not serve that kind", reference.group))?;
        let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), &self.namespace, &resource);
        let template = api.get(&reference.name).await.map_err(|error| error.to_string())?;
        Ok(template.data["status"].clone())
    }
}
