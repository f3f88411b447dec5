//! The controller's process: the real core, behind watches that lag and break, in a process that can die.

use std::collections::BTreeMap;
use std::sync::Arc;

use bayplan_contract::{Duration, Timestamp};
use bayplan_pass::Decider;
use bayplan_reconcile::launch::Launch;
use bayplan_reconcile::{
    Call, CallId, Effect, Failure, Input, PolicyRef, Reason, Regarding, Reply, Settings, Source, State, Update,
};

use crate::agenda::{self, Agenda};
use crate::api::{Api, Change};
use crate::invariants::Ruled;
use crate::workloads::Workloads;

/// How long the policy takes to plan.
const PLAN_TIME: Duration = 50;
/// The most that a flaky API server delays a watch or a call.
pub(crate) const LONGEST_LAG: Duration = 3000;
/// A controller that is doomed to stop between two calls stops after this long if it makes none.
pub(crate) const LONGEST_DOOM: Duration = 60_000;
/// A new leader waits this long at least, for the calls of the last one to end.
pub(crate) const LEASE_MARGIN: Duration = 5000;
const RELIST_WITHIN: Duration = 2000;

pub(crate) enum Event {
    Start,
    /// For the process with this number, if it is still running.
    For(u32, Message),
    /// A call arrives, whether or not its process is still there to hear the reply.
    Call(u32, CallId, Call),
}

pub(crate) enum Message {
    Inputs(Vec<Input>),
    Wake,
    List(Source),
    Stop,
}

struct Process {
    state: State,
    wake_at: Option<Timestamp>,
    /// For each watch that works: when its last event will arrive.
    watches: BTreeMap<Source, Timestamp>,
    /// How many more calls it makes, and how long it then stays down.
    doom: Option<(u32, Duration)>,
}

pub(crate) struct Controller {
    settings: Arc<Settings>,
    process: Option<Process>,
    /// The number of the latest process.
    term: u32,
    /// What it would watch, and the cluster does not serve.
    absent: Vec<Source>,
    /// What each pod that gets no node was last told, by its key.
    pub(crate) reasons: BTreeMap<String, String>,
    pub(crate) ruled: Ruled,
}

/// A policy, and what the controller is told of it.
pub(crate) struct Serving<'a, D> {
    pub(crate) policy: &'a D,
    pub(crate) reference: Arc<PolicyRef>,
}

/// One way through the network.
pub(crate) fn lag(api: &Api, agenda: &mut Agenda) -> Duration {
    let extra = if agenda.now < api.flaky_until { agenda.rng.i64(0..LONGEST_LAG) * agenda.rng.i64(0..2) } else { 0 };
    agenda.vary(agenda.timing.latency) + extra
}

impl Controller {
    pub(crate) fn new(settings: Arc<Settings>, absent: Vec<Source>) -> Self {
        Self { settings, process: None, term: 0, absent, reasons: BTreeMap::new(), ruled: Ruled::default() }
    }

    fn served(&self) -> Vec<Source> {
        self.settings.sources().into_iter().map(|(source, _)| source).filter(|it| !self.absent.contains(it)).collect()
    }

    fn send(&self, time: Timestamp, message: Message, agenda: &mut Agenda) {
        agenda.at(time, agenda::Event::Controller(Event::For(self.term, message)));
    }

    pub(crate) fn reply(term: u32, id: CallId, reply: Result<Reply, Failure>, delay: Duration, agenda: &mut Agenda) {
        let message = Message::Inputs(vec![Input::Reply(id, reply)]);
        agenda.at(agenda.now + delay, agenda::Event::Controller(Event::For(term, message)));
    }

    pub(crate) fn machines_changed(&self, agenda: &mut Agenda) {
        self.send(agenda.now + agenda.timing.latency, Message::Inputs(vec![Input::MachinesChanged]), agenda);
    }

    /// Has the process stop after a few more calls, and a new one start `down_for` later.
    pub(crate) fn doom(&mut self, down_for: Duration, agenda: &mut Agenda) {
        let calls = agenda.rng.u32(0..12);
        self.process.iter_mut().for_each(|process| process.doom = Some((calls, down_for)));
        self.send(agenda.now + LONGEST_DOOM, Message::Stop, agenda);
    }

    fn stop(&mut self, agenda: &mut Agenda) {
        if let Some((_, down_for)) = self.process.take().and_then(|process| process.doom) {
            agenda.note("the controller stops");
            agenda.at(agenda.now + down_for.max(LEASE_MARGIN), agenda::Event::Controller(Event::Start));
        }
    }

    pub(crate) fn start<D>(&mut self, serving: &Serving<D>, api: &Api, agenda: &mut Agenda) {
        if agenda.now < api.down_until {
            return agenda.at(api.down_until, agenda::Event::Controller(Event::Start));
        }
        agenda.note("a controller leads");
        let state = State::new(Arc::clone(&self.settings), api.stored.clone(), agenda.rng.u64(..), agenda.now);
        self.process = Some(Process { state, wake_at: None, watches: BTreeMap::new(), doom: None });
        self.term += 1;
        let absences = self.absent.iter().map(|source| Input::Watch(*source, Update::Absent));
        let inputs = [Input::Policy(Some(Arc::clone(&serving.reference)))].into_iter().chain(absences);
        self.send(agenda.now, Message::Inputs(inputs.collect()), agenda);
        for source in self.served() {
            self.send(agenda.now + lag(api, agenda), Message::List(source), agenda);
        }
    }

