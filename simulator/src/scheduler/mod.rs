//! kube-scheduler with its default profile, less preemption.

mod devices;
mod filters;
mod layout;
mod queue;
mod scoring;

use std::sync::Arc;

use bayplan_contract::Timestamp;
use bayplan_objects::{Node, Pod};

use crate::agenda::{Agenda, Event};
use crate::api::{Api, is_live, set_pod_condition};
pub(crate) use filters::{Filters, has_room};
pub(crate) use layout::{Class, Host, Layout, with_devices};

/// In a large cluster the search ends at this many feasible nodes, or at a share of all that falls as they grow.
const ENOUGH_NODES: usize = 100;

#[derive(Default)]
pub(crate) struct Scheduler {
    pub(crate) layout: Layout,
    queue: queue::Queue,
    /// The time of the next cycle that is on the agenda.
    next_cycle: Option<Timestamp>,
    /// Where among the nodes the next search starts.
    cursor: usize,
}

impl Scheduler {
    pub(crate) fn pod_changed(
        &mut self,
        before: Option<&Arc<Pod>>,
        after: Option<&Arc<Pod>>,
        api: &Api,
        agenda: &mut Agenda,
    ) {
        let Some(key) = before.or(after).map(|pod| pod.key()) else { return };
        before.into_iter().for_each(|pod| self.layout.subtract(&key, pod, after.is_none()));
        after.into_iter().for_each(|pod| self.layout.add(&key, pod, &api.objects));

        let has_devices = |pod: &&Arc<Pod>| pod.has_claims() && !pod.node.is_empty() && !pod.is_done();
        match (before.filter(has_devices), after.filter(has_devices)) {
            (None, Some(pod)) => self.layout.devices.take(pod, &api.objects),
            (Some(pod), None) => self.layout.devices.release(pod),
            _ => {}
        }

        let waits = |pod: &&Arc<Pod>| pod.node.is_empty() && is_live(pod) && !pod.is_gated();
        match (before.filter(waits), after.filter(waits)) {
            (None, Some(pod)) => self.queue.add(key, pod.priority(), agenda.now),
            (Some(_), None) => self.queue.remove(&key),
            _ => {}
        }
        // Room is held where a pod is bound, and kept where it is nominated.
        let place = |pod: Option<&Arc<Pod>>| {
            let pod = pod.filter(|pod| !pod.is_done())?;
            Some(if pod.node.is_empty() { &pod.status.nominated_node } else { &pod.node }.clone())
                .filter(|it| !it.is_empty())
        };
        let is_counted = |pod: Option<&Arc<Pod>>| pod.is_some_and(|pod| !pod.node.is_empty() && is_live(pod));
        if place(before).is_some() && place(before) != place(after) {
            self.queue.wake(|_| true);
        } else if let Some(pod) = after.filter(|_| is_counted(before) != is_counted(after)) {
            let counts_it =
                |class: &Class| class.shape().topology.iter().any(|it| class.demands.selects(it.selector, &pod.meta));
            self.queue.wake(|key| self.layout.class_of(key).is_some_and(|class| counts_it(class)));
        }
        self.plan_cycle(agenda);
    }

    pub(crate) fn node_changed(&mut self, name: &str, after: Option<&Arc<Node>>, api: &Api, agenda: &mut Agenda) {
        // A node that goes may take a domain of a spread with it.
        let may_help = match after {
            Some(node) => self.layout.put_node(node, &api.objects),
            None => self.layout.hosts.remove(name).is_some(),
        };
        if may_help {
            self.queue.wake(|_| true);
            self.plan_cycle(agenda);
        }
    }

    pub(crate) fn devices_changed(&mut self, agenda: &mut Agenda) {
        self.queue.wake(|_| true);
        self.plan_cycle(agenda);
    }

    /// A cycle lasts as long as its write to the API server.
    fn plan_cycle(&mut self, agenda: &mut Agenda) {
        let Some(due) = self.queue.due().map(|due| due.max(agenda.now + agenda.timing.latency.max(1))) else { return };
        if self.next_cycle.is_none_or(|planned| due < planned) {
            self.next_cycle = Some(due);
            agenda.at(due, Event::Schedule);
        }
    }

    /// Tries one pod.
    pub(crate) fn cycle(&mut self, api: &mut Api, agenda: &mut Agenda) {
        let now = agenda.now;
        if self.next_cycle.take_if(|planned| *planned <= now).is_none() {
            return;
        }
        if let Some(pod) = self.queue.pop(now).and_then(|key| api.pod(&key).cloned()) {
            let node = self.choose(&pod, api, agenda);
            api.edit_pod(&pod.key(), |pod| {
                let (status, reason) = if node.is_some() { ("True", "") } else { ("False", "Unschedulable") };
                set_pod_condition(pod, "PodScheduled", status, reason, now);
                // A failed attempt at preemption clears the nomination, whoever made it.
                pod.status.nominated_node.clear();
                if let Some(node) = &node {
                    (pod.node, pod.daemon_node) = (node.clone(), None);
                }
            });
            if node.is_none() {
                self.queue.park(pod.key(), now);
            }
        }
        self.plan_cycle(agenda);
    }

    fn choose(&mut self, pod: &Pod, api: &Api, agenda: &mut Agenda) -> Option<String> {
        let (key, layout) = (pod.key(), &self.layout);
        let class = layout.class_of(&key)?;
        let filters = Filters::new(class, layout);
        let fits = |host: &&Host| {
            let nominees = layout
                .nominees(&host.name)
                .filter(|(other, it)| **other != key && it.shape().priority >= pod.priority());
            let nominees: Vec<&Class> = nominees.map(|(_, class)| &**class).collect();
            filters.admit(host, &nominees) && (nominees.is_empty() || filters.admit(host, &[]))
                // No device is kept for a nominee.
                && layout.devices.suffice(pod, &host.name, &api.objects, |_| true)
        };
        if let Some(only) = pod.daemon_node.as_deref() {
            return layout.hosts.get(only).filter(fits).map(|host| host.name.clone());
        }
        if let Some(nominated) = layout.hosts.get(&pod.status.nominated_node).filter(fits) {
            return Some(nominated.name.clone());
        }
        let all = layout.hosts.len();
        let enough = ENOUGH_NODES.max(all * 50_usize.saturating_sub(all / 125).max(5) / 100);
        let in_turn = layout.hosts.values().cycle().skip(self.cursor % all.max(1)).take(all);
        let feasible: Vec<&Host> = in_turn.inspect(|_| self.cursor += 1).filter(fits).take(enough).collect();
        let scores = scoring::scores(class, &feasible, layout);
        let best = scores.iter().max()?;
        let tied: Vec<_> = feasible.iter().zip(&scores).filter(|(_, score)| *score == best).collect();
        agenda.rng.choice(tied).map(|(host, _)| host.name.clone())
    }
}
