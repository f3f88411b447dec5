//! What the controller costs to run on a large cluster. It reads `/proc`, so it needs Linux.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::json;

use super::wait_until_serving;
use crate::control_plane::{ControlPlane, Running, build, wait_for, wait_until};
use crate::support::guests::Guest;

const BATCH_WINDOW: Duration = Duration::from_secs(1);
const PODS_A_DEPLOYMENT: u32 = 100;

fn size(variable: &str, default: u32) -> u32 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

/// A line of `/proc/PID/status`, in MiB.
fn memory(running: &Running, line: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", running.pid())).unwrap();
    let value = status.lines().find_map(|each| each.strip_prefix(line)).unwrap();
    value.trim_matches(|letter: char| !letter.is_ascii_digit()).parse::<f64>().unwrap() / 1024.0
}

fn processor_seconds(running: &Running) -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = fs::read_to_string(format!("/proc/{}/stat", running.pid())).unwrap();
    let user_and_system = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
    user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
}

fn fill(cluster: &ControlPlane, deployments: u32) {
    let available = || -> u64 {
        cluster.list("deployments").iter().filter_map(|each| each["status"]["availableReplicas"].as_u64()).sum()
    };
    for index in 0..deployments {
        let cpu = format!("{}m", 50 + 25 * (index % 8));
        cluster.create("deployments", &build::deployment(&format!("app-{index}"), PODS_A_DEPLOYMENT, &cpu, "128Mi"));
        if index % 10 == 9 || index + 1 == deployments {
            let wanted = u64::from((index + 1) * PODS_A_DEPLOYMENT);
            wait_until(&format!("{wanted} pods are available"), || available() == wanted);
        }
    }
}

/// Rewrites the status of up to 1,000 pods with a new probe time, and returns their count.
fn refresh_probe_times(cluster: &ControlPlane) -> f64 {
    let mut pods = cluster.running_pods();
    pods.truncate(1000);
    for pod in &mut pods {
        pod["status"]["conditions"][0]["lastProbeTime"] = "2030-01-01T00:00:00Z".into();
        cluster.patch_status("pods", pod["metadata"]["name"].as_str().unwrap(), &json!({"status": pod["status"]}));
    }
    pods.len() as f64
}

/// From the creation of a pod that fits nowhere until its Launch is in the API server.
fn lone_pod(cluster: &ControlPlane, running: &Running, name: &str) -> Duration {
    let recorded = || running.metric("bayplan_launches_total{step=\"recorded\"}");
    let (before, started) = (recorded(), Instant::now());
    cluster.create("pods", &build::pod(name, "16", "1Gi"));
    while recorded() == before {
        assert!(started.elapsed() < Duration::from_secs(120), "{name} got no Launch");
        std::thread::sleep(Duration::from_millis(10));
    }
    let took = started.elapsed();
    wait_for("it runs", || cluster.get("pods", name).filter(|pod| pod["status"]["phase"] == "Running"));
    std::thread::sleep(BATCH_WINDOW * 3);
    took
}

#[test]
#[ignore = "a benchmark: `make bench` runs it in release"]
fn controller_benchmark() {
    let deployments = size("BAYPLAN_BENCH_PODS", 10_000).div_ceil(PODS_A_DEPLOYMENT);
    let (swaps, idle) = (size("BAYPLAN_BENCH_SWAPS", 50), size("BAYPLAN_BENCH_IDLE_SECONDS", 120));
    let cluster = ControlPlane::start();
    let mut pool = build::pool("default");
    pool["spec"]["disruption"] = json!({"consolidationPolicy": "WhenEmpty"});
    cluster.apply_objects(build::catalog().into_iter().chain([pool]));
    let policy = Guest::builtin().write(cluster.path(""), "policy.wasm");
    let window = format!("--batch-window={}ms", BATCH_WINDOW.as_millis());
    let args = ["--provider=simulated", &window, "--policy", policy.to_str().unwrap()];
    // A cache of its own, so that every policy is really compiled.
    let mut running = cluster.run_with(&args, |command| _ = command.env("XDG_CACHE_HOME", cluster.path("cache")));
    running.wait_until_ready();

    fill(&cluster, deployments);
    let changes = |result| running.metric(&format!("bayplan_changes_total{{kind=\"Pod\",result=\"{result}\"}}"));
    let (filtered, significant) = (changes("filtered"), changes("significant"));
    println!("pods: {} on {} nodes", deployments * PODS_A_DEPLOYMENT, cluster.list("nodes").len());
    println!("resident memory: {:.0} MiB, at most {:.0}", memory(&running, "VmRSS"), memory(&running, "VmHWM"));
    let updates = filtered + significant;
    println!("pod updates filtered while filling: {:.1}% of {updates}", 100.0 * filtered.abs() / updates);

    // Each step of a pod's start is significant. What the filter is for is updates that say nothing new.
    let refreshed = refresh_probe_times(&cluster);
    wait_until("they are judged", || changes("filtered") + changes("significant") >= updates + refreshed);
    let share = (changes("filtered") - filtered) / refreshed;
    println!("updates of a probe time alone filtered: {:.1}% of {refreshed}", 100.0 * share);

    std::thread::sleep(BATCH_WINDOW * 10);
    let before = processor_seconds(&running);
    std::thread::sleep(Duration::from_secs(idle.into()));
    let share = (processor_seconds(&running) - before) / f64::from(idle);
    println!("idle processor: {:.2}% of one core over {idle} s", 100.0 * share);

    let mut times: Vec<_> = (0..5).map(|index| lone_pod(&cluster, &running, &format!("lone-{index}"))).collect();
    times.sort();
    let [median, worst] = [times[2], times[4]].map(|time| time.div_duration_f64(BATCH_WINDOW));
    println!(
        "a lone pod's Launch: {median:.2} times the {BATCH_WINDOW:?} batch window (median of 5), at worst {worst:.2}"
    );

    let mut resident = Vec::new();
    for swap in 1..=swaps {
        let next = Guest::builtin().noted(&swap.to_string());
        cluster.scale("app-0", PODS_A_DEPLOYMENT + swap);
        next.write(cluster.path(""), "policy.wasm");
        wait_until_serving(&running, &next.digest());
        if swap % 10 == 0 || swap == swaps {
            resident.push(format!("{:.0} after {swap}", memory(&running, "VmRSS")));
        }
    }
    println!("resident MiB over swaps of distinct components: {}", resident.join(", "));
    wait_until("the pods added during the swaps run", || {
        cluster.get("deployments", "app-0").unwrap()["status"]["availableReplicas"] == PODS_A_DEPLOYMENT + swaps
    });
}
