//! The four calls that we make of the Kubernetes Engine REST API, `v1beta1`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use gcp_auth::{CustomServiceAccount, TokenProvider};
use reqwest::{RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Args;
use super::node_pool::{Condition, NodePool, failure};
use crate::loopback::is_loopback;
use crate::providers::error::tells_of_no_capacity;
use crate::providers::manifests::text;
use crate::providers::{MachineState, ProviderError};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// `google.rpc.Code.RESOURCE_EXHAUSTED`.
const RESOURCE_EXHAUSTED: i32 = 8;
const DONE: &str = "DONE";

pub(super) struct Api {
    http: reqwest::Client,
    tokens: Arc<dyn TokenProvider>,
    node_pools: String,
    operations: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Operation {
    name: String,
    status: String,
    error: Option<Status>,
    status_message: String,
    nodepool_conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    code: i32,
    message: String,
}

impl Operation {
    pub(super) fn is_done(&self) -> bool {
        self.status == DONE
    }

    pub(super) fn message(&self) -> &str {
        self.error.as_ref().map_or(&self.status_message, |error| &error.message)
    }

    /// How it failed, if it has. `DONE` alone does not say.
    pub(super) fn failure(&self) -> Option<MachineState> {
        match self.error.as_ref().filter(|_| self.is_done())?.code {
            0 if self.message().is_empty() => None,
            RESOURCE_EXHAUSTED => Some(MachineState::NoCapacity(self.message().into())),
            _ => Some(failure(self.message(), &self.nodepool_conditions)),
        }
    }
}

/// An answer other than success. With no status, there was no answer.
struct Refusal {
    status: Option<StatusCode>,
    message: String,
}

impl Refusal {
    fn unanswered(cause: impl Into<anyhow::Error>) -> Self {
        Self { status: None, message: format!("{:#}", cause.into()) }
    }

    fn insists_on_upgrades(&self) -> bool {
        let words = self.message.to_lowercase().replace(['_', '-', ' '], "");
        self.status == Some(StatusCode::BAD_REQUEST) && words.contains("autoupgrade")
    }

    fn retry(&self, doing: &str) -> ProviderError {
        ProviderError::Retry(format!("cannot {doing}: {}", self.message))
    }

    fn into_create_error(self) -> ProviderError {
        let overlapping = self.message.contains("incompatible operation");
        match self.status.map(|status| status.as_u16()) {
            Some(400..500) if tells_of_no_capacity(&self.message) => ProviderError::NoCapacity(self.message),
            Some(400 | 403 | 404) if !overlapping => {
                ProviderError::Rejected(format!("GKE refused the node pool: {}", self.message))
            }
            _ => self.retry("create a node pool"),
        }
    }
}

/// The URL of the cluster's location, and the cluster's name. It asks nothing of the network.
fn locate(args: &Args) -> anyhow::Result<(String, &str)> {
    let parts: Vec<_> = args.cluster.iter().flat_map(|cluster| cluster.split('/')).collect();
    let plain = |part: &&str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c));
    let (&[project, location, cluster], true) = (parts.as_slice(), parts.iter().all(plain)) else {
        bail!("--gke-cluster must be PROJECT/LOCATION/NAME, such as my-project/us-east5/training");
    };
    ensure!(
        args.endpoint.scheme() == "https" || (is_loopback(&args.endpoint) && args.credentials.is_some()),
        "a --gke-endpoint without https must be on loopback and needs --gke-credentials: \
         default credentials are never sent in the clear"
    );
    let endpoint = args.endpoint.as_str().trim_end_matches('/');
    Ok((format!("{endpoint}/v1beta1/projects/{project}/locations/{location}"), cluster))
}

impl Api {
    pub(super) async fn connect(args: &Args) -> anyhow::Result<Self> {
        let (location, cluster) = locate(args)?;
        let tokens: Arc<dyn TokenProvider> = match &args.credentials {
            Some(file) => {
                let account = CustomServiceAccount::from_file(file);
                Arc::new(account.with_context(|| format!("cannot use {} as a service account's key", file.display()))?)
            }
            None => gcp_auth::provider().await.context("no Application Default Credentials; see --gke-credentials")?,
        };
        let http = reqwest::Client::builder().timeout(REQUEST_TIMEOUT).redirect(reqwest::redirect::Policy::none());
        let http = if is_loopback(&args.endpoint) { http.no_proxy() } else { http };
        Ok(Self {
            http: http
                .user_agent(concat!("bayplan/", env!("CARGO_PKG_VERSION")))
                .build()
                .context("cannot set up HTTPS")?,
            tokens,
            node_pools: format!("{location}/clusters/{cluster}/nodePools"),
            operations: format!("{location}/operations"),
        })
    }

