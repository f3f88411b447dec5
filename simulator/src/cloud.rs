//! The cloud, and the provider in front of it: machines that boot, run out, die and are taken back.

use std::collections::BTreeMap;
use std::sync::Arc;

use bayplan_contract::words::effect;
use bayplan_contract::{Choice, Duration, InstanceType, Resources, Taint, Timestamp, keys, set_pair};
use bayplan_objects::{Device, Kind, Meta, Node, Object, ResourceSlice};
use bayplan_reconcile::provider::{self, MachineState, ProviderError, Request};

use crate::Offerings;
use crate::agenda::{self, Agenda};
use crate::api::{Api, set_condition};
use crate::kubelets::{self, NOT_READY};

/// The warning before a machine is taken back.
const NOTICE: Duration = 120_000;
/// Some providers learn of a stock-out only after they have accepted the request.
const LATE_REFUSAL: Duration = 3000;

/// Each is about the machine with this id.
pub(crate) enum Event {
    Register(String),
    BecomeReady(String),
    ReportDevices(String),
    Refuse(String),
    Vanish(String),
}

pub(crate) struct Machine {
    pub(crate) request: Request,
    pub(crate) state: MachineState,
    pub(crate) nodes: Vec<String>,
    pub(crate) created_at: Timestamp,
    /// Whether it was there when the run began.
    pub(crate) is_inherited: bool,
    /// Whether it will turn out to be sold out, so that it never was a machine.
    pub(crate) is_phantom: bool,
}

impl Machine {
    pub(crate) fn choice(&self) -> &Choice {
        &self.request.offer.choice
    }

    /// Whether it is, or is about to be, capacity.
    pub(crate) fn is_staying(&self) -> bool {
        !self.is_phantom && matches!(self.state, MachineState::Pending | MachineState::Running)
    }
}

#[derive(Default)]
pub(crate) struct Cloud {
    pub(crate) machines: BTreeMap<String, Machine>,
    /// The id of each Node's machine.
    owners: BTreeMap<String, String>,
    /// Each with its end.
    stock_outs: Vec<(Offerings, Timestamp)>,
    never_join: Vec<(Offerings, Timestamp)>,
    pub(crate) flaky_until: Timestamp,
    /// Whether the list has changed since the controller was last told so.
    pub(crate) has_changed: bool,
    /// When a machine was last taken back.
    pub(crate) interrupted_at: Option<Timestamp>,
    /// When a machine last failed to join.
    pub(crate) join_failed_at: Option<Timestamp>,
}

fn covers(faults: &[(Offerings, Timestamp)], choice: &Choice, now: Timestamp) -> bool {
    faults.iter().any(|(offerings, until)| now < *until && offerings.matches(choice))
}

pub(crate) fn price_of(listed: &InstanceType, choice: &Choice) -> Option<f64> {
    let mut offerings = listed.offerings.iter().filter(|_| listed.name == choice.instance_type);
    offerings.find(|it| it.zone == choice.zone && it.capacity_type == choice.capacity_type)?.price
}

fn no_schedule(key: &str) -> Taint {
    Taint { key: key.to_owned(), effect: effect::NO_SCHEDULE.to_owned(), ..Taint::default() }
}

impl Cloud {
    pub(crate) fn of_node(&self, node: &str) -> Option<&Machine> {
        self.machines.get(self.owners.get(node)?)
    }

    /// Whether a machine that is asked for now would come.
    pub(crate) fn can_supply(&self, choice: &Choice, now: Timestamp) -> bool {
        !covers(&self.stock_outs, choice, now) && !covers(&self.never_join, choice, now)
    }

    pub(crate) fn sell_out(&mut self, offerings: Offerings, until: Timestamp) {
        self.stock_outs.push((offerings, until));
    }

    pub(crate) fn stop_joining(&mut self, offerings: Offerings, until: Timestamp) {
        self.never_join.push((offerings, until));
    }

    /// Gives every machine of a type its present price.
    pub(crate) fn reprice(&mut self, listed: &InstanceType) {
        for offer in self.machines.values_mut().map(|machine| &mut machine.request.offer) {
            offer.price = price_of(listed, &offer.choice).or(offer.price);
        }
    }

