//! Writes the records of Launches to the API server.

use std::sync::Arc;
use std::time::Duration;

use kube::runtime::events::EventType;

use super::jobs::{Subject, then};
use super::launch::{Launch, Offer};
use super::records::Record;
use super::watch::status_code;
use super::{Controller, api};

/// How long a name that the API server has refused is not tried again, as an adoption would at once.
const REFUSED_FOR: Duration = Duration::from_secs(5);

impl Controller {
    /// Writes every record that differs from the API server's copy.
    pub(super) fn save_records(&mut self) {
        for Record { launch, .. } in self.records.all().filter(|record| !record.durable() && !record.erased) {
            let (client, launch) = (self.client.clone(), Arc::clone(launch));
            self.jobs.start(Subject::Launch(launch.name().to_owned()), async move {
                if launch.metadata.uid.is_some() {
                    let saved = api::save_status(client, &launch).await?;
                    return then(|controller| controller.records.written(saved));
                }
                match api::create_launch(client, &launch).await {
                    Ok(created) => then(|controller| controller.recorded(created)),
                    // Any other failure may hide a success, so the same name is tried again.
                    Err(error) if matches!(status_code(&error), Some(400 | 403..=405 | 413 | 422)) => {
                        then(move |controller| controller.not_recorded(&launch, &error))
                    }
                    Err(error) => Err(error),
                }
            });
        }
    }

    fn recorded(&mut self, launch: Launch) {
        let offer = launch.offering().map(Offer::to_string).unwrap_or_default();
        if launch.spec.adopted {
            self.operations.metrics().launch("adopted");
            self.report(&launch, EventType::Normal, "Adopted", format!("{offer}: {}", launch.spec.reason));
        } else {
            self.operations.metrics().launch("recorded");
            let note = format!("{offer}: {} (policy {})", launch.spec.reason, launch.spec.policy_digest);
            self.report(&launch, EventType::Normal, "Recorded", note);
        }
        self.records.written(launch);
    }

    fn not_recorded(&mut self, launch: &Launch, error: &anyhow::Error) {
        tracing::warn!(launch = launch.name(), "the API server refuses the Launch: {error:#}");
        self.records.remove(launch.name());
        self.jobs.rest(Subject::Launch(launch.name().to_owned()), REFUSED_FOR);
        if !launch.spec.adopted {
            self.close_pool(&launch.spec.pool, format!("could not record its last launch: {error}"));
        }
    }
}
