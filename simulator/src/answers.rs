//! What becomes of each of the controller's calls: faults first, then the API server or the cloud.

use bayplan_contract::Duration;
use bayplan_objects::Pod;
use bayplan_reconcile::provider::ProviderError;
use bayplan_reconcile::{Call, Eviction, Failure, Reply};

use crate::api::{is_live, refused};
use crate::cloud::price_of;
use crate::controller::lag;
use crate::world::World;

/// In a flaky spell, one call in this many fails, and as many of the rest lose their reply.
const ODDS: u32 = 8;
/// The longest that it takes to give up on a reply.
const TIMEOUT: Duration = 60_000;

impl World {
    /// The reply, and how long it takes to arrive.
    pub(crate) fn answer(&mut self, call: Call) -> (Result<Reply, Failure>, Duration) {
        let (now, agenda) = (self.agenda.now, &mut self.agenda);
        let is_for_cloud = matches!(call, Call::RequestMachine(_) | Call::RemoveMachine(_) | Call::ListMachines);
        let is_flaky = now < if is_for_cloud { self.cloud.flaky_until } else { self.api.flaky_until };
        let delay = lag(&self.api, agenda);
        if !is_for_cloud && now < self.api.down_until {
            return (Err(Failure::Unanswered("the connection was refused".to_owned())), delay);
        }
        if is_flaky && agenda.strikes(ODDS) {
            let code = [409, 429, 500, 503][agenda.rng.usize(..4)];
            let throttled = Failure::Provider(ProviderError::Retry("the cloud is throttling".to_owned()));
            return (Err(if is_for_cloud { throttled } else { refused(code, "the API server is unwell") }), delay);
        }
        let is_lost = is_flaky && agenda.strikes(ODDS);
        let given_up_after = agenda.rng.i64(delay..delay + TIMEOUT);
        let reply = self.serve(call);
        if is_lost { (Err(Failure::Unanswered("no answer came".to_owned())), given_up_after) } else { (reply, delay) }
    }

    fn serve(&mut self, call: Call) -> Result<Reply, Failure> {
        match call {
            Call::CreateLaunch(launch) => Ok(self.api.create_launch(&launch, self.agenda.now)),
            Call::SaveStatus(launch) => self.api.save_status(&launch),
            Call::DeleteLaunch(launch) => self.api.delete_launch(&launch),
            Call::PatchNode(patch) => {
                let (auditor, view) = self.audit();
                auditor.patching(&patch.node.meta.name, &view);
                self.api.patch_node(&patch)
            }
            Call::PatchPod(patch) => self.api.patch_pod(&patch),
            Call::Nominate(pod, node) => self.api.nominate(&pod, node),
            Call::Evict(pod) => Ok(Reply::Eviction(self.evict(&pod))),
            Call::DeletePod(pod, _) => {
                self.api
                    .same_pod(&pod)
                    .filter(|pod| is_live(pod))
                    .cloned()
                    .into_iter()
                    .for_each(|pod| self.remove_pod(&pod));
                Ok(Reply::Done)
            }
            Call::ListPods(nodes) => Ok(self.api.list_pods(&nodes)),
            Call::SaveRoomStatus(object, status) => {
                let reply = self.api.save_room_status(&object, status)?;
                let (auditor, view) = self.audit();
                auditor.answered(&object, &view);
                Ok(reply)
            }
            Call::SaveState(changes) => Ok(self.api.save_state(changes)),
            Call::RequestMachine(mut request) => {
                let (offer, catalog) = (&mut request.offer, self.api.objects.instance_types());
                let listed =
                    catalog.get(&offer.choice.instance_type).and_then(|it| price_of(&it.record(), &offer.choice));
                offer.price = listed.or(offer.price);
                let id = request.id.clone();
                if self.cloud.request(*request, &mut self.agenda).map_err(Failure::Provider)? {
                    self.meter.outcome.launches += 1;
                    let (auditor, view) = self.audit();
                    auditor.bought(&id, &view);
                }
                Ok(Reply::Done)
            }
            Call::RemoveMachine(id) => {
                let (auditor, view) = self.audit();
                auditor.giving_back(&id, &view);
                self.cloud.remove(&id, &mut self.agenda).map(|()| Reply::Done).map_err(Failure::Provider)
            }
            Call::ListMachines => Ok(Reply::Machines(self.cloud.list(), Box::default())),
        }
    }

    fn evict(&mut self, pod: &Pod) -> Eviction {
        let Some(pod) = self.api.same_pod(pod).filter(|pod| is_live(pod)).cloned() else { return Eviction::Done };
        let answer = self.workloads.judge_eviction(&pod, &self.api);
        if answer == Eviction::Done {
            let (auditor, view) = self.audit();
            auditor.evicting(&pod, &view);
            self.remove_pod(&pod);
        }
        answer
    }

    fn remove_pod(&mut self, pod: &Pod) {
        self.agenda.note(format_args!("{} is evicted from {}", pod.key(), pod.node));
        if !pod.is_daemon() {
            *self.meter.outcome.evictions.entry(self.workloads.id_of(pod)).or_default() += 1;
        }
        self.api.delete_pod(&pod.key(), self.agenda.now);
    }
}