    /// Takes on a machine that is already running, with these Nodes.
    pub(crate) fn inherit(&mut self, request: Request, nodes: Vec<String>, now: Timestamp) {
        self.owners.extend(nodes.iter().map(|node| (node.clone(), request.id.clone())));
        let (state, id) = (MachineState::Running, request.id.clone());
        self.machines
            .insert(id, Machine { request, state, nodes, created_at: now, is_inherited: true, is_phantom: false });
    }

    /// Returns whether a machine was made.
    pub(crate) fn request(&mut self, request: Request, agenda: &mut Agenda) -> Result<bool, ProviderError> {
        let (id, choice) = (request.id.clone(), &request.offer.choice);
        if self.machines.contains_key(&id) {
            return Ok(false);
        }
        let is_phantom = covers(&self.stock_outs, choice, agenda.now);
        agenda.faults += u32::from(is_phantom);
        if !is_phantom {
            agenda.note(format_args!(
                "the cloud starts {id}: {} {} in {}",
                choice.capacity_type, choice.instance_type, choice.zone
            ));
            agenda.after(agenda.timing.boot, agenda::Event::Cloud(Event::Register(id.clone())));
        } else if agenda.rng.u32(..4) == 0 {
            agenda.after(LATE_REFUSAL, agenda::Event::Cloud(Event::Refuse(id.clone())));
        } else {
            return Err(ProviderError::NoCapacity("there is none left".to_owned()));
        }
        let (state, created_at) = (MachineState::Pending, agenda.now);
        self.machines
            .insert(id, Machine { request, state, nodes: Vec::new(), created_at, is_inherited: false, is_phantom });
        self.has_changed = true;
        Ok(!is_phantom)
    }

    pub(crate) fn remove(&mut self, id: &str, agenda: &mut Agenda) -> Result<(), ProviderError> {
        self.machines.get(id).ok_or(ProviderError::NotFound)?;
        self.end(id, agenda.timing.teardown, agenda);
        Ok(())
    }

    pub(crate) fn interrupt(&mut self, id: &str, agenda: &mut Agenda) {
        agenda.note(format_args!("the cloud takes {id} back"));
        self.interrupted_at = Some(agenda.now);
        self.end(id, NOTICE, agenda);
    }

    fn end(&mut self, id: &str, delay: Duration, agenda: &mut Agenda) {
        if let Some(machine) = self.machines.get_mut(id).filter(|machine| machine.state != MachineState::Leaving) {
            (machine.state, self.has_changed) = (MachineState::Leaving, true);
            agenda.after(delay, agenda::Event::Cloud(Event::Vanish(id.to_owned())));
        }
    }

    /// The ids of `count` running machines of these offerings, drawn at random, or of all.
    pub(crate) fn pick(&self, offerings: &Offerings, count: Option<u32>, agenda: &mut Agenda) -> Vec<String> {
        let running = self.machines.iter().filter(|(_, it)| it.state == MachineState::Running && !it.nodes.is_empty());
        let mut ids: Vec<_> =
            running.filter(|(_, it)| offerings.matches(it.choice())).map(|(id, _)| id.clone()).collect();
        agenda.rng.shuffle(&mut ids);
        ids.truncate(count.map_or(usize::MAX, |count| count as usize));
        ids
    }

    pub(crate) fn list(&self) -> Vec<provider::Machine> {
        let listed = |Machine { request, state, nodes, created_at, .. }: &Machine| provider::Machine {
            id: request.id.clone(),
            pool: request.pool.clone(),
            state: state.clone(),
            choice: Some(request.offer.choice.clone()),
            hosts: request.hosts(),
            slice: request.slice.as_ref().map(|slice| slice.name.clone()),
            nodes: nodes.clone(),
            created_at: Some(*created_at),
        };
        self.machines.values().map(listed).collect()
    }

