//! The parts of the modelled world, and how each hears of what the others do.

use std::sync::Arc;

use bayplan_contract::{Duration, Pairs, Timestamp};
use bayplan_objects::{Built, Kind, Object};
use bayplan_pass::Decider;
use bayplan_reconcile::{PolicyRef, Settings};

use crate::agenda::{Agenda, Event};
use crate::api::{Api, Change};
use crate::cloud::Cloud;
use crate::controller::{self, Controller, Serving};
use crate::invariants::{AUDIT_PERIOD, Auditor, View};
use crate::kubelets::Kubelets;
use crate::meter::{Meter, sample_times};
use crate::recall::Recall;
use crate::scheduler::Scheduler;
use crate::workloads::Workloads;
use crate::{Outcome, Scenario, ScenarioError, Step, setup, timeline};

pub(crate) struct World {
    pub(crate) settings: Arc<Settings>,
    pub(crate) agenda: Agenda,
    pub(crate) api: Api,
    pub(crate) cloud: Cloud,
    pub(crate) kubelets: Kubelets,
    pub(crate) scheduler: Scheduler,
    pub(crate) workloads: Workloads,
    pub(crate) controller: Controller,
    pub(crate) rewritten_labels: Pairs,
    pub(crate) meter: Meter,
    pub(crate) auditor: Auditor,
}

/// A scenario that has been checked, at its start.
pub struct Simulation {
    world: World,
    steps: Vec<Step>,
    end: Timestamp,
}

impl Simulation {
    /// Sets the cluster up, and checks the steps against it.
    pub fn new(scenario: &Scenario) -> Result<Self, ScenarioError> {
        let (mut cluster, start) = (scenario.cluster.clone(), scenario.start());
        let mut warnings: Vec<_> = cluster.prepare()?.iter().map(ToString::to_string).collect();
        cluster.assume_storage_classes();
        cluster.release_devices();
        let Built { snapshot, warnings: of_converter, .. } = setup::read(&cluster, &scenario.options);
        warnings.extend(of_converter.iter().map(ToString::to_string).chain(setup::left_out(&snapshot)));

        let settings = Arc::new(Settings { options: scenario.options.clone(), ..scenario.settings.clone() });
        let mut world = World {
            agenda: Agenda::new(start, scenario.timing.clone(), scenario.seed),
            api: Api::default(),
            cloud: Cloud::default(),
            kubelets: Kubelets::default(),
            scheduler: Scheduler::default(),
            workloads: Workloads::default(),
            controller: Controller::new(Arc::clone(&settings), setup::absent(&cluster, &scenario.steps)),
            rewritten_labels: Pairs::new(),
            meter: Meter::default(),
            auditor: Auditor::new(start),
            settings,
        };
        let World { agenda, api, cloud, kubelets, workloads, meter, .. } = &mut world;
        meter.outcome.warnings = warnings;
        meter.commit(&snapshot, start);
        workloads.adopt(&cluster, agenda);
        let steps = timeline::Names::new(&cluster, workloads.ids(), &snapshot).resolve(&scenario.steps)?;
        setup::inherit_machines(&snapshot, cloud, agenda);
        setup::populate(&cluster, api, kubelets, agenda);
        workloads.start_daemons(api, agenda);

        sample_times(scenario.duration).for_each(|at| agenda.at(start + at, Event::Sample));
        (0..).zip(&steps).for_each(|(index, step)| agenda.at(start.saturating_add(step.at), Event::Step(index)));
        agenda.at(start, Event::Controller(controller::Event::Start));
        agenda.at(start + AUDIT_PERIOD, Event::Audit);
        world.spread_news();
        Ok(Self { world, steps, end: start.saturating_add(scenario.duration) })
    }

    /// Runs to the end under `policy`, of which the controller is told `serving`. `progress` is told the
    /// simulated time now and then. A policy that fails ends the run.
    pub fn run<D: Decider>(
        self,
        policy: &D,
        serving: PolicyRef,
        mut progress: impl FnMut(Duration),
    ) -> Result<Outcome, D::Error> {
        let policy = &Recall::new(policy);
        let (Self { mut world, steps, end }, serving) = (self, Serving { policy, reference: Arc::new(serving) });
        while let Some(event) = world.agenda.next(end) {
            if matches!(event, Event::Audit) {
                progress(world.agenda.elapsed());
            }
            world.handle(event, &steps, &serving)?;
            world.spread_news();
        }
        world.agenda.now = end;
        let outcome = world.meter.finish(&world.controller.reasons, &world.cloud, &world.agenda);
        Ok(Outcome { passes: policy.plans.get(), violations: world.auditor.violations, ..outcome })
    }
}

