//! Swapping the policy of `--policy` and `--settings` while pods come in.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use rustix::process::Signal;

use super::{cluster, identities, run, settles_at, status, stays_at, wait_for_event, wait_until_serving};
use crate::control_plane::{ControlPlane, Running, wait_until};
use crate::support::guests::Guest;
use crate::support::in_checkout;

/// A folder laid out as the kubelet mounts a ConfigMap: the files are links through `..data`, which is swapped.
struct Mount {
    folder: PathBuf,
    updates: u32,
}

impl Mount {
    fn new(cluster: &ControlPlane, policy: &[u8]) -> Self {
        let mut mount = Self { folder: cluster.path("mount"), updates: 0 };
        mount.update(policy, "{}");
        for name in ["policy.wasm", "settings.yaml"] {
            symlink(format!("..data/{name}"), mount.folder.join(name)).unwrap();
        }
        mount
    }

    fn update(&mut self, policy: &[u8], settings: &str) {
        self.updates += 1;
        let version = self.folder.join(format!("..{}", self.updates));
        fs::create_dir_all(&version).unwrap();
        fs::write(version.join("policy.wasm"), policy).unwrap();
        fs::write(version.join("settings.yaml"), settings).unwrap();
        symlink(&version, self.folder.join("..data_tmp")).unwrap();
        fs::rename(self.folder.join("..data_tmp"), self.folder.join("..data")).unwrap();
    }

    fn run(&self, cluster: &ControlPlane, args: &[&str]) -> Running {
        let policy = format!("--policy={}/policy.wasm", self.folder.display());
        let settings = format!("--settings={}/settings.yaml", self.folder.display());
        run(cluster, &[&[policy.as_str(), settings.as_str(), "--no-leader-election"], args].concat())
    }
}

fn swaps(running: &Running, result: &str) -> f64 {
    running.metric(&format!("bayplan_policy_swaps_total{{result=\"{result}\"}}"))
}

/// How many Launches `digest` decided, of `capacity_type`.
fn launches_by(cluster: &ControlPlane, digest: &str, capacity_type: &str) -> usize {
    let specs = cluster.list("launches").into_iter().map(|mut launch| launch["spec"].take());
    specs.filter(|spec| spec["policyDigest"] == digest && spec["offerings"][0]["capacityType"] == capacity_type).count()
}

#[test]
fn the_next_launch_follows_a_swapped_policy_and_fifty_swaps_under_load_lose_nothing() {
    let builtin = Guest::builtin();
    let spot_first = fs::read(in_checkout("target/components/spot-first.wasm")).expect("run `make components` first");
    let spot_digest = bayplan::sandbox::digest(&spot_first);
    let cluster = cluster();
    let mut mount = Mount::new(&cluster, builtin.bytes());
    let running = mount.run(&cluster, &[]);

    cluster.scale("web", 4);
    wait_until("the first launches are recorded", || cluster.list("launches").len() == 4);
    mount.update(&spot_first, "{}");
    wait_until_serving(&running, &spot_digest);
    cluster.scale("web", 6);
    settles_at(&cluster, 6);
    assert_eq!(launches_by(&cluster, &builtin.digest(), "on-demand"), 4);
    assert_eq!(launches_by(&cluster, &spot_digest, "spot"), 2);

    let early = identities(cluster.running_pods());
    for swap in 1..=50 {
        cluster.scale("web", 6 + swap / 2);
        let policy = if swap % 2 == 0 { &spot_first } else { builtin.bytes() };
        mount.update(policy, &format!("planner: {{evictionLeadSeconds: {swap}}}"));
        wait_until(&format!("swap {swap} is made"), || swaps(&running, "swapped") == f64::from(swap + 1));
    }
    settles_at(&cluster, 31);
    stays_at(&cluster, 31);
    let late = identities(cluster.running_pods());
    assert!(early.iter().all(|pod| late.contains(pod)), "a pod was lost");
    assert_eq!(launches_by(&cluster, &builtin.digest(), "on-demand") + launches_by(&cluster, &spot_digest, "spot"), 31);
    assert_eq!([swaps(&running, "refused"), swaps(&running, "failed")], [0.0; 2]);
}

