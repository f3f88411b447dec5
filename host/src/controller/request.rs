//! Asks the provider for the machine of a recorded Launch.

use std::sync::Arc;

use bayplan_contract::Timestamp;
use bayplan_objects::{NODE_CLASS_ANNOTATION, NodeClassRef, Pool, TaintSpec};

use super::Controller;
use super::jobs::{Subject, then};
use super::launch::{Launch, Offer, Phase};
use crate::clock::now;
use crate::providers::{self, Error, Request, SliceRequest};

/// How long a pool launches nothing after a launch that could not even be tried.
const CLOSED_FOR: Timestamp = 30_000;
const RETRY_AFTER: std::time::Duration = std::time::Duration::from_secs(2);

/// A node class as a Launch and its Nodes record it.
pub(super) fn node_class(pool: &Pool) -> Option<String> {
    pool.spec.template.spec.node_class_ref.as_ref().map(NodeClassRef::to_string)
}

impl Controller {
    pub(super) fn pool(&self, name: &str) -> Option<&Pool> {
        let supplied = || self.supplied.pools.iter().find(|pool| pool.meta.name == name);
        self.cache.cluster.pools().get(name).map(Arc::as_ref).or_else(supplied)
    }

    pub(super) fn close_pool(&mut self, pool: &str, why: String) {
        self.closed_pools.insert(pool.to_owned(), (why, now() + CLOSED_FOR));
    }

    pub(super) fn request(&mut self, launch: &Arc<Launch>, now: Timestamp) {
        let subject = Subject::Launch(launch.name().to_owned());
        if !self.jobs.can_start(&subject) {
            return;
        }
        if self.restraints.launches_paused(&launch.spec.pool) {
            self.records.edit(launch.name(), |status| status.message = "launches are paused".to_owned());
            return;
        }
        if launch.spec.replaces.as_ref().is_some_and(|removal| !self.drains.contains_key(removal)) {
            return self.enter(launch, Phase::Removing, now, "the removal that it was for is off");
        }
        let request = match self.describe(launch) {
            Ok(request) => request,
            Err(why) => return self.fail(launch, &why, now),
        };
        let (provider, launch) = (Arc::clone(&self.provider), Arc::clone(launch));
        self.jobs.start(subject, async move {
            let answer = provider.launch(&request).await;
            then(move |controller| controller.answered(&launch, answer))
        });
    }

    fn answered(&mut self, launch: &Launch, answer: Result<(), Error>) {
        if !self.is_unchanged(launch) {
            return;
        }
        match answer {
            Ok(()) => {
                self.operations.metrics().launch("requested");
                self.enter(launch, Phase::Requested, now(), "");
            }
            Err(Error::NoCapacity(why)) => self.sold_out(launch, &why, now()),
            Err(Error::Retry(why)) => {
                tracing::warn!(launch = launch.name(), "will ask the provider again: {why}");
                self.records.edit(launch.name(), |status| status.message = why);
                self.jobs.rest(Subject::Launch(launch.name().to_owned()), RETRY_AFTER);
            }
            Err(error @ (Error::Rejected(_) | Error::NotFound)) => {
                self.fail(launch, &format!("the provider rejected it: {error}"), now());
                self.close_pool(&launch.spec.pool, format!("had its last launch rejected: {error}"));
            }
        }
    }

    fn describe(&self, launch: &Launch) -> Result<Request, String> {
        let (spec, attempt) = (&launch.spec, launch.status.as_ref().map_or(0, |status| status.attempt));
        let pool = self.pool(&spec.pool).ok_or_else(|| format!("pool {} no longer exists", spec.pool))?;
        if node_class(pool) != spec.node_class {
            return Err(format!("the node class of pool {} has changed", spec.pool));
        }
        let mut offers = spec.offerings.iter().skip(attempt as usize).map(provider_offer);
        let offer = offers.next().ok_or("it has no offering left")?;
        let name = &offer.choice.instance_type;
        let listed = self.catalog.get(name).ok_or_else(|| format!("instance type {name} no longer exists"))?;

        let template = &pool.spec.template;
        let mut annotations = template.metadata.annotations.clone();
        annotations.extend(spec.node_class.clone().map(|class| (NODE_CLASS_ANNOTATION.to_owned(), class)));
        Ok(Request {
            id: launch.machine_id(),
            pool: spec.pool.clone(),
            alternatives: offers.filter(|offer| !self.catalog.unavailable.contains_key(&offer.choice)).collect(),
            offer,
            labels: spec.labels.clone().into_iter().collect(),
            type_labels: listed.labels.clone(),
            annotations: annotations.into_iter().collect(),
            taints: spec.taints.iter().map(Into::into).collect(),
            startup_taints: template.spec.startup_taints.iter().map(TaintSpec::record).collect(),
            capacity: listed.capacity.clone(),
            allocatable: listed.allocatable.clone(),
            node_class: template.spec.node_class_ref.clone(),
            termination_grace_period: template.spec.termination_grace_period.clone(),
            slice: spec.slice.as_ref().map(|name| self.describe_slice(name, spec.hosts)),
        })
    }

    /// Reads the slice's Job from its first pod, whose name may have changed with a restart.
    fn describe_slice(&self, name: &str, hosts: u32) -> SliceRequest {
        let members = self.cache.cluster.pods().values().filter_map(|pod| Some((pod, pod.job_role()?)));
        let leader = members
            .filter(|(_, job)| job.slice == name)
            .min_by_key(|(_, job)| job.role != bayplan_contract::words::role::LEADER)
            .map(|(pod, _)| &pod.meta);
        SliceRequest {
            name: name.to_owned(),
            hosts,
            leader_labels: leader.map(|meta| meta.labels.to_vec()).unwrap_or_default(),
            leader_annotations: leader.map(|meta| meta.annotations.to_vec()).unwrap_or_default(),
        }
    }
}

fn provider_offer(offer: &Offer) -> providers::Offer {
    providers::Offer { choice: offer.choice(), price: offer.price }
}
