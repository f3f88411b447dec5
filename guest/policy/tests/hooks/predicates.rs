use bayplan_policy::contract::{Classification, Context, PodState};
use bayplan_policy::testing::{NOW, pod};
use bayplan_policy::{DefaultPolicy, native};

use crate::context;

const JOBSET: &str = "jobset.sigs.k8s.io/jobset-name";
const INDEX: &str = "batch.kubernetes.io/job-completion-index";
const DISABLE: &str = "tpu-provisioner.cloud.google.com/disable-autoprovisioning";

fn classify(context: &Context, pod: PodState) -> Classification {
    native::classify::<DefaultPolicy>(context, &[pod]).unwrap().remove(0)
}

fn holds(fact: &str, pod: PodState) -> bool {
    classify(&context("{}"), pod).facts.iter().any(|each| each == fact)
}

#[test]
fn each_pod_that_is_set_aside_gets_its_reason_and_its_fact() {
    let web = || pod("web").state();
    for (pod, reason, fact) in [
        (PodState { phase: "Succeeded".into(), ..web() }, "has finished (Succeeded)", "done"),
        (PodState { phase: "Failed".into(), ..web() }, "has finished (Failed)", "done"),
        (PodState { deleted_at: Some(NOW), ..web() }, "is being deleted", "deleting"),
        (PodState { gates: vec!["quota".into()], ..web() }, "has a scheduling gate (quota)", "gated"),
        (PodState { owner_kind: "DaemonSet".into(), ..web() }, "belongs to a DaemonSet", "daemon"),
        (PodState { owner_kind: "Node".into(), ..web() }, "is a static pod", "static"),
        (pod("web").annotation("kubernetes.io/config.mirror", "1").state(), "is a static pod", "static"),
        (pod("web").on("n1").state(), "is bound to n1", "bound"),
        (pod("web").label(DISABLE, "true").state(), "has auto-provisioning disabled", "auto-provisioning-disabled"),
        (pod("web").annotation(DISABLE, "true").state(), "has auto-provisioning", "auto-provisioning-disabled"),
    ] {
        let given = classify(&context("{}"), pod.clone()).set_aside.unwrap_or_default();
        assert!(given.starts_with(reason), "{given:?} should start with {reason:?}");
        assert!(holds(fact, pod), "{fact}");
    }
}

#[test]
fn a_manifest_without_a_phase_is_demand() {
    let manifest = PodState { phase: String::new(), ..pod("web").label(DISABLE, "false").state() };
    let expected = Classification { set_aside: None, facts: vec!["pending".into()] };
    assert_eq!(classify(&context("{}"), manifest), expected);
}

#[test]
fn in_a_cluster_a_pod_is_demand_only_once_the_scheduler_has_found_it_unschedulable() {
    let live = Context { offline: false, ..context("{}") };
    assert!(classify(&live, pod("web").state()).set_aside.is_some());
    let mut refused = pod("web").unschedulable().state();
    assert_eq!(classify(&live, refused.clone()).set_aside, None);
    refused.conditions[0].reason = "SchedulerError".into();
    assert!(classify(&live, refused).set_aside.is_some());
}

#[test]
fn a_request_of_zero_is_no_request() {
    assert!(holds("requests:google.com/tpu", pod("job").request("google.com/tpu", 4).state()));
    assert!(!holds("requests:google.com/tpu", pod("job").request("google.com/tpu", 0).state()));
}

#[test]
fn a_label_or_an_annotation_makes_a_member_and_a_leader() {
    for leader in
        [pod("job").label(JOBSET, "a").label(INDEX, "0"), pod("job").annotation(JOBSET, "a").annotation(INDEX, "0")]
    {
        assert_eq!(classify(&context("{}"), leader.state()).facts, ["pending", "jobset", "leader"]);
    }
    assert!(!holds("jobset", pod("job").annotation(JOBSET, "").state()));
}

#[test]
fn a_follower_is_left_to_the_planner() {
    let follower = classify(&context("{}"), pod("job").label(JOBSET, "a").label(INDEX, "1").state());
    assert_eq!(follower, Classification { set_aside: None, facts: vec!["pending".into(), "jobset".into()] });
}

#[test]
fn a_job_without_indexes_is_reported() {
    assert!(holds("unindexed", pod("job").label(JOBSET, "a").state()));
}

#[test]
fn settings_narrow_demand_to_a_resource_and_to_selectors() {
    let only = context(r#"{"predicates": {"onlyRequesting": ["google.com/tpu"], "onlySelecting": ["a", "b"]}}"#);
    let tpu = pod("job").request("google.com/tpu", 4).selects("a", "1");
    let reason = |pod| classify(&only, pod).set_aside;
    assert!(reason(pod("web").request("google.com/tpu", 0).state()).unwrap().contains("request google.com/tpu"));
    assert!(reason(tpu.state()).unwrap().contains("select nodes by b"));
    // The converter lists a key here whether a selector or a required affinity demands it.
    assert_eq!(reason(PodState { selected_keys: vec!["a".into(), "b".into()], ..tpu.state() }), None);
}