#[test]
fn a_broken_policy_is_refused_or_rolled_back_across_restarts_and_nothing_is_launched_or_lost() {
    let good = Guest::builtin();
    let cluster = cluster();
    let mut mount = Mount::new(&cluster, Guest::not_wasm().bytes());

    // With no good policy it holds, unless it may fall back.
    cluster.scale("web", 1);
    let holding = mount.run(&cluster, &[]);
    wait_for_event(&cluster, "Holding", "no good policy");
    stays_at(&cluster, 0);
    assert_eq!(holding.http_get("/readyz"), Some((503, "no policy is serving\n".to_owned())));
    assert_eq!(holding.http_get("/healthz").unwrap().0, 200);
    drop(holding);
    let fallen_back = mount.run(&cluster, &["--fallback=builtin"]);
    settles_at(&cluster, 1);
    drop(fallen_back);

    let custom = good.clone().noted("custom");
    mount.update(custom.bytes(), "planner: {alternatives: 0}");
    let mut running = mount.run(&cluster, &["--policy-timeout=5s"]);
    cluster.scale("web", 2);
    settles_at(&cluster, 2);
    let pods = identities(cluster.running_pods());
    for (broken, settings, cause) in [
        (Guest::not_wasm(), "{}", "not WebAssembly"),
        (Guest::wrong_interface(), "{}", "wrong interface"),
        (Guest::looping(), "{}", "timed out"),
        (Guest::trapping(), "{}", "the budget is negative"),
        (Guest::greedy(), "{}", "memory limit"),
        (Guest::huge_result(), "{}", "too large"),
        (Guest::buying(1, "default", "c999", "a"), "{}", "c999"),
        (Guest::buying(2, "default", "c2", "a"), "{}", "the guard refused"),
        (custom.clone(), "planner: {efort: 1}", "efort"),
        (custom.clone(), "planner: [", "settings.yaml"),
    ] {
        let refused = swaps(&running, "refused");
        mount.update(broken.bytes(), settings);
        wait_until(&format!("it is refused for {cause:?}"), || swaps(&running, "refused") > refused);
        wait_for_event(&cluster, "PolicyRefused", cause);
        wait_until_serving(&running, &custom.digest());
    }
    assert_eq!(swaps(&running, "swapped"), 0.0);
    assert_eq!(identities(cluster.running_pods()), pods);
    settles_at(&cluster, 2);

    // This one passes its trial, and fails at the third pod.
    let late = Guest::trapping_from(3);
    mount.update(late.bytes(), "{}");
    wait_until_serving(&running, &late.digest());
    cluster.scale("web", 3);
    settles_at(&cluster, 3);
    wait_for_event(&cluster, "PolicyRolledBack", &custom.digest());
    wait_until("the rollback is reported", || status(&cluster)["policy"]["error"].to_string().contains("failed"));

    // The good policy is now in no file, so a new process can only have it from the API server.
    running.kill();
    let running = mount.run(&cluster, &[]);
    cluster.scale("web", 4);
    settles_at(&cluster, 4);
    assert_eq!(launches_by(&cluster, &custom.digest(), "on-demand"), 3);
    assert_eq!(swaps(&running, "failed"), 0.0, "the failed policy was given another turn");
    let with_its_settings = |launch: &serde_json::Value| {
        launch["spec"]["policyDigest"] != custom.digest() || launch["spec"]["offerings"][1].is_null()
    };
    assert!(cluster.list("launches").iter().all(with_its_settings));

    running.signal(Signal::HUP);
    running.wait_for_log("failed its trial");
    wait_until_serving(&running, &custom.digest());
}
