//! Writes the records of Launches to the API server.

use std::sync::Arc;

use bayplan_contract::Duration;

use super::lifecycle::call_on;
use super::{Launch, Launches, PricedOffering, report};
use crate::breakers::Breakers;
use crate::calls::{LaunchCall, Subject};
use crate::turn::Turn;
use crate::{Call, Count, Failure, Reason, Reply};

/// How long a name that the API server has refused is not tried again, as an adoption would at once.
const REFUSED_FOR: Duration = 5000;

impl Launches {
    /// Writes every record that differs from the API server's copy.
    pub(super) fn persist(&self, breakers: &Breakers, cx: &mut Turn) {
        let active = self.records.active.iter().filter_map(|name| self.records.get(name));
        for launch in active.filter(|record| !record.is_durable() && !record.erased).map(|record| &record.launch) {
            if launch.stored.is_some() {
                call_on(launch, LaunchCall::Save, Call::SaveStatus(Arc::clone(launch)), cx);
            } else if !breakers.awaits_rate_record() {
                call_on(launch, LaunchCall::Create, Call::CreateLaunch(Arc::clone(launch)), cx);
            }
        }
    }

    pub(super) fn created(
        &mut self,
        launch: &Launch,
        reply: Result<Reply, Failure>,
        breakers: &mut Breakers,
        cx: &mut Turn,
    ) -> Result<(), Failure> {
        match reply {
            Ok(Reply::Launch(created)) => {
                announce(&Arc::new(Launch::clone(&created)), cx);
                self.records.written(*created);
            }
            Ok(_) => {}
            Err(failure @ Failure::Refused { code: 400 | 403..=405 | 413 | 422, .. }) => {
                tracing::warn!(launch = launch.name, "the API server refuses the Launch: {failure}");
                self.records.remove(&launch.name);
                cx.calls.rest(Subject::Launch(launch.name.clone()), cx.now + REFUSED_FOR);
                if !launch.spec.adopted {
                    breakers.close_pool(
                        &launch.spec.pool,
                        format!("could not record its last launch: {failure}"),
                        cx.now,
                    );
                }
            }
            // It may hide a success, so the same name is tried again.
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    pub(super) fn saved(&mut self, launch: &Launch, reply: Result<Reply, Failure>) -> Result<(), Failure> {
        if reply.as_ref().is_err_and(|failure| failure.code() == Some(404)) {
            self.records.not_found(&launch.name);
        }
        if let Reply::Launch(saved) = reply? {
            self.records.written(*saved);
        }
        Ok(())
    }
}

fn announce(launch: &Arc<Launch>, cx: &mut Turn) {
    let (offering, spec) = (launch.offering().map(PricedOffering::to_string).unwrap_or_default(), &launch.spec);
    if spec.adopted {
        cx.count(Count::Launch("adopted"));
        report(launch, Reason::Adopted, format!("{offering}: {}", spec.reason), cx);
    } else {
        cx.count(Count::Launch("recorded"));
        report(launch, Reason::Recorded, format!("{offering}: {} (policy {})", spec.reason, spec.policy_digest), cx);
    }
}
