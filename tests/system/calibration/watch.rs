//! Follows Nodes and pods without a gap. The API server drops a watcher that lags, so a watch must resume.

use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use futures::{StreamExt, stream};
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

/// Stops when dropped.
pub(super) struct Watch {
    /// It closes if a watch had to list again, and so may have missed something.
    pub(super) changes: Receiver<Change>,
    _runtime: Runtime,
}

impl Watch {
    /// There must be no Node or pod yet. Returns once both are being watched.
    pub(super) fn start(kubeconfig: &Path) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let mut events = runtime.block_on(async {
            let (file, options) = (Kubeconfig::read_from(kubeconfig).unwrap(), KubeConfigOptions::default());
            let client = Client::try_from(Config::from_custom_kubeconfig(file, &options).await.unwrap()).unwrap();
            let mut streams = Vec::new();
            for resource in [ApiResource::erase::<Node>(&()), ApiResource::erase::<Pod>(&())] {
                let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
                let mut events = watcher(api, watcher::Config::default()).default_backoff().boxed();
                while !matches!(events.next().await.unwrap().unwrap(), Event::InitDone) {}
                streams.push(events);
            }
            stream::select_all(streams)
        });
        let (sender, changes) = mpsc::channel();
        runtime.spawn(async move {
            while let Some(event) = events.next().await {
                let (object, is_gone) = match event {
                    Ok(Event::Apply(object)) => (object, false),
                    Ok(Event::Delete(object)) => (object, true),
                    Ok(Event::Init | Event::InitApply(_) | Event::InitDone) => return,
                    Err(_) => continue,
                };
                sender.send(Change { at: Instant::now(), object: json!(object), is_gone }).ok();
            }
        });
        Self { changes, _runtime: runtime }
    }
}
