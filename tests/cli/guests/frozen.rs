//! A guest of the first release, which every later host must load and understand.

use bayplan::contract::*;
use bayplan::sandbox::{Error, Interface, Limits, Policy, Sandbox};

use crate::support::guests::{Guest, text};

pub(crate) fn guest() -> Guest {
    Guest::from_text(&text("frozen_v1.wat"))
}

fn load() -> (Policy, Context) {
    let policy = Sandbox::new(Limits::default()).unwrap().load(guest().bytes()).unwrap();
    (policy, Context { now: 5_000, settings: "{}".into(), ..Context::default() })
}

#[test]
fn the_v1_guest_describes_itself_and_checks_its_settings() {
    let (policy, _) = load();
    let v1 = ["manifest", "predicates", "significance", "tolerations", "planner"];
    assert_eq!(policy.interfaces().into_iter().map(Interface::as_str).collect::<Vec<_>>(), v1);
    let description = policy.describe().unwrap();
    assert_eq!([description.name, description.version, description.default_settings], ["frozen", "1.0.0", "{}"]);
    assert_eq!(policy.validate("{}").unwrap().group_by, ["team"]);
    assert_eq!(policy.validate(r#"{"a":1}"#), Err(Error::Settings("takes no settings".into())));
}

#[test]
fn the_v1_guest_reads_pod_and_node_states() {
    let (policy, context) = load();
    let gated = PodState { gates: vec!["quota".into()], selected_keys: vec!["zone".into()], ..PodState::default() };
    let bound = PodState { node: "node-1".into(), ..PodState::default() };
    assert_eq!(
        policy.classify(&context, &[bound.clone(), gated.clone()]).unwrap(),
        [Classification::default(), Classification { set_aside: Some("quota".into()), facts: vec!["zone".into()] }]
    );
    let change = [(gated, bound)];
    assert_eq!(policy.pod_changes(&context, &change, true).unwrap(), [Some("node-1".into())]);
    assert_eq!(policy.pod_changes(&context, &change, false).unwrap(), [None]);

    let open = NodeState { name: "node-1".into(), ..NodeState::default() };
    let changes = [(open.clone(), open.clone()), (open.clone(), NodeState { cordoned: true, ..open })];
    assert_eq!(policy.node_changes(&context, &changes).unwrap(), [None, Some("node-1".into())]);
}

#[test]
fn the_v1_guest_handles_taints_and_tolerations() {
    let (policy, context) = load();
    let taints = vec![Taint { key: "k".into(), value: "v".into(), effect: "NoExecute".into(), added_at: Some(-1) }];
    let tolerations = vec![Toleration { key: "k".into(), seconds: Some(3), ..Toleration::default() }];
    let exposures = [
        Exposure::default(),
        Exposure { taints: taints.clone(), tolerations: tolerations.clone() },
        Exposure { taints: taints.clone(), tolerations: vec![] },
    ];
    let verdicts = policy.judge(&context, &exposures).unwrap();
    assert_eq!(verdicts, [Verdict::Forever, Verdict::Until(8_000), Verdict::EvictNow]);

    let edit = TaintEdit { add: taints.clone(), ..TaintEdit::default() };
    assert_eq!(policy.edit_taints(&context, &[edit]).unwrap().concat(), taints);
    let lists = [vec![], tolerations];
    assert_eq!(policy.add_defaults(&context, "node.kubernetes.io", &lists).unwrap(), lists);
    let ready = Some(Condition { since: Some(42), ..Condition::default() });
    let cluster = MemberCluster { taints: taints.clone(), ready, ..MemberCluster::default() };
    assert_eq!(policy.taint_clusters(&context, &[cluster]).unwrap(), [ClusterTaints { taints, wake_at: Some(42) }]);
}

#[test]
fn the_v1_guest_plans_from_a_snapshot() {
    let (policy, context) = load();
    let offering = Offering { zone: "b".into(), capacity_type: "spot".into(), ..Offering::default() };
    let snapshot = Snapshot {
        pods: vec![Pod { node: Some(0), ..Pod::default() }, Pod::default()],
        pools: vec![Pool { name: "main".into(), ..Pool::default() }],
        instance_types: vec![InstanceType { name: "c2".into(), offerings: vec![offering], ..InstanceType::default() }],
        ..Snapshot::default()
    };
    let launch = Launch {
        pool: "main".into(),
        choice: Choice { instance_type: "c2".into(), zone: "b".into(), capacity_type: "spot".into() },
        pods: vec![1],
        reason: "one node a pod".into(),
        ..Launch::default()
    };
    let moves = vec![Move { launches: vec![launch], ..Move::default() }];
    let expected = Decisions { moves, wake_at: Some(65_000), ..Decisions::default() };
    assert_eq!(policy.plan(&context, &snapshot).unwrap(), expected);
}
