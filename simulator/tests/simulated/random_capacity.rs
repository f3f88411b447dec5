//! Adds devices, gangs, buffers, requests, pools' sizes, reservations and commitments to a random run.

use bayplan_objects::Kind;
use bayplan_simulator::{Action, Scenario, Step};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::build::*;
use crate::random::{self, EVENTFUL};

struct Draw {
    rng: Rng,
    scenario: Scenario,
}

pub(crate) fn draw(seed: u64) -> Scenario {
    let mut draw = Draw { rng: Rng::with_seed(!seed), scenario: random::draw(seed) };
    let parts =
        [Draw::devices, Draw::gang, Draw::buffer, Draw::request, Draw::sized_pool, Draw::reservation, Draw::commitment];
    let sure = draw.rng.usize(..parts.len());
    for (index, part) in parts.into_iter().enumerate() {
        if index == sure || draw.rng.u8(..4) == 0 {
            part(&mut draw);
        }
    }
    draw.scenario
}

impl Draw {
    fn add(&mut self, manifests: &[Value]) {
        manifests.iter().for_each(|manifest| drop(self.scenario.cluster.insert(object(manifest))));
    }

    fn later(&mut self, action: Action) {
        self.scenario.steps.push(Step { at: self.rng.i64(0..EVENTFUL), action });
    }

    fn apply_later(&mut self, manifest: &Value) {
        self.later(Action::Apply(object(manifest)));
    }

    fn millicores(&mut self) -> u32 {
        self.rng.choice([250, 1000, 3000, 7000]).unwrap()
    }

    fn zones(&self) -> Vec<String> {
        let listed = self.scenario.cluster.instance_types().values().next().unwrap().record();
        let offerings = listed.offerings.iter().filter(|it| it.capacity_type == "on-demand");
        offerings.map(|it| it.zone.clone()).collect()
    }

    fn instance_type(&self, name: &str, cpus: u32, price: f64) -> Value {
        instance_type(name, cpus, price, &Vec::from_iter(self.zones().iter().map(String::as_str)))
    }

    fn devices(&mut self) {
        let types = [("d1", 1, 0.7, "x"), ("d2", 2, 1.3, "y"), ("d4", 4, 2.4, "x")];
        self.add(
            &types.map(|(name, count, price, model)| {
                with_devices(self.instance_type(name, 4 * count, price), count, model)
            }),
        );
        self.add(&[device_class()]);
        for name in &["claims0", "claims1"][..self.rng.usize(1..=2)] {
            let (count, model) = (self.rng.u32(1..=2), self.rng.choice([None, Some("x"), Some("y")]).unwrap());
            let (replicas, later) = (self.rng.u32(1..6), self.rng.u32(..6));
            self.add(&claiming(deployment(name, replicas, 500), count, model));
            self.later(Action::Scale(format!("default/{name}"), later));
        }
    }

    fn gang(&mut self) {
        let (size, kind) = (self.rng.u32(2..7), self.rng.choice(["Job", "Deployment"]).unwrap());
        let [members, group] = gang(workload(kind, "gang", size, self.millicores()), size);
        self.add(&[group]);
        self.apply_later(&members);
    }

    fn buffer(&mut self) {
        let (replicas, later, millicores) = (self.rng.u32(1..8), self.rng.u32(..8), self.millicores());
        self.add(&buffer("spare", replicas, millicores));
        self.apply_later(&buffer("spare", later, millicores)[1]);
    }

    fn request(&mut self) {
        let [template, request] = request("batch", self.rng.u32(1..6), self.millicores());
        self.add(&[template]);
        self.apply_later(&request);
    }

    fn sized_pool(&mut self) {
        let (mut sized, field) = (pool("sized"), self.rng.choice(["replicas", "minNodes"]).unwrap());
        sized["spec"][field] = json!(self.rng.u32(1..4));
        self.add(std::slice::from_ref(&sized));
        sized["spec"][field] = json!(self.rng.u32(..4));
        if self.rng.bool() {
            sized["spec"]["template"]["metadata"]["labels"] = json!({"example.com/revision": "2"});
        }
        self.apply_later(&sized);
    }

    fn reservation(&mut self) {
        let count = self.rng.u32(1..4);
        let mut prepaid = pool("prepaid");
        prepaid["spec"]["template"]["spec"]["requirements"] = json!([{"key": CAPACITY_TYPE, "operator": "Exists"}]);
        prepaid["spec"]["weight"] = json!(10);
        self.add(&[with_reservation(self.instance_type("r4", 4, 0.25), count), prepaid]);
    }

    fn commitment(&mut self) {
        let plan = commitment(self.rng.choice([0.1, 0.5, 2.0]).unwrap(), &["f0-4", "f0-8"]);
        match self.rng.u8(..3) {
            0 => return self.apply_later(&plan),
            1 => self.later(Action::Delete(Kind::Commitment, "plan".into())),
            _ => {}
        }
        self.add(&[plan]);
    }
}