    pub(crate) fn handle(&mut self, event: Event, api: &mut Api, agenda: &mut Agenda) {
        let (Event::Register(id)
        | Event::BecomeReady(id)
        | Event::ReportDevices(id)
        | Event::Refuse(id)
        | Event::Vanish(id)) = &event;
        let Some(machine) = self.machines.get_mut(id) else { return };
        let (now, is_pending) = (agenda.now, machine.state == MachineState::Pending);
        match &event {
            Event::Register(_) | Event::Refuse(_) if !is_pending => return,
            Event::Refuse(_) => machine.state = MachineState::NoCapacity("there is none left".to_owned()),
            Event::Register(_) if covers(&self.never_join, machine.choice(), now) => {
                (machine.state, self.join_failed_at) = (MachineState::Running, Some(now));
                agenda.faults += 1;
            }
            Event::Register(_) => {
                let hosts = (0..machine.request.hosts()).map(|host| format!("{id}-{host}"));
                machine.nodes = if machine.request.slice.is_some() { hosts.collect() } else { vec![id.clone()] };
                machine.state = MachineState::Running;
                for name in &machine.nodes {
                    self.owners.insert(name.clone(), id.clone());
                    api.create(Object::Node(Arc::new(new_node(name, &machine.request, now))), now);
                }
                // A kubelet registers a little before it is Ready.
                agenda.after(agenda.timing.boot / 20, agenda::Event::Cloud(Event::BecomeReady(id.clone())));
                agenda.after(agenda.timing.devices, agenda::Event::Cloud(Event::ReportDevices(id.clone())));
            }
            Event::BecomeReady(_) => {
                let report = |node: &String| agenda::Event::Kubelet(kubelets::Event::Report(node.clone()));
                return machine.nodes.iter().for_each(|node| agenda.at(now, report(node)));
            }
            Event::ReportDevices(_) => {
                let request = &machine.request;
                let is_shed =
                    |taint: &Taint| request.taints_to_shed().any(|it| it.key == taint.key && it.effect == taint.effect);
                let settle = |node: &mut Node| {
                    (node.capacity, node.allocatable) = (request.capacity.clone(), request.allocatable.clone());
                    node.taints.retain(|taint| !is_shed(taint));
                };
                for slice in machine.nodes.iter().flat_map(|node| slices(node, &request.devices)) {
                    api.create(slice, now);
                }
                return machine.nodes.iter().for_each(|node| api.edit_node(node, settle));
            }
            Event::Vanish(_) => {
                for node in self.machines.remove(id).into_iter().flat_map(|machine| machine.nodes) {
                    self.owners.remove(&node);
                    api.remove(Kind::Node, &node);
                    let published = Vec::from_iter(
                        api.objects
                            .resource_slices()
                            .iter()
                            .filter(|(_, it)| it.node() == node)
                            .map(|(key, _)| key.to_owned()),
                    );
                    published.iter().for_each(|key| api.remove(Kind::ResourceSlice, key));
                }
            }
        }
        self.has_changed = true;
    }
}

/// What the node's drivers publish.
pub(crate) fn slices(node: &str, devices: &[Device]) -> impl Iterator<Item = Object> + use<> {
    ResourceSlice::manifests(node, devices)
        .into_iter()
        .filter_map(|it| Object::from_value(Kind::ResourceSlice, &it).ok())
}

/// A Node as its kubelet registers it: not Ready, tainted, and without the devices that plugins report.
fn new_node(name: &str, request: &Request, now: Timestamp) -> Node {
    let (choice, mut labels) = (&request.offer.choice, request.own_labels());
    set_pair(&mut labels, keys::INSTANCE_TYPE, &choice.instance_type);
    request.type_labels.iter().for_each(|(key, value)| set_pair(&mut labels, key, value));
    let of_machine =
        [(keys::CAPACITY_TYPE, &*choice.capacity_type), (keys::HOSTNAME, name), (keys::ZONE, &choice.zone)];
    of_machine.iter().filter(|(_, value)| !value.is_empty()).for_each(|(key, value)| set_pair(&mut labels, key, value));
    let mut meta = Meta::default();
    (meta.name, meta.labels, meta.annotations) = (name.to_owned(), labels.into(), request.annotations.clone().into());
    let of_pool = request.taints.iter().chain(request.taints_to_shed()).cloned();
    let of_kubelet = |all: &Resources| all.iter().filter(|(name, _)| !name.contains('/')).cloned().collect();
    let mut conditions = Vec::new();
    set_condition(&mut conditions, "Ready", "False", "KubeletNotReady", now);
    Node {
        meta,
        taints: of_pool.chain([no_schedule(keys::STARTING), no_schedule(NOT_READY)]).collect(),
        capacity: of_kubelet(&request.capacity),
        allocatable: of_kubelet(&request.allocatable),
        conditions,
        ..Node::default()
    }
}