    /// Passes a change on to its watch, which may break instead.
    pub(crate) fn watch(&mut self, change: &Change, api: &Api, agenda: &mut Agenda) {
        let (source, update) = match change {
            Change::Object(_, Some(object)) => (Source::Objects(object.kind()), Update::Object(object.clone())),
            Change::Object(Some(object), None) => (Source::Objects(object.kind()), Update::Deleted(object.key())),
            Change::Launch(_, Some(launch)) => (Source::Launches, Update::Launch(Box::new(Launch::clone(launch)))),
            Change::Launch(Some(launch), None) => (Source::Launches, Update::Deleted(launch.name.clone())),
            _ => return,
        };
        if agenda.now < api.flaky_until && agenda.strikes(100) {
            self.break_watch(source, api, agenda);
        }
        self.deliver(source, vec![update], api, agenda);
    }

    pub(crate) fn break_watches(&mut self, api: &Api, agenda: &mut Agenda) {
        self.served().into_iter().for_each(|source| self.break_watch(source, api, agenda));
    }

    fn break_watch(&mut self, source: Source, api: &Api, agenda: &mut Agenda) {
        self.deliver(source, vec![Update::Lost], api, agenda);
        if let Some(lost_at) = self.process.as_mut().and_then(|process| process.watches.remove(&source)) {
            self.send(lost_at + agenda.rng.i64(1..RELIST_WITHIN), Message::List(source), agenda);
        }
    }

    /// The events of one watch arrive in order.
    fn deliver(&mut self, source: Source, updates: Vec<Update>, api: &Api, agenda: &mut Agenda) {
        let Some(last) = self.process.as_mut().and_then(|process| process.watches.get_mut(&source)) else { return };
        *last = (agenda.now + lag(api, agenda)).max(*last);
        let time = *last;
        self.send(
            time,
            Message::Inputs(updates.into_iter().map(|update| Input::Watch(source, update)).collect()),
            agenda,
        );
    }

    fn list(&mut self, source: Source, api: &Api, agenda: &mut Agenda) {
        if agenda.now < api.down_until {
            return self.send(api.down_until + agenda.rng.i64(1..RELIST_WITHIN), Message::List(source), agenda);
        }
        let (keys, mut updates): (Vec<String>, Vec<Update>) = match source {
            Source::Objects(kind) => {
                let objects = api.objects.keys(kind).into_iter().filter_map(|key| api.objects.get(kind, key));
                objects.map(|object| (object.key(), Update::Object(object))).unzip()
            }
            Source::Launches => api
                .launches
                .iter()
                .map(|(name, it)| (name.clone(), Update::Launch(Box::new(Launch::clone(it)))))
                .unzip(),
        };
        updates.push(Update::Listed(keys.into_iter().collect()));
        self.process.iter_mut().for_each(|process| process.watches.extend([(source, agenda.now)]));
        self.deliver(source, updates, api, agenda);
    }

    pub(crate) fn receive<D: Decider>(
        &mut self,
        (term, message): (u32, Message),
        asking: (&Serving<D>, &Workloads),
        api: &Api,
        agenda: &mut Agenda,
    ) -> Result<(), D::Error> {
        let Some(process) = self.process.as_mut().filter(|_| term == self.term) else { return Ok(()) };
        let inputs = match message {
            Message::Inputs(inputs) => inputs,
            Message::Wake => Vec::from_iter(process.wake_at.take_if(|at| *at <= agenda.now).map(|_| Input::Wake)),
            Message::List(source) => {
                self.list(source, api, agenda);
                return Ok(());
            }
            Message::Stop => {
                self.stop(agenda);
                return Ok(());
            }
        };
        for input in inputs {
            let effects = self.process.as_mut().map(|process| process.state.step(agenda.now, input));
            for effect in effects.into_iter().flatten() {
                self.carry_out(effect, asking, api, agenda)?;
            }
        }
        Ok(())
    }

    fn carry_out<D: Decider>(
        &mut self,
        effect: Effect,
        (serving, workloads): (&Serving<D>, &Workloads),
        api: &Api,
        agenda: &mut Agenda,
    ) -> Result<(), D::Error> {
        let (Some(process), now) = (&mut self.process, agenda.now) else { return Ok(()) };
        match effect {
            Effect::Call(..) if matches!(process.doom, Some((0, _))) => self.stop(agenda),
            Effect::Call(id, call) => {
                process.doom.iter_mut().for_each(|(calls, _)| *calls -= 1);
                let time = now + lag(api, agenda);
                agenda.at(time, agenda::Event::Controller(Event::Call(self.term, id, call)));
            }
            Effect::Plan(request) => {
                let reads_owners = serving.reference.reads_owners();
                let request =
                    request.with_workloads(if reads_owners { workloads.progress().into() } else { Arc::default() });
                let planned = Input::Planned(Some(Arc::new(request.run(serving.policy)?)));
                self.send(now + agenda.vary(PLAN_TIME) + lag(api, agenda), Message::Inputs(vec![planned]), agenda);
            }
            Effect::Judge(request) => {
                let judged = Input::Judged(Some(request.run(serving.policy)?));
                self.send(now + 1, Message::Inputs(vec![judged]), agenda);
            }
            Effect::WakeAt(time) => {
                process.wake_at = Some(time);
                self.send(time, Message::Wake, agenda);
            }
            Effect::Event(event) => match (event.regarding, event.reason) {
                (Regarding::Pod(pod), Reason::Unplaced | Reason::Ignored) => {
                    drop(self.reasons.insert(pod.key(), event.note))
                }
                (Regarding::Pod(pod), _) => drop(self.reasons.remove(&pod.key())),
                (Regarding::Launch(launch), reason) => {
                    agenda.note(format_args!("{} {}: {}", reason.as_str(), launch.name, event.note));
                }
                (Regarding::Controller, _) => agenda.note(event.note),
                (Regarding::Node(_), _) => {}
            },
            Effect::Passed(planned) => self.ruled.follow(&planned),
            Effect::Count(_) | Effect::Status(_) => {}
        }
        Ok(())
    }
}
