//! Machines of ours that have no Launch: adopted if a Node has registered, and collected only if not.

use std::collections::BTreeMap;

use bayplan_contract::{Choice, Duration, Timestamp, keys};

use super::lifecycle::WATCH_SKEW;
use super::records::Records;
use super::{LaunchSpec, Phase, PricedOffering};
use crate::calls::{Purpose, Subject};
use crate::cluster::{ClusterState, has_taint, is_closed};
use crate::provider::{Machine, MachineState, ProviderError};
use crate::turn::Turn;
use crate::{Call, Failure, Reply, Source};

/// How long the provider's list may take to show that a machine is going.
const LISTING_LAG: Duration = 5000;

#[derive(Default)]
struct Orphan {
    /// Since when it has not been worth adopting.
    discarded_at: Option<Timestamp>,
}

/// By machine id.
#[derive(Default)]
pub(super) struct Orphans(BTreeMap<String, Orphan>);

impl Orphans {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub(super) fn suspect(&mut self, machine: String) {
        self.0.entry(machine).or_default();
    }

    /// Whether the machine is on its way out.
    pub(super) fn is_discarded(&self, machine: &str) -> bool {
        self.0.get(machine).is_some_and(|orphan| orphan.discarded_at.is_some())
    }

    /// Collects those that are not wanted, and returns a Launch for each that is to be adopted.
    pub(super) fn reconcile(&mut self, records: &Records, cx: &mut Turn) -> Vec<(String, LaunchSpec, Phase)> {
        let (cluster, mut adopted) = (cx.cluster, Vec::new());
        self.0.retain(|id, _| records.of_machine(id).is_none() && cluster.machines.get(id).is_some());
        // Without the CRD every machine would seem an orphan.
        for (id, orphan) in self.0.iter_mut().take_while(|_| cluster.cache.serves(Source::Launches)) {
            let Some(machine) = cluster.machines.get(id) else { continue };
            let dead = matches!(machine.state, MachineState::NoCapacity(_) | MachineState::Failed(_));
            // An earlier attempt of a Launch that has moved on is not wanted, even if it joins late.
            let has_moved_on = |name| records.get(name).is_some_and(|record| record.launch.status.attempt > 0);
            let superseded =
                records.get(id).is_some() || id.rsplit_once('-').is_some_and(|(name, _)| has_moved_on(name));
            let leaving = machine.state == MachineState::Leaving;
            if !leaving && cluster.hosts(id).next().is_some() && (cluster.is_busy(id) || !(dead || superseded)) {
                orphan.discarded_at = None;
                if records.get(id).is_none() && cx.can_call(&Subject::Launch(id.clone())) {
                    adopted.extend(adoption(machine, cluster));
                }
                continue;
            }
            let is_overdue = cx.now >= *orphan.discarded_at.get_or_insert(cx.now) + WATCH_SKEW;
            if !leaving && (dead || superseded || is_overdue) && remove_machine(id.clone(), cx) {
                tracing::info!(machine = id, "collecting a machine that has no Launch");
            }
        }
        adopted
    }
}

/// Returns whether the call has started.
pub(super) fn remove_machine(id: String, cx: &mut Turn) -> bool {
    cx.call(Subject::Machine(id.clone()), Purpose::RemoveMachine(id.clone()), Call::RemoveMachine(id))
}

/// A machine that is not found has been removed too.
pub(super) fn gone(reply: Result<Reply, Failure>) -> Result<(), Failure> {
    match reply {
        Ok(_) | Err(Failure::Provider(ProviderError::NotFound)) => Ok(()),
        Err(failure) => Err(failure),
    }
}

pub(crate) fn removed(id: String, reply: Result<Reply, Failure>, cx: &mut Turn) -> Result<(), Failure> {
    gone(reply)?;
    cx.calls.rest(Subject::Machine(id), cx.now + LISTING_LAG);
    cx.out.relist = true;
    Ok(())
}

fn adoption(machine: &Machine, cluster: &ClusterState) -> Option<(String, LaunchSpec, Phase)> {
    let first = cluster.hosts(&machine.id).next()?;
    let label = |key| first.meta.label(key).unwrap_or_default().to_owned();
    let choice = machine.choice.clone().unwrap_or_else(|| Choice {
        instance_type: label(keys::INSTANCE_TYPE),
        zone: label(keys::ZONE),
        capacity_type: label(keys::CAPACITY_TYPE),
    });
    let template = cluster.pool(&machine.pool).map(|pool| &pool.spec.template.spec);
    let lasting = template.into_iter().flat_map(|spec| &spec.taints).map(|taint| taint.record());
    let spec = LaunchSpec {
        pool: machine.pool.clone(),
        offerings: vec![PricedOffering::new(&choice, cluster.catalog.price(&choice))],
        hosts: machine.hosts.max(1),
        slice: machine.slice.clone(),
        taints: lasting.filter(|taint| has_taint(first, &taint.key)).map(|taint| (&taint).into()).collect(),
        reason: "the machine had a Node and no Launch".to_owned(),
        adopted: true,
        ..LaunchSpec::default()
    };
    let unopened = cluster.hosts(&machine.id).all(|node| is_closed(node)) && !cluster.is_busy(&machine.id);
    Some((machine.id.clone(), spec, if unopened { Phase::Requested } else { Phase::Ready }))
}
