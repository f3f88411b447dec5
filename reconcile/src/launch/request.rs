//! Asks the provider for the machine of a recorded Launch.

use std::sync::Arc;

use bayplan_contract::words::role;
use bayplan_contract::{Duration, keys, lone_topology, lookup, set_pair};
use bayplan_objects::{Kind, NODE_CLASS_ANNOTATION, NodeClassRef, Pool, TaintSpec};

use super::fallback::doubt;
use super::lifecycle::call_on;
use super::stock::Stock;
use super::{GiveBack, Launch, Launches, PricedOffering, Transition};
use crate::breakers::{Action, Breakers, Hold, Setbacks};
use crate::calls::{LaunchCall, Subject};
use crate::cluster::ClusterState;
use crate::provider::{PricedChoice, ProviderError, Request, SliceRequest};
use crate::turn::Turn;
use crate::{Call, CallId, Count, Failure, Reply};

const RETRY_AFTER: Duration = 2000;

/// A node class as a Launch and its Nodes record it.
pub(crate) fn node_class(pool: &Pool) -> Option<String> {
    pool.spec.template.spec.node_class_ref.as_ref().map(NodeClassRef::to_string)
}

impl Launches {
    pub(super) fn request(&mut self, launch: &Arc<Launch>, breakers: &Breakers, cx: &mut Turn) {
        if !cx.can_call(&Subject::Launch(launch.name.clone())) {
            return;
        }
        let stock = launch.offering().map_or(Stock::Enough, |offering| self.stock(launch, offering, cx));
        if breakers.hold(Action::Launches, &launch.spec.pool, cx) == Some(Hold::Paused) {
            self.records.edit(&launch.name, |status| status.message = "launches are paused".to_owned());
        } else if launch.spec.replaces.as_ref().is_some_and(|removal| !self.has_removal(removal)) {
            self.transition(launch, Transition::GiveBack(GiveBack::Unneeded), cx);
        } else if self.is_unasked(launch) && self.is_crowded_out(launch, cx) {
            self.transition(
                launch,
                Transition::Failed("it no longer fits its pool's limits or the cost cap".into()),
                cx,
            );
        } else if stock == Stock::UsedUp {
            self.transition(launch, Transition::Failed("its offering's count has been used up".into()), cx);
        } else if stock == Stock::Returning {
            let why = "it waits for a machine of the same offering to go";
            self.records.edit(&launch.name, |status| status.message = why.to_owned());
        } else if let Some((attempt, offering)) = self.better_bet(launch, breakers.setbacks(), cx) {
            let why = format!("offerings like its first have lately failed; trying {offering}");
            self.transition(launch, Transition::Retry { attempt, offering, why }, cx);
        } else {
            match describe(launch, breakers.setbacks(), cx) {
                Ok(request) => call_on(launch, LaunchCall::Request, Call::RequestMachine(Box::new(request)), cx),
                Err(why) => self.transition(launch, Transition::Failed(why), cx),
            }
        }
    }