    pub(super) async fn node_pools(&self) -> Result<Vec<NodePool>, ProviderError> {
        #[derive(Deserialize)]
        struct List {
            #[serde(default, rename = "nodePools")]
            pools: Vec<NodePool>,
        }
        let list = self.send::<List>(self.http.get(&self.node_pools)).await;
        Ok(list.map_err(|refusal| refusal.retry("list node pools"))?.pools)
    }

    /// None if the pool already exists.
    pub(super) async fn create(&self, pool: &Value) -> Result<Option<Operation>, ProviderError> {
        let mut body = json!({"nodePool": pool});
        let mut answer = self.send(self.http.post(&self.node_pools).json(&body)).await;
        // An upgrade would interrupt the slice's Job, but a cluster on a release channel insists on it.
        if answer.as_ref().is_err_and(Refusal::insists_on_upgrades) {
            body["nodePool"]["management"]["autoUpgrade"] = json!(true);
            answer = self.send(self.http.post(&self.node_pools).json(&body)).await;
        }
        match answer {
            Ok(operation) => Ok(Some(operation)),
            Err(Refusal { status: Some(StatusCode::CONFLICT), message })
                if message.to_lowercase().contains("already exists") =>
            {
                Ok(None)
            }
            Err(refusal) => Err(refusal.into_create_error()),
        }
    }

    pub(super) async fn delete(&self, name: &str) -> Result<Operation, ProviderError> {
        self.send(self.http.delete(format!("{}/{name}", self.node_pools))).await.map_err(|refusal| {
            match refusal.status {
                Some(StatusCode::NOT_FOUND) => ProviderError::NotFound,
                _ => refusal.retry("delete a node pool"),
            }
        })
    }

    /// An operation that GKE has forgotten is over, and its pool's status says how it went.
    pub(super) async fn poll(&self, operation: &Operation) -> Result<Operation, ProviderError> {
        match self.send(self.http.get(format!("{}/{}", self.operations, operation.name))).await {
            Err(Refusal { status: Some(StatusCode::NOT_FOUND), .. }) => {
                Ok(Operation { status: DONE.into(), ..operation.clone() })
            }
            polled => polled.map_err(|refusal| refusal.retry("poll an operation")),
        }
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Refusal> {
        let token =
            tokio::time::timeout(REQUEST_TIMEOUT, self.tokens.token(&[SCOPE])).await.map_err(anyhow::Error::from);
        let token = token.and_then(|token| Ok(token?)).context("no access token").map_err(Refusal::unanswered)?;
        let response = request.bearer_auth(token.as_str()).send().await.map_err(Refusal::unanswered)?;
        let status = response.status();
        if status.is_success() {
            return response.json().await.map_err(Refusal::unanswered);
        }
        let body = response.json::<Value>().await.unwrap_or_default();
        Err(Refusal { status: Some(status), message: format!("{status}: {}", text(&body, "/error/message")) })
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Flags {
        #[arg(long)]
        provider: Option<String>,
        #[command(flatten)]
        gke: Args,
    }

    #[test]
    fn a_token_goes_in_the_clear_only_to_loopback_and_only_from_a_named_key() {
        for (flags, allowed) in [
            ("", true),
            ("--gke-endpoint http://127.0.0.1:1 --gke-credentials key", true),
            ("--gke-endpoint http://[::1]:1 --gke-credentials key", true),
            ("--gke-endpoint http://127.0.0.1:1", false),
            ("--gke-endpoint http://gke.invalid --gke-credentials key", false),
        ] {
            let flags = Flags::parse_from(format!("run --gke-cluster p/l/c {flags}").split_whitespace());
            assert_eq!(locate(&flags.gke).is_ok(), allowed, "{:?}", flags.gke);
        }
    }

    #[test]
    fn a_refused_creation_is_sorted_by_what_would_help() {
        for (status, message, expected) in [
            (400, "Cluster is running incompatible operation operation-1.", "Retry"),
            (429, "Quota exceeded for quota metric 'Write requests'", "Retry"),
            (503, "The service is unavailable", "Retry"),
            (401, "Request had invalid authentication credentials", "Retry"),
            (403, "Insufficient quota to satisfy the request", "NoCapacity"),
            (403, "Required \"container.clusters.update\" permission", "Rejected"),
            (400, "Invalid TPU topology", "Rejected"),
        ] {
            let error =
                Refusal { status: StatusCode::from_u16(status).ok(), message: message.into() }.into_create_error();
            assert!(format!("{error:?}").starts_with(expected), "{message}: {error:?}");
        }
    }

    #[test]
    fn done_is_not_success() {
        let failure = |operation| serde_json::from_value::<Operation>(operation).unwrap().failure();
        assert_eq!(failure(json!({"status": "DONE"})), None);
        let error = |code| json!({"status": "DONE", "error": {"code": code, "message": "why"}});
        assert_eq!(failure(error(8)), Some(MachineState::NoCapacity("why".into())));
        assert_eq!(failure(error(13)), Some(MachineState::Failed("why".into())));
    }
}
