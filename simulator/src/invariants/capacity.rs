//! What must hold of gangs, counted offerings, pools' sizes, buffers and provisioning requests.

use std::collections::BTreeMap;

use bayplan_contract::{Offering, Timestamp, keys};
use bayplan_objects::{Booking, Object, Pod, ProvisioningRequest};
use bayplan_reconcile::launch::{Launch, Phase};

use super::calm::Calm;
use super::market::Market;
use super::pools::Terms;
use super::rest::{Rest, is_overdue};
use super::{Breach, MINUTE, UNSEEN, View};
use crate::Invariant;
use crate::scheduler::{Class, has_room};

/// How long the controller may take to give a machine back once its time is up.
const PATIENCE: i64 = 3 * MINUTE;

#[derive(Default)]
pub(super) struct Capacity {
    /// Since when each pool, buffer and request has lacked something at every audit.
    lacking: BTreeMap<String, Timestamp>,
}

/// Something that lacks nodes.
enum Lack {
    Pool(String),
    /// Room for so many of this pod.
    Room(Box<Pod>, u32),
}

/// When a Launch of a gang is first on record as open.
pub(super) fn opening(launch: &Launch, view: &View) -> Option<Breach> {
    let gang = launch.spec.gang.as_ref()?;
    let members = || view.api.launches.values().filter(|other| other.spec.gang.as_ref() == Some(gang));
    // Those that follow the first have nothing to wait for, and one that pods forced their way onto is kept.
    let is_first = members().all(|other| other.name == launch.name || other.status.opened_at.is_none());
    let is_forced = launch.status.nodes.iter().any(|node| view.api.pods_on(node).any(|pod| !pod.is_node_bound()));
    let is_up = |other: &&std::sync::Arc<Launch>| {
        view.cloud.machines.get(&other.machine_id()).is_some_and(|it| !it.nodes.is_empty())
    };
    let up = members().filter(is_up).count() as u32;
    (is_first && !is_forced && up < gang.launch_count).then(|| {
        (
            Invariant::GangsWhole,
            format!("{} opens with {up} of the {} nodes of {}", launch.name, gang.launch_count, gang.name),
        )
    })
}

/// After the cloud has accepted a new machine.
pub(super) fn bought(id: &str, calm: &Calm, view: &View) -> Option<Breach> {
    let (request, now) = (&view.cloud.machines.get(id)?.request, view.agenda.now);
    let (choice, objects) = (&request.offer.choice, &view.api.objects);
    // Either may have been lowered since the launch was decided.
    let is_settled = now - calm.since_edit() > PATIENCE;
    let listed = objects.instance_types().get(&choice.instance_type).map(|listed| listed.record());
    let is_it = |it: &&Offering| (&it.zone, &it.capacity_type) == (&choice.zone, &choice.capacity_type);
    let count = listed.and_then(|listed| listed.count(listed.offerings.iter().find(is_it)?));
    let alike =
        view.cloud.machines.values().filter(|it| !it.is_phantom && it.choice() == choice).map(|it| it.request.hosts());
    if let Some(count) = count.filter(|count| is_settled && alike.sum::<u32>() > *count) {
        return Some((Invariant::Counts, format!("machine {id} passes its offering's count of {count}")));
    }
    let size = Terms::of(objects.pools().get(&request.pool)?).replicas()?;
    let kept = view.api.launches.values().filter(|it| it.spec.pool == request.pool && it.phase() <= Phase::Ready);
    let kept =
        kept.filter(|it| view.cloud.machines.get(&it.machine_id()).is_some_and(|it| it.is_staying())).count() as u32;
    (kept > size && now - calm.since_upset(now) > PATIENCE)
        .then(|| (Invariant::PoolSizes, format!("machine {id} makes {kept} in a pool of {size}")))
}

/// After the status of a buffer or a request has been written. `before` is the object as it was.
pub(super) fn answered(before: &Object, view: &View) -> Option<Breach> {
    let Object::ProvisioningRequest(before) = before else { return None };
    let request = view.api.objects.requests().get(&before.meta.key())?;
    let is_held = |request: &ProvisioningRequest| matches!(request.booking(view.agenda.now), Booking::Held(_));
    (is_held(request) && !is_held(before)).then_some(())?;
    let sets = view.api.objects.room_of_request(request).ok()?;
    let (pod, count) = sets.into_iter().find(|(pod, count)| room_for(pod, *count, view) < *count)?;
    let room = room_for(&pod, count, view);
    Some((Invariant::RoomKept, format!("{} is Provisioned, with room for {room} of {count} pods", request.title())))
}