    pub(super) fn requested(
        &mut self,
        launch: &Arc<Launch>,
        reply: Result<Reply, Failure>,
        breakers: &mut Breakers,
        cx: &mut Turn,
    ) -> Result<(), Failure> {
        match reply {
            _ if !self.is_unchanged(launch) => {}
            Ok(_) => {
                cx.count(Count::Launch("requested"));
                self.transition(launch, Transition::Requested, cx);
            }
            Err(Failure::Provider(ProviderError::NoCapacity(why))) => self.sold_out(launch, &why, breakers, cx),
            Err(Failure::Provider(ProviderError::Retry(why))) => {
                tracing::warn!(launch = launch.name, "will ask the provider again: {why}");
                self.records.edit(&launch.name, |status| status.message = why);
                cx.calls.rest(Subject::Launch(launch.name.clone()), cx.now + RETRY_AFTER);
            }
            Err(Failure::Provider(error)) => {
                self.transition(launch, Transition::Failed(format!("the provider rejected it: {error}")), cx);
                breakers.close_pool(&launch.spec.pool, format!("had its last launch rejected: {error}"), cx.now);
            }
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    fn is_unasked(&self, launch: &Launch) -> bool {
        launch.status.attempt == 0 && self.records.get(&launch.name).is_some_and(|it| it.needs_list_since == CallId(0))
    }

    /// An alternative that is doubted less than the first offering, if that has yet to be asked for.
    fn better_bet(&self, launch: &Launch, setbacks: &Setbacks, cx: &Turn) -> Option<(u32, PricedOffering)> {
        let doubt = |offering: &PricedOffering| doubt(launch, offering, setbacks, cx);
        let of_first = launch.offering().map(doubt).filter(|of_first| self.is_unasked(launch) && *of_first > (0, 0))?;
        self.fallback(launch, setbacks, cx).filter(|(_, offering)| doubt(offering) < of_first)
    }
}

fn describe(launch: &Launch, setbacks: &Setbacks, cx: &Turn) -> Result<Request, String> {
    let spec = &launch.spec;
    let pool = cx.cluster.pool(&spec.pool).ok_or_else(|| format!("pool {} no longer exists", spec.pool))?;
    if node_class(pool) != spec.node_class {
        return Err(format!("the node class of pool {} has changed", spec.pool));
    }
    let untried = spec.offerings.iter().skip(launch.status.attempt as usize);
    let mut offers = untried.map(|offering| PricedChoice { choice: offering.choice(), price: offering.price });
    let offer = offers.next().ok_or("it has no offering left")?;
    let name = &offer.choice.instance_type;
    let listed = cx.cluster.catalog.get(name).ok_or_else(|| format!("instance type {name} no longer exists"))?;
    let listed = &cx.cluster.cache.objects.as_launched(pool, listed, &cx.settings.options);

    let template = &pool.spec.template;
    let mut annotations = template.metadata.annotations.clone();
    annotations.extend(spec.node_class.clone().map(|class| (NODE_CLASS_ANNOTATION.to_owned(), class)));
    let mut type_labels = listed.labels.clone();
    if let Some(topology) = lone_topology(listed).filter(|_| !spec.labels.contains_key(keys::TPU_TOPOLOGY)) {
        lookup(&listed.labels, keys::TPU_TOPOLOGY)
            .is_none()
            .then(|| set_pair(&mut type_labels, keys::TPU_TOPOLOGY, topology));
    }
    let has_drivers = cx.cluster.cache.objects.count(Kind::DeviceClass) > 0;
    Ok(Request {
        id: launch.machine_id(),
        pool: spec.pool.clone(),
        alternatives: offers.filter(|offer| !setbacks.is_avoided(&offer.choice, cx.now)).collect(),
        offer,
        labels: spec.labels.clone().into_iter().collect(),
        type_labels,
        devices: cx.cluster.catalog.lessons.devices_or_listed(&spec.pool, listed, has_drivers),
        annotations: annotations.into_iter().collect(),
        taints: spec.taints.iter().map(Into::into).collect(),
        startup_taints: template.spec.startup_taints.iter().map(TaintSpec::record).collect(),
        capacity: listed.capacity.clone(),
        allocatable: listed.allocatable.clone(),
        extended_resources: spec.extended_resources.clone(),
        node_class: template.spec.node_class_ref.clone(),
        termination_grace_period: template.spec.termination_grace_period.clone(),
        slice: spec.slice.as_ref().map(|name| describe_slice(name, spec.hosts, cx.cluster)),
    })
}

/// Reads the slice's Job from its first pod, whose name may have changed with a restart.
fn describe_slice(name: &str, hosts: u32, cluster: &ClusterState) -> SliceRequest {
    let namespace = name.split('/').next().unwrap_or_default();
    let members = cluster.cache.objects.pods().in_namespace(namespace).filter_map(|pod| Some((pod, pod.job_role()?)));
    let leader = members.filter(|(_, job)| job.slice == name).min_by_key(|(_, job)| job.role != role::LEADER);
    let leader = leader.map(|(pod, _)| &pod.meta);
    SliceRequest {
        name: name.to_owned(),
        hosts,
        leader_labels: leader.map(|meta| meta.labels.to_vec()).unwrap_or_default(),
        leader_annotations: leader.map(|meta| meta.annotations.to_vec()).unwrap_or_default(),
    }
}
