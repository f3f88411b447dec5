//! Draws a cluster, 40 minutes of changes and faults, and the quiet time after them.

use bayplan_contract::Duration;
use bayplan_simulator::{Action, Scenario};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::build::*;

pub(crate) const EVENTFUL: Duration = 40 * MINUTE;
const QUIET: Duration = 160 * MINUTE;
const COST_CENTRE: &str = "example.com/cost-centre";

struct Draw {
    rng: Rng,
    zones: Vec<&'static str>,
    has_spot: bool,
    has_gpus: bool,
    types: Vec<Value>,
    pools: Vec<Value>,
    workloads: Vec<Value>,
}

pub(crate) fn draw(seed: u64) -> Scenario {
    let mut rng = Rng::with_seed(seed);
    let (zones, has_spot, has_gpus) =
        (["a", "b", "c"][..rng.usize(1..=3)].to_vec(), rng.u8(..3) == 0, rng.u8(..4) == 0);
    let mut draw = Draw { rng, zones, has_spot, has_gpus, types: Vec::new(), pools: Vec::new(), workloads: Vec::new() };
    draw.types = draw.catalog();
    draw.pools = (0..draw.pick(&[1, 1, 1, 2])).map(|index| draw.pool(index)).collect();
    draw.workloads = (0..draw.rng.u32(1..=7)).map(|index| draw.workload(index)).collect();
    let mut manifests = [&draw.types[..], &draw.pools, &draw.workloads].concat();
    manifests.extend(draw.others());
    let mut times: Vec<_> = (0..draw.rng.usize(4..=24)).map(|_| draw.rng.i64(0..EVENTFUL)).collect();
    times.sort_unstable();
    // Some steps follow the one before at once, to strike while the controller is at work.
    (1..times.len()).for_each(|index| {
        if draw.one_in(3) {
            times[index] = times[index].min(times[index - 1] + draw.rng.i64(0..MINUTE));
        }
    });
    let steps = times.into_iter().map(|at| (at, if draw.rng.bool() { draw.change() } else { draw.fault() })).collect();

    let mut scenario = Scenario { seed, ..scenario(&manifests, steps, EVENTFUL + QUIET) };
    let (timing, settings) = (&mut scenario.timing, &mut scenario.settings);
    (timing.boot, timing.devices) = (draw.pick(&[2, 45, 45, 100]) * SECOND, draw.pick(&[0, 15, 15, 90]) * SECOND);
    (timing.pod_start, timing.pod_stop) = (draw.pick(&[0, 5, 5, 40]) * SECOND, draw.pick(&[0, 5, 25]) * SECOND);
    (timing.latency, timing.job_run) = (draw.pick(&[2, 10, 10, 150]), Some(draw.rng.i64(2..15) * MINUTE));
    settings.join_timeout = draw.pick(&[4, 4, 15]) * MINUTE;
    settings.caps.max_hourly_cost = draw.pick(&[None, None, None, Some(3.0), Some(100.0)]);
    settings.caps.max_nodes = draw.pick(&[1000, 1000, 1000, 8]);
    settings.caps.max_launches_per_minute = draw.pick(&[300, 300, 10]);
    scenario
}

impl Draw {
    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    /// Mostly a few types, and now and then more than a launch has alternatives.
    fn catalog(&mut self) -> Vec<Value> {
        let mut types = Vec::new();
        for family in 0..self.pick(&[1, 2, 2, 3, 12]) {
            let per_cpu = 0.04 + 0.02 * self.rng.f64();
            for cpus in [2, 4, 8, 16] {
                let price = (per_cpu * f64::from(cpus) * (0.95 + 0.1 * self.rng.f64()) * 1e4).round() / 1e4;
                types.push(instance_type(&format!("f{family}-{cpus}"), cpus, price, &self.zones));
            }
        }
        for (gpus, price) in [(1, 1.0), (1, 1.3), (4, 3.6)].into_iter().filter(|_| self.has_gpus) {
            let mut with_gpus = instance_type(&format!("g{}", types.len()), 8 * gpus, price, &self.zones);
            with_gpus["spec"]["capacity"][GPU] = json!(gpus.to_string());
            types.push(with_gpus);
        }
        types.into_iter().map(|each| if self.has_spot { with_spot(each) } else { each }).collect()
    }

    fn pool(&mut self, index: u32) -> Value {
        let mut pool = pool(&format!("pool{index}"));
        let spec = &mut pool["spec"];
        spec["weight"] = json!(self.pick(&[0, 10]));
        spec["template"]["metadata"]["labels"] = json!({COST_CENTRE: "unset"});
        spec["disruption"]["consolidateAfter"] = json!(self.pick(&["0s", "0s", "30s", "5m", "Never"]));
        spec["disruption"]["budgets"] = json!([{"nodes": self.pick(&["10%", "10%", "50%", "100%", "2"])}]);
        if self.one_in(5) {
            spec["limits"] = self.pick(&[json!({"cpu": "24"}), json!({"cpu": "80"}), json!({"nodes": "4"})]);
        }
        if self.one_in(4) {
            spec["template"]["spec"]["startupTaints"] = json!([{"key": "example.com/network", "effect": "NoSchedule"}]);
        }
        if self.one_in(10) {
            spec["template"]["spec"]["expireAfter"] = json!("45m");
        }
        pool
    }