/// For how many such pods, up to `most`, open nodes have room that the controller must know of. Devices are not counted.
fn room_for(pod: &Pod, most: u32, view: &View) -> u32 {
    let (class, mut room) = (Class::of(pod, &view.api.objects), 0);
    for (name, host) in &view.layout.hosts {
        let mut host = host.clone();
        let is_recent = |at: Option<Timestamp>| at.is_some_and(|at| view.agenda.now - at <= UNSEEN);
        host.taints.retain(|taint| {
            !(is_recent(taint.added_at) || taint.key == keys::LEAVING && is_recent(view.cloud.interrupted_at))
        });
        super::evictions::unseat_newcomers(&mut host, name, view);
        while room < most && host.suits(class.shape()) && has_room(&class, &host, &[]) {
            host.seat(class.shape());
            room += 1;
        }
    }
    room
}

fn lacks(view: &View) -> Vec<(String, Lack)> {
    let (objects, mut lacks) = (&view.api.objects, Vec::new());
    for (name, pool) in objects.pools().iter() {
        let nodes = view
            .cloud
            .machines
            .values()
            .filter(|it| it.request.pool == name && it.is_staying())
            .map(|it| it.request.hosts() as usize);
        lacks.extend(
            (nodes.sum::<usize>() < Terms::of(pool).least_nodes() as usize)
                .then(|| (format!("pool {name}"), Lack::Pool(name.to_owned()))),
        );
    }
    for buffer in objects.buffers().values().filter(|buffer| buffer.is_served()) {
        let asked = objects.room_of_buffer(buffer).ok().filter(|(pod, count)| room_for(pod, *count, view) < *count);
        lacks.extend(asked.map(|(pod, _)| (buffer.title(), Lack::Room(pod.into(), 1))));
    }
    for request in objects
        .requests()
        .values()
        .filter(|it| !it.only_checks() && matches!(it.booking(view.agenda.now), Booking::Wanted(_)))
    {
        if let Ok([(pod, count)]) = objects.room_of_request(request).as_deref() {
            lacks.push((request.title(), Lack::Room(pod.clone().into(), *count)));
        }
    }
    lacks
}

impl Capacity {
    pub(super) fn inspect(&mut self, rest: &mut Rest, calm: &Calm, view: &View) -> Vec<Breach> {
        let (now, earlier) = (view.agenda.now, std::mem::take(&mut self.lacking));
        let is_late = |launch: &Launch| {
            let machine = view.cloud.machines.get(&launch.machine_id()).filter(|it| it.is_staying());
            let timeout = machine.map(|it| it.created_at + view.settings.join_timeout);
            launch.status.opened_at.is_none()
                && launch.phase() != Phase::Ready
                && launch.phase() != Phase::Draining
                && timeout.is_some_and(|at| now - at.max(calm.since_blocked()) > PATIENCE)
        };
        let late = view.api.launches.values().find_map(|it| Some((it, it.spec.gang.as_ref().filter(|_| is_late(it))?)));
        let late = late.map(|(it, gang)| {
            (Invariant::GangsWhole, format!("{} is still paid for as part of {}", it.name, gang.name))
        });

        let mut lacks = lacks(view);
        self.lacking =
            lacks.iter().map(|(title, _)| (title.clone(), earlier.get(title).copied().unwrap_or(now))).collect();
        lacks.retain(|(title, _)| is_overdue(self.lacking[title], calm, view));
        let market = (!lacks.is_empty() && !rest.has_just_shrunk(view))
            .then(|| rest.market(Invariant::RoomKept, view))
            .flatten();
        let unmet =
            market.iter().flat_map(|market| lacks.iter().filter_map(|(title, lack)| lack.breach(title, market, view)));
        unmet.chain(late).collect()
    }
}

impl Lack {
    fn breach(&self, title: &str, market: &Market, view: &View) -> Option<Breach> {
        let (invariant, choice) = match self {
            Self::Pool(name) => {
                let pool = market.snapshot.pools.iter().find(|pool| pool.name == *name)?;
                (Invariant::PoolSizes, market.offering_in(pool, 1, |_| true, view)?)
            }
            Self::Room(pod, nodes) => {
                (Invariant::RoomKept, market.offering_for(pod, &Class::of(pod, &view.api.objects), *nodes, view)?)
            }
        };
        Some((
            invariant,
            format!("{title} has long lacked nodes, and {} in {} would do", choice.instance_type, choice.zone),
        ))
    }
}