impl World {
    fn handle<D: Decider>(&mut self, event: Event, steps: &[Step], serving: &Serving<D>) -> Result<(), D::Error> {
        let Self { agenda, api, .. } = self;
        match event {
            _ if event.needs_api() && agenda.now < api.down_until => agenda.at(api.down_until, event),
            Event::Step(index) => self.perform(&steps[index].action),
            Event::Sample => self.meter.sample(agenda.elapsed()),
            Event::Audit => {
                agenda.at(agenda.now + AUDIT_PERIOD, Event::Audit);
                let (auditor, view) = self.audit();
                auditor.inspect(&view);
            }
            Event::Schedule => self.scheduler.cycle(api, agenda),
            Event::SyncWorkloads => self.workloads.sync(&self.scheduler.layout, api, agenda),
            Event::Kubelet(event) => {
                self.meter.outcome.lost_pods += u32::from(self.kubelets.handle(event, api, agenda))
            }
            Event::Cloud(event) => self.cloud.handle(event, api, agenda),
            Event::Controller(controller::Event::Start) => self.controller.start(serving, api, agenda),
            Event::Controller(controller::Event::For(term, message)) => {
                self.controller.receive((term, message), (serving, &self.workloads), api, agenda)?;
                if std::mem::take(&mut self.controller.ruled.has_changed) {
                    self.auditor.calm.block(agenda.now);
                }
            }
            Event::Controller(controller::Event::Call(term, id, call)) => {
                let (reply, delay) = self.answer(call);
                Controller::reply(term, id, reply, delay, &mut self.agenda);
            }
        }
        Ok(())
    }

    pub(crate) fn audit(&mut self) -> (&mut Auditor, View<'_>) {
        let Self { settings, agenda, api, cloud, kubelets, scheduler, workloads, meter, auditor, .. } = self;
        let (layout, waiting, ruled) = (&scheduler.layout, &meter.waiting, &self.controller.ruled);
        (auditor, View { settings, agenda, api, cloud, kubelets, layout, workloads, ruled, waiting })
    }

    /// Tells every part of the writes that have been made.
    fn spread_news(&mut self) {
        while let Some(change) = self.api.changes.pop_front() {
            self.controller.watch(&change, &self.api, &mut self.agenda);
            if let Change::Object(before, after) = &change {
                self.object_changed(before.as_ref(), after.as_ref());
            }
            let (auditor, view) = self.audit();
            auditor.observe(&change, &view);
        }
        if std::mem::take(&mut self.cloud.has_changed) {
            self.controller.machines_changed(&mut self.agenda);
        }
    }

    fn object_changed(&mut self, before: Option<&Object>, after: Option<&Object>) {
        let Self { agenda, api, .. } = self;
        self.workloads.object_changed(before, after, api, agenda);
        let Some(object) = after.or(before) else { return };
        let name = &object.meta().name;
        if object.kind() == Kind::Pod {
            let [before, after] =
                [before, after].map(|it| if let Some(Object::Pod(pod)) = it { Some(pod) } else { None });
            self.scheduler.pod_changed(before, after, api, agenda);
            self.meter.pod_changed(before, after, agenda.now);
            after.into_iter().for_each(|pod| self.kubelets.pod_changed(before, pod, api, agenda));
        } else if let Object::ResourceSlice(slice) = object {
            self.scheduler.node_changed(slice.node(), api.node(slice.node()), api, agenda);
            self.scheduler.devices_changed(agenda);
        } else if matches!(object.kind(), Kind::DeviceClass | Kind::ResourceClaim | Kind::ResourceClaimTemplate) {
            self.scheduler.devices_changed(agenda);
        } else if object.kind() == Kind::Node {
            let [before, after] =
                [before, after].map(|it| if let Some(Object::Node(node)) = it { Some(node) } else { None });
            self.scheduler.node_changed(name, after, api, agenda);
            match before {
                Some(before) => self.kubelets.node_changed(before, after, api, agenda),
                None => self.meter.node_came(name, &self.cloud, agenda.now),
            }
            match after {
                Some(_) => self.rewrite_labels(name),
                None => self.meter.node_went(name, agenda.now),
            }
        }
    }
}