    fn replicas(&mut self) -> u32 {
        let most = self.pick(&[2, 4, 8, 30]);
        self.rng.u32(1..=most)
    }

    fn workload(&mut self, index: u32) -> Value {
        let kind = self.pick(&["Deployment", "Deployment", "Deployment", "Deployment", "StatefulSet", "Job"]);
        let replicas = self.replicas().min(if kind == "StatefulSet" { 5 } else { u32::MAX });
        let mut app =
            workload(kind, &format!("app{index}"), replicas, self.pick(&[100, 250, 500, 500, 1000, 1500, 3000]));
        match self.rng.u8(..10) {
            0 | 1 => app = spread_over_zones(app),
            2 => app = one_to_a_node(app),
            3 => pod_spec(&mut app)["nodeSelector"] = json!({ZONE: self.pick(&self.zones.clone())}),
            4 if self.has_spot => {
                pod_spec(&mut app)["nodeSelector"] = json!({CAPACITY_TYPE: self.pick(&["spot", "on-demand"])})
            }
            5 | 6 if self.has_gpus => pod_spec(&mut app)["containers"][0]["resources"]["limits"] = json!({GPU: "1"}),
            _ => {}
        }
        match self.rng.u8(..16) {
            0 => pod_spec(&mut app)["tolerations"] = json!([{"operator": "Exists", "effect": "NoSchedule"}]),
            1 => pod_spec(&mut app)["tolerations"] = json!([{"key": "CriticalAddonsOnly", "operator": "Exists"}]),
            2 => pod_spec(&mut app)["priorityClassName"] = json!("system-cluster-critical"),
            3 => app["spec"]["template"]["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "true"}),
            4 | 5 if kind == "Deployment" => app = starting_first(app),
            _ => {}
        }
        app
    }

    /// DaemonSets, disruption budgets and a foreign node.
    fn others(&mut self) -> Vec<Value> {
        let mut others = Vec::new();
        for index in 0..self.rng.u32(..3) {
            let mut daemon = workload("DaemonSet", &format!("daemon{index}"), 0, self.pick(&[50, 200]));
            if self.rng.bool() {
                pod_spec(&mut daemon)["tolerations"] = json!([{"operator": "Exists"}]);
            }
            others.push(daemon);
        }
        for app in self.workloads.clone().iter().filter(|app| app["kind"] != "Job") {
            let (field, value) = self.pick(&[("maxUnavailable", 1), ("maxUnavailable", 3), ("minAvailable", 1)]);
            others.extend(self.one_in(4).then(|| budget(app, field, value)));
        }
        others.extend(self.one_in(8).then(|| system_node("system")));
        others
    }

    fn change(&mut self) -> Action {
        let app = self.pick(&self.workloads.clone());
        let name = format!("default/{}", app["metadata"]["name"].as_str().unwrap());
        match self.rng.u8(..12) {
            0 | 1 if app["kind"] != "Job" => Action::Restart(name),
            2 => {
                let index = self.rng.usize(..self.pools.len());
                self.pools[index]["spec"]["template"]["metadata"]["labels"]["example.com/revision"] =
                    json!(self.rng.u32(..).to_string());
                Action::Apply(object(&self.pools[index]))
            }
            3 => {
                let index = self.rng.usize(..self.types.len());
                for offering in self.types[index]["spec"]["offerings"].as_array_mut().unwrap() {
                    offering["price"] = json!(offering["price"].as_f64().unwrap() * 0.75);
                }
                Action::Apply(object(&self.types[index]))
            }
            4 if self.one_in(3) => Action::Apply(object(&system_node(&format!("system{}", self.rng.u8(..))))),
            5 => Action::Scale(name, 0),
            _ => Action::Scale(name, self.replicas().min(if app["kind"] == "StatefulSet" { 5 } else { u32::MAX })),
        }
    }

    fn fault(&mut self) -> Action {
        let (zone, listed) = (self.pick(&self.zones.clone()), self.pick(&self.types.clone()));
        let spot = if self.has_spot { "*/*/spot" } else { "*" };
        let some = offerings(self.pick(&[listed["metadata"]["name"].as_str().unwrap(), &format!("*/{zone}"), spot]));
        let (short, any) = (self.rng.i64(5 * SECOND..4 * MINUTE), self.pick(&[2 * MINUTE, 15 * MINUTE, 10 * HOUR]));
        match self.rng.u8(..20) {
            0..=2 => Action::StockOut(some, any),
            3 => Action::NeverJoin(some, any),
            4 if self.one_in(2) => Action::ZoneOutage(zone.to_owned(), any),
            4..=6 => Action::Interrupt(some, Some(self.rng.u32(1..3))),
            7 => Action::FailNodes(some, Some(1)),
            8..=10 => Action::CrashController(short),
            11 | 12 => Action::LoseLease,
            13 | 14 => Action::ApiOutage(short),
            15 if self.one_in(3) => Action::RewriteLabel(COST_CENTRE.to_owned(), "shop".to_owned()),
            15..=17 => Action::FlakyApi(2 * short),
            _ => Action::FlakyCloud(2 * short),
        }
    }
}
