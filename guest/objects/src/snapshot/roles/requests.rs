//! The stand-ins of ProvisioningRequests, and the pods that take their place.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Role, Roles, within_limit};
use crate::snapshot::Sources;
use crate::{Booking, Cluster, Pod, ProvisioningRequest, Warning};

pub(super) fn gather(sources: &Sources<'_>, pods: &[&Arc<Pod>], roles: &mut Roles, warnings: &mut Vec<Warning>) {
    let (cluster, mut consumers) = (sources.cluster, FxHashMap::<_, Vec<&Pod>>::default());
    for pod in pods.iter().take_while(|_| !cluster.requests.is_empty()) {
        pod.consumed_request()
            .into_iter()
            .for_each(|name| consumers.entry((&*pod.meta.namespace, name)).or_default().push(pod));
    }
    for request in cluster.requests.values() {
        let (title, booking) = (request.title(), request.booking(sources.options.now));
        let consumers = consumers.remove(&(&*request.meta.namespace, &*request.meta.name)).unwrap_or_default();
        // Once the booking is over, a pod that has lost its node needs another like any other.
        let is_left_to_request = match booking {
            Booking::Closed => request.holds("Provisioned").is_none() || request.holds("BookingExpired").is_none(),
            Booking::Lapsed => false,
            _ => true,
        };
        if is_left_to_request || request.only_checks() {
            let role =
                Rc::new(Role { buys_nothing: Some(format!("is to use the room of {title}")), ..Role::default() });
            consumers.iter().filter(|pod| pod.node.is_empty()).for_each(|pod| roles.assign(pod, &role));
        }
        let (Booking::Wanted(_) | Booking::Held(_)) = booking else { continue };
        let mut sets = match cluster.room_of_request(request) {
            Ok(sets) if sets.iter().all(|(pod, _)| sources.history.scope.admits(pod)) => sets,
            Ok(_) => continue,
            Err(why) => {
                warnings.push(Warning::NoRoom { owner: title, why });
                continue;
            }
        };
        let mut role = Role { stands_in_for: Some(title.clone()), ..Role::default() };
        if let Booking::Wanted(_) = booking {
            role.gang = Some((title, sets.iter().map(|(_, count)| count).sum()));
            role.buys_nothing = request.only_checks().then(|| "only asks whether there is room".to_owned());
        } else {
            role.buys_nothing = Some("keeps the room that it has booked".to_owned());
            consumers.iter().for_each(|pod| take_place(pod, &mut sets));
        }
        let role = Rc::new(role);
        for (index, (pod, count)) in sets.iter().enumerate() {
            roles.stand_in(pod, &format!("{}.request-{index}", request.meta.name), *count, &role);
        }
    }
}

/// Nothing says which set a pod is of, but its requests.
fn take_place(pod: &Pod, sets: &mut [(Pod, u32)]) {
    let requests = pod.requests();
    let open = sets.iter_mut().filter(|(_, count)| *count > 0);
    open.min_by_key(|(like, _)| like.requests() != requests).into_iter().for_each(|(_, count)| *count -= 1);
}

impl Cluster {
    /// Each pod that a request asks room for, with how many of it, or why that cannot be said.
    pub fn room_of_request(&self, request: &ProvisioningRequest) -> Result<Vec<(Pod, u32)>, String> {
        let sets = &request.spec.pod_sets;
        if within_limit(sets.iter().map(|set| u64::from(set.count)).sum())? == 0 {
            return Err("it has no podSets".to_owned());
        }
        sets.iter()
            .map(|set| Ok((self.pod_of_template(&set.pod_template_ref.name, &request.meta)?, set.count)))
            .collect()
    }

    /// Whether as many of a request's own pods have been bound as it asked room for.
    pub fn is_consumed(&self, request: &ProvisioningRequest) -> bool {
        let bound = self.pods.in_namespace(&request.meta.namespace).filter(|pod| !pod.node.is_empty());
        let own = bound.filter(|pod| pod.consumed_request() == Some(&request.meta.name)).count();
        own as u64 >= request.spec.pod_sets.iter().map(|set| u64::from(set.count)).sum()
    }
}
