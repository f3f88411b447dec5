//! Turns what a watch sees into the controller's inputs.

use anyhow::Result;
use bayplan_objects::Object;
use bayplan_reconcile::{Input, Source, Update};
use futures::StreamExt;
use kube::{Api, Client};
use tokio::sync::mpsc;

use super::pool_status::PoolStatuses;
use super::reporter::Reporter;
use crate::kube::watch::{Change, changes};
use crate::kube::{Collection, Raw, crds};

/// Runs until it is dropped. `statuses` is for the watch on Pools.
pub(super) async fn follow(
    client: Client,
    source: Source,
    absent_on: &'static [u16],
    reporter: Reporter,
    statuses: Option<PoolStatuses>,
    inputs: mpsc::Sender<Input>,
) -> Result<()> {
    let collection = match source {
        Source::Objects(kind) => Collection::of_kind(client, kind),
        Source::Launches => Collection::new(source.name(), Api::<crds::Launch>::all(client)),
    };
    let mut changes = changes(collection, absent_on);
    while let Some(change) = changes.next().await {
        let update = match change {
            Change::Applied(object) => {
                let parsed = parse(source, &object);
                // Or each write of a status would bring about another pass.
                if statuses.as_ref().is_some_and(|statuses| !statuses.seen(&object, parsed.as_ref().err())) {
                    continue;
                }
                parsed.unwrap_or_else(|cause| {
                    reporter.malformed(source, &object, &cause);
                    Update::Malformed(object.key())
                })
            }
            Change::Deleted(object) => {
                statuses.iter().for_each(|statuses| statuses.forget(&object.key()));
                Update::Deleted(object.key())
            }
            Change::Listed(keys) => {
                statuses.iter().for_each(|statuses| statuses.listed(&keys));
                Update::Listed(keys)
            }
            Change::Absent => Update::Absent,
            Change::Lost(_) => Update::Lost,
        };
        inputs.send(Input::Watch(source, update)).await?;
    }
    Ok(())
}

fn parse(source: Source, object: &Raw) -> Result<Update> {
    Ok(match source {
        Source::Objects(kind) => Update::Object(Object::from_json(kind, object.json())?),
        Source::Launches => Update::Launch(Box::new(object.parse::<crds::Launch>()?.into())),
    })
}
