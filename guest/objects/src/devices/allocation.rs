//! Picks the devices for one pod on one node, as the scheduler does. A snapshot only counts them.

use super::{Ask, Wish};
use crate::model::device::Attribute;
use crate::{Cluster, Device, Pod};

/// Past this many tries, a claim counts as one that cannot be met.
const MOST_STEPS: u32 = 10_000;

/// The devices that a claim has been given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// `NAMESPACE/NAME` of a claim that pods name, or `NAMESPACE/POD/CLAIM` for a pod's own.
    pub claim: String,
    /// Indexes into the devices of its node, in the order in which they are published.
    pub devices: Vec<usize>,
}

/// Each option of a request, with the devices that it selects.
type Options<'s> = Vec<(&'s Ask<'s>, Vec<usize>)>;

struct Search<'s> {
    /// Each request, after the index of its claim.
    requests: Vec<(usize, Options<'s>)>,
    devices: &'s [&'s Device],
    /// Each device that is picked, with its claim and the option that it is for.
    picked: Vec<(usize, usize, &'s Ask<'s>)>,
    is_taken: Vec<bool>,
    steps: u32,
}

impl<'s> Search<'s> {
    fn meet(&mut self, request: usize) -> bool {
        let Some((claim, options)) = self.requests.get(request).cloned() else { return true };
        options.iter().any(|(ask, selected)| {
            let count = ask.count.map_or(selected.len(), |count| count as usize);
            !selected.is_empty() && self.pick(request, (claim, ask), selected, count)
        })
    }

    fn pick(&mut self, request: usize, (claim, ask): (usize, &'s Ask<'s>), among: &[usize], count: usize) -> bool {
        self.steps += 1;
        if count == 0 {
            return self.meet(request + 1);
        }
        if self.steps > MOST_STEPS || among.iter().filter(|&&device| !self.is_taken[device]).count() < count {
            return false;
        }
        among.iter().enumerate().any(|(at, &device)| {
            if self.is_taken[device] || !self.agrees(device, claim, ask) {
                return false;
            }
            self.is_taken[device] = true;
            self.picked.push((device, claim, ask));
            let is_met = self.pick(request, (claim, ask), &among[at + 1..], count - 1);
            if !is_met {
                self.is_taken[device] = false;
                self.picked.pop();
            }
            is_met
        })
    }

    fn agrees(&self, device: usize, claim: usize, ask: &Ask<'_>) -> bool {
        ask.matches.iter().all(|constraint| {
            let value = |device: usize| -> Option<&Attribute> { self.devices[device].attribute(constraint.1) };
            let mut bound =
                self.picked.iter().filter(|(_, of, other)| *of == claim && other.matches.contains(constraint));
            value(device).is_some() && bound.all(|(other, ..)| value(*other) == value(device))
        })
    }
}

impl Cluster {
    /// The names of a pod's claims, as in an [`Allocation`].
    pub fn claims_of(&self, pod: &Pod) -> Vec<String> {
        let name = |claim: &crate::model::pod_spec::PodClaim| match claim.resource_claim_name.0.as_str() {
            "" => format!("{}/{}", pod.key(), claim.name),
            named => format!("{}/{named}", pod.meta.namespace),
        };
        pod.spec.resource_claims.iter().map(name).collect()
    }

    /// What more the pod's claims would get on a node whose devices `held` have. None if they cannot be met there.
    pub fn allocate(&self, pod: &Pod, node: &str, held: &[Allocation]) -> Option<Vec<Allocation>> {
        let published = self.published_by(node);
        let devices = Vec::from_iter(published.devices().map(|(_, device)| device));
        let claims = self.claims_of(pod).into_iter().zip(&pod.spec.resource_claims);
        let claims = Vec::from_iter(claims.filter(|(name, _)| held.iter().all(|other| other.claim != *name)));
        let wishes = claims.iter().map(|(_, claim)| self.wish(self.claimed(pod, claim).ok()?.spec).ok());
        let wishes: Vec<Wish<'_>> = wishes.collect::<Option<_>>()?;
        let mut requests = Vec::new();
        for (claim, options) in
            wishes.iter().enumerate().flat_map(|(claim, wish)| wish.iter().map(move |it| (claim, it)))
        {
            let selected =
                |ask: &Ask<'_>| Vec::from_iter((0..devices.len()).filter(|&it| ask.selects(devices[it]) == Ok(true)));
            requests.push((claim, options.iter().map(|ask| (ask, selected(ask))).collect()));
        }
        let is_taken =
            (0..devices.len()).map(|device| held.iter().any(|other| other.devices.contains(&device))).collect();
        let mut search = Search { requests, devices: &devices, picked: Vec::new(), is_taken, steps: 0 };
        search.meet(0).then_some(())?;
        let of_claim = |index: usize| search.picked.iter().filter(|it| it.1 == index).map(|it| it.0).collect();
        Some(
            claims
                .into_iter()
                .enumerate()
                .map(|(index, (claim, _))| Allocation { claim, devices: of_claim(index) })
                .collect(),
        )
    }

    /// Whether a successor of the pod could have its claims met on a node that has these other pods.
    pub fn has_devices_for<'a>(&'a self, pod: &Pod, node: &str, residents: impl Iterator<Item = &'a Pod>) -> bool {
        let (taken, published) = (self.taken(), self.published_by(node));
        let devices =
            published.devices().enumerate().filter(|(_, (address, _))| taken.has(address)).map(|(index, _)| index);
        let mut held = vec![Allocation { claim: String::new(), devices: devices.collect() }];
        for other in residents.filter(|other| other.has_claims() && !other.is_done() && !taken.counts(other)) {
            held.extend(self.allocate(other, node, &held).into_iter().flatten());
        }
        self.allocate(pod, node, &held).is_some()
    }
}
