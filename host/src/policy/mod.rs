//! Which policy serves, where it comes from, how it is swapped, and what happens when it fails.
//!
//! The loop only takes its policy from an [`Active`], and tells that how it fared. All the rest happens in
//! [`Policies::serve`], so that no fetch, compilation or shadow delays a pass.

mod active;
mod blame;
mod feeds;
pub(crate) mod gateway;
mod last_good;
mod loader;
mod objects;
pub(crate) mod repack;
mod rollout;
mod savings;
mod shadows;
pub(crate) mod source;
pub(crate) mod status;
mod track_record;
mod trial;
mod wanted;
mod workloads;

use std::sync::Arc;

use bayplan_reconcile::breakers::stored::Data;
use kube::Client;
use tokio::sync::watch;

pub(crate) use self::active::{Active, Pass, Serving};
pub(crate) use self::blame::{FailedCall, Task};
use self::last_good::LastGoodStore;
pub(crate) use self::loader::Loader;
use self::rollout::Rollout;
use self::shadows::Shadows;
use self::status::StatusWriter;
use crate::kube::events::Events;
use crate::kube::state::StateMap;
use crate::telemetry::metrics::Metrics;

/// The policy side of `bayplan run`.
#[derive(Clone)]
pub(crate) struct Policies {
    pub(crate) loader: Arc<Loader>,
    pub(crate) client: Client,
    /// None in a dry run, which also ignores Policy objects.
    pub(crate) state: Option<StateMap>,
    pub(crate) events: Events,
    pub(crate) metrics: Arc<Metrics>,
}

impl Policies {
    /// Keeps a policy in `active`. Never returns: drop it when the term as leader ends.
    pub(crate) async fn serve(self, active: Active, stored: watch::Receiver<Data>) {
        let Self { loader, client, state, events, metrics } = self;
        let store = LastGoodStore::new(state.clone(), &stored.borrow());
        let dry_run = state.is_none();
        let status = StatusWriter { client: client.clone(), state, stored };
        let (sender, objects) = watch::channel(dry_run.then(Arc::default));
        let rollout =
            Rollout::new(loader.clone(), active.clone(), store, status.clone(), events.clone(), metrics.clone());
        let workloads = loader.workloads.clone();
        let workloads = workloads.follow(client.clone());
        if dry_run {
            tokio::join!(rollout.run(objects), savings::publish(&active, &metrics), workloads);
        } else {
            let shadows = Shadows { loader, active, status, events, metrics };
            tokio::join!(
                rollout.run(objects.clone()),
                shadows.run(objects),
                objects::follow(client, sender),
                workloads
            );
        }
    }
}
