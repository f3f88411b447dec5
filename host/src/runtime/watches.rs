//! Turns what a watch sees into the controller's inputs.

use anyhow::Result;
use bayplan_objects::Object;
use bayplan_reconcile::{Input, Source, Update};
use futures::StreamExt;
use kube::{Api, Client};
use tokio::sync::mpsc;

use super::reporter::Reporter;
use crate::kube::watch::{Change, changes};
use crate::kube::{Collection, Raw, crds};

/// Runs until it is dropped.
pub(super) async fn follow(
    client: Client,
    source: Source,
    absent_on: &'static [u16],
    reporter: Reporter,
    inputs: mpsc::Sender<Input>,
) -> Result<()> {
    let collection = match source {
        Source::Objects(kind) => Collection::of_kind(client, kind),
        Source::Launches => Collection::new(source.name(), Api::<crds::Launch>::all(client)),
    };
    let mut changes = changes(collection, absent_on);
    while let Some(change) = changes.next().await {
        let update = match change {
            Change::Applied(object) => match parse(source, &object) {
                Ok(update) => update,
                Err(cause) => {
                    reporter.malformed(source, &object, &cause);
                    continue;
                }
            },
            Change::Deleted(object) => Update::Deleted(object.key()),
            Change::Listed(keys) => Update::Listed(keys),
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
