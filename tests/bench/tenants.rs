//! Inputs of a cluster with many teams: a pool for each, or one pool whose limit holds under half their pods.

use std::path::Path;

use anyhow::{Result, ensure};
use bayplan::contract::keys::{CAPACITY_TYPE, HOSTNAME, INSTANCE_TYPE, POOL, ZONE};
use fastrand::Rng;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::measure::{Bench, Usage};
use crate::workloads::{ZONES, write_list};

pub(crate) struct Run {
    pub(crate) launches: usize,
    pub(crate) unplaced: usize,
    pub(crate) usage: Usage,
}

#[derive(Deserialize)]
struct Printed {
    launches: Vec<IgnoredAny>,
    unplaced: Vec<IgnoredAny>,
    refused: Vec<IgnoredAny>,
}

pub(crate) fn measure(bench: &Bench, folder: &Path, seed: u64) -> Result<Vec<(String, Run)>> {
    let rng = || Rng::with_seed(seed);
    let inputs: [(&str, &dyn Fn() -> Vec<Value>); 8] = [
        ("pools-spread 10", &|| waiting_teams(&mut rng(), 10)),
        ("pools-spread 100", &|| waiting_teams(&mut rng(), 100)),
        ("pools-running 100", &|| running_teams(100, 20)),
        ("pools-running-150 40", &|| running_teams(40, 150)),
        ("limited-free 8000", &|| one_pool(&mut rng(), 8000, false, &[0])),
        ("limited 8000", &|| one_pool(&mut rng(), 8000, true, &[0])),
        ("priorities 20000", &|| one_pool(&mut rng(), 20_000, false, &[0, 100, 1000])),
        ("limited-priorities 20000", &|| one_pool(&mut rng(), 20_000, true, &[0, 100, 1000])),
    ];
    let run = |(name, objects): (&str, &dyn Fn() -> Vec<Value>)| {
        let path = folder.join(format!("{}.json", name.replace(' ', "-")));
        write_list(&path, objects().iter())?;
        let (usage, printed) = bench.typical_plan(&path)?;
        let Printed { launches, unplaced, refused } = serde_json::from_slice(&printed)?;
        ensure!(refused.is_empty(), "the guard refused a move for {name}");
        eprintln!("{name}: {:.1} s", usage.time.wall);
        Ok((name.to_owned(), Run { launches: launches.len(), unplaced: unplaced.len(), usage }))
    };
    inputs.into_iter().map(run).collect()
}

/// About 3,000 offerings of the built-in catalog.
fn pool(name: &str) -> Value {
    let requirements = json!([
        {"key": "karpenter.k8s.aws/instance-category", "operator": "In", "values": ["c", "m", "r"]},
        {"key": "karpenter.k8s.aws/instance-generation", "operator": "Gt", "values": ["4"]},
        {"key": CAPACITY_TYPE, "operator": "In", "values": ["on-demand", "spot"]},
    ]);
    let spec = json!({"template": {"spec": {"requirements": requirements}}});
    json!({"apiVersion": "bayplan.dev/v1alpha1", "kind": "Pool", "metadata": {"name": name}, "spec": spec})
}

fn taints(team: &str) -> Value {
    json!([{"key": "team", "value": team, "effect": "NoSchedule"}])
}

fn team_pool(team: &str) -> Value {
    let mut pool = pool(team);
    pool["spec"]["template"]["metadata"] = json!({"labels": {"team": team}});
    pool["spec"]["template"]["spec"]["taints"] = taints(team);
    pool["spec"]["disruption"] = json!({"consolidateAfter": "Never"});
    pool
}

fn spec(app: &str, (millicores, mebibytes): (u32, u32), spread_over: &[&str], when: &str) -> Value {
    let spread = |key| json!({"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": when, "labelSelector": {"matchLabels": {"app": app}}});
    let requests = json!({"cpu": format!("{millicores}m"), "memory": format!("{mebibytes}Mi")});
    json!({
        "containers": [{"name": "main", "resources": {"requests": requests}}],
        "topologySpreadConstraints": Vec::from_iter(spread_over.iter().map(spread)),
    })
}

fn of_team(mut spec: Value, team: &str) -> Value {
    (spec["nodeSelector"], spec["tolerations"]) = (json!({"team": team}), taints(team));
    spec
}

fn size(rng: &mut Rng) -> (u32, u32) {
    let millicores = [50, 100, 250, 500, 1000][rng.usize(..5)];
    (millicores, millicores << rng.u32(..3))
}

fn deployment(app: &str, replicas: u32, spec: &Value) -> Value {
    let template = json!({"metadata": {"labels": {"app": app}}, "spec": spec});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": app}, "spec": {"replicas": replicas, "template": template}})
}

fn waiting_teams(rng: &mut Rng, teams: usize) -> Vec<Value> {
    let mut objects = Vec::new();
    for team in (0..teams).map(|team| format!("team{team}")) {
        objects.push(team_pool(&team));
        for app in (0..20).map(|app| format!("{team}-{app}")) {
            objects.push(deployment(
                &app,
                3,
                &of_team(spec(&app, size(rng), &[ZONE, HOSTNAME], "DoNotSchedule"), &team),
            ));
        }
    }
    objects
}

fn running_teams(teams: usize, apps: usize) -> Vec<Value> {
    let mut objects = vec![deployment("new", 1, &of_team(spec("new", (20_000, 64), &[], ""), "team0"))];
    let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    for (team, zone) in (0..teams).map(|team| format!("team{team}")).zip(ZONES.iter().cycle()) {
        let labels =
            json!({POOL: team, "team": team, ZONE: zone, INSTANCE_TYPE: "m5.4xlarge", CAPACITY_TYPE: "on-demand"});
        let allocatable = json!({"cpu": "15890m", "memory": "57Gi", "pods": "234"});
        let node = json!({
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": team, "labels": labels}, "spec": {"taints": taints(&team)},
            "status": {"allocatable": allocatable, "conditions": status["conditions"]},
        });
        objects.extend([team_pool(&team), node]);
        for app in (0..apps).map(|app| format!("{team}-{app}")) {
            let mut spec = of_team(spec(&app, (50, 100), &[ZONE, HOSTNAME], "ScheduleAnyway"), &team);
            spec["nodeName"] = team.as_str().into();
            let owner =
                json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": app, "controller": true});
            let metadata = json!({"name": app, "labels": {"app": app}, "ownerReferences": [owner]});
            objects
                .push(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}));
        }
    }
    objects
}

fn one_pool(rng: &mut Rng, apps: usize, is_limited: bool, priorities: &[i32]) -> Vec<Value> {
    let mut pool = pool("default");
    if is_limited {
        pool["spec"]["limits"] = json!({"cpu": apps / 2});
    }
    let app = |index: usize| {
        let app = format!("app{index}");
        let mut spec = spec(&app, size(rng), &[ZONE], "DoNotSchedule");
        spec["priority"] = priorities[rng.usize(..priorities.len())].into();
        deployment(&app, 3, &spec)
    };
    (0..apps).map(app).chain([pool]).collect()
}
