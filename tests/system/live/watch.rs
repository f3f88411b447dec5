//! Follows Nodes and pods without a gap. The API server drops a watcher that lags, so a watch must resume.

use std::future::ready;
use std::path::Path;
use std::time::Instant;

use futures::stream::{self, BoxStream, StreamExt};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{ApiResource, DynamicObject};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client, Config};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

pub(super) struct Change {
    pub(super) at: Instant,
    pub(super) object: Value,
    pub(super) is_gone: bool,
}

/// Stops its work when dropped.
pub(super) type Background = Runtime;

/// Hands the changes to `work`. They end if a watch had to list again, and so may have missed something.
///
/// There must be no Node or pod yet. Returns once both are being watched.
pub(super) fn follow<F: Future<Output = ()> + Send + 'static>(
    kubeconfig: &Path,
    work: impl FnOnce(Client, BoxStream<'static, Change>) -> F,
) -> Background {
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let (client, events) = runtime.block_on(async {
        let (file, options) = (Kubeconfig::read_from(kubeconfig).unwrap(), KubeConfigOptions::default());
        let client = Client::try_from(Config::from_custom_kubeconfig(file, &options).await.unwrap()).unwrap();
        let mut streams = Vec::new();
        for resource in [ApiResource::erase::<Node>(&()), ApiResource::erase::<Pod>(&())] {
            let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
            let mut events = watcher(api, watcher::Config::default()).default_backoff().boxed();
            while !matches!(events.next().await.unwrap().unwrap(), Event::InitDone) {}
            streams.push(events);
        }
        (client, stream::select_all(streams))
    });
    let changes = events.filter_map(|event| ready(event.ok())).scan((), |(), event| {
        let change = |object, is_gone| Some(Change { at: Instant::now(), object: json!(object), is_gone });
        ready(match event {
            Event::Apply(object) => change(object, false),
            Event::Delete(object) => change(object, true),
            Event::Init | Event::InitApply(_) | Event::InitDone => None,
        })
    });
    runtime.spawn(work(client, changes.boxed()));
    runtime
}
