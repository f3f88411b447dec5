//! Makes the controller's calls to the API server and the provider.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bayplan_objects::{Kind, Object, Pod};
use bayplan_reconcile::provider::ProviderError;
use bayplan_reconcile::{Call, Failure, Reply};
use futures::{StreamExt, TryStreamExt};
use kube::Client;
use tokio::time::timeout;
use tracing::{Instrument, Span, debug_span};

use crate::kube::state::StateMap;
use crate::kube::{Collection, status_code, writes};
use crate::providers::Provider;

const CALL_TIME: Duration = Duration::from_secs(60);
/// Shorter, since nothing is done while the machines are unknown.
const LIST_MACHINES_TIME: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub(super) struct Caller {
    pub(super) client: Client,
    /// None in a dry run.
    pub(super) state: Option<StateMap>,
    pub(super) provider: Arc<dyn Provider>,
}

impl Caller {
    /// Always ends, if only by its timeout.
    pub(super) async fn make(self, call: Call) -> Result<Reply, Failure> {
        let time = if matches!(call, Call::ListMachines) { LIST_MACHINES_TIME } else { CALL_TIME };
        let span = span(&call);
        timeout(time, self.send(call)).instrument(span).await.context("no answer came").flatten().map_err(failure)
    }

    async fn send(self, call: Call) -> Result<Reply> {
        let Self { client, state, provider } = self;
        Ok(match call {
            Call::CreateLaunch(launch) => Reply::Launch(writes::create_launch(client, &launch).await?.into()),
            Call::SaveStatus(launch) => Reply::Launch(writes::save_status(client, &launch).await?.into()),
            Call::DeleteLaunch(launch) => writes::delete_launch(client, &launch).await.map(|()| Reply::Done)?,
            Call::PatchNode(patch) => Reply::Object(writes::patch_node(client, &patch).await?),
            Call::PatchPod(patch) => Reply::Object(writes::patch_pod(client, &patch).await?),
            Call::Nominate(pod, node) => Reply::Object(writes::nominate(client, &pod, node.as_deref()).await?),
            Call::Evict(pod) => Reply::Eviction(writes::evict(client, &pod).await?),
            Call::DeletePod(pod, grace) => writes::delete_pod(client, &pod, grace).await.map(|()| Reply::Done)?,
            Call::ListPods(nodes) => Reply::Pods(pods_on(client, &nodes).await?),
            Call::SaveRoomStatus(object, status) => {
                Reply::Object(writes::save_room_status(client, &object, &status).await?)
            }
            Call::SaveState(changes) => match state {
                Some(state) => state.write(changes).await.map(|()| Reply::Done)?,
                None => Reply::Done,
            },
            Call::RequestMachine(request) => provider.launch(&request).await.map(|()| Reply::Done)?,
            Call::RemoveMachine(id) => provider.remove(&id).await.map(|()| Reply::Done)?,
            Call::ListMachines => {
                let machines = if state.is_some() { provider.list().await? } else { Vec::new() };
                Reply::Machines(machines, provider.view().await?.into())
            }
        })
    }
}

/// Fails on a malformed pod, which might be protected.
async fn pods_on(client: Client, nodes: &[String]) -> Result<Vec<Arc<Pod>>> {
    let mut pods = Vec::new();
    for node in nodes {
        let on_node = Collection::of_kind(client.clone(), Kind::Pod).fields(&format!("spec.nodeName={node}"));
        let mut objects = on_node.list().boxed();
        while let Some(object) = objects.try_next().await? {
            let object = Object::from_json(Kind::Pod, object.json()).context("a pod on the node is malformed")?;
            if let Object::Pod(pod) = object {
                pods.push(pod);
            }
        }
    }
    Ok(pods)
}

fn failure(error: anyhow::Error) -> Failure {
    match (error.downcast_ref::<ProviderError>(), status_code(&error)) {
        (Some(error), _) => Failure::Provider(error.clone()),
        (None, Some(code)) => Failure::Refused { code, message: format!("{error:#}") },
        (None, None) => Failure::Unanswered(format!("{error:#}")),
    }
}

/// Ties what a client or a provider logs to the Launch, machine or pod that it is about.
fn span(call: &Call) -> Span {
    match call {
        Call::CreateLaunch(launch) => debug_span!("create", launch = launch.name),
        Call::SaveStatus(launch) => debug_span!("save", launch = launch.name),
        Call::DeleteLaunch(launch) => debug_span!("delete", launch = launch.name),
        Call::PatchNode(patch) => debug_span!("patch", node = patch.node.meta.name),
        Call::PatchPod(patch) => debug_span!("patch", pod = patch.pod.key()),
        Call::Evict(pod) => debug_span!("evict", pod = pod.key(), node = pod.node),
        Call::DeletePod(pod, _) => debug_span!("delete", pod = pod.key(), node = pod.node),
        Call::SaveRoomStatus(object, _) => debug_span!("save", kind = object.kind().name(), name = object.key()),
        Call::RequestMachine(request) => debug_span!("request", machine = request.id),
        Call::RemoveMachine(id) => debug_span!("remove", machine = id),
        Call::Nominate(..) | Call::ListPods(_) | Call::SaveState(_) | Call::ListMachines => Span::none(),
    }
}
