use bayplan_rule::component::Guest;
use bayplan_rule::{Needs, Node, Offer, Owner, Pods, Pool, Question, Resident, Ruling, Time};
use serde_json::json;

use crate::Cel;

fn settings(hook: &str, text: &str) -> String {
    json!({"hooks": {hook: text}, "settings": {"key": "team", "hours": 2}}).to_string()
}

fn needs(hook: &str, text: &str) -> Result<Needs, String> {
    Cel::validate(settings(hook, text))
}

/// No pod, a database and a Job; on-demand and spot; a node with an old database, and one with the Job's young pod.
fn try_judge(hook: &str, text: &str) -> Result<Ruling, String> {
    needs(hook, text)?;
    let database = Pods { labels: vec![("tier".into(), "db".into())], waiting: 1, ..Pods::default() };
    let owner = Owner { kind: "Job".into(), replicas: 10, completions: 10, succeeded: 9, ..Owner::default() };
    let offer = |(it, zone): (&str, &str)| Offer {
        capacity_type: it.into(),
        zone: zone.into(),
        price: Some(2.0),
        ..Offer::default()
    };
    let node = |(pods, created_at)| Node { pods: vec![Resident { pods, created_at }], ..Node::default() };
    Cel::judge(Question {
        settings: settings(hook, text),
        data: r#"{"a": 0.5}"#.into(),
        time: Time { now: 1_000_000, hour: 10, ..Time::default() },
        pods: vec![Pods::default(), database, Pods { owner: Some(owner), ..Pods::default() }],
        offers: [("on-demand", "a"), ("spot", "b")].map(offer).into(),
        nodes: [(1, 0), (2, 990_000)].map(node).into(),
        pools: vec![Pool::default()],
        ..Question::default()
    })
}

fn judge(hook: &str, text: &str) -> Ruling {
    try_judge(hook, text).unwrap()
}

fn indexes<T>(answers: &[(u32, T)]) -> Vec<u32> {
    answers.iter().map(|(index, _)| *index).collect()
}

#[test]
fn a_label_that_is_absent_reads_as_empty_and_can_still_be_tested_for() {
    for test in ["pod.labels.tier == 'db'", "pod.labels['tier'] != ''", "has(pod.labels.tier)", "'tier' in pod.labels"]
    {
        let ruling = judge("admit", &format!("!({test} && offer.capacityType == 'spot')"));
        let refused = Vec::from_iter(ruling.refusals.iter().map(|it| (&it.pods[..], &it.offers[..])));
        assert_eq!((refused, ruling.notices), (vec![(&[1][..], &[1][..])], vec![]), "{test}");
    }
}

#[test]
fn each_hook_answers_for_its_own_subjects() {
    assert_eq!(indexes(&judge("allowRemoval", "node.pods.all(pod, pod.age > 60)").kept), [1]);
    assert_eq!(indexes(&judge("replace", "node.pods.exists(it, it.owner.progress >= 0.9)").replaced), [1]);
    assert_eq!(judge("withhold", "time.hour < 12").withheld, [(1, "`time.hour < 12` is true".to_owned())]);
    assert_eq!(judge("except", "pod.owner.replicas * 3 / 10").exceptions, [(2, 3)]);
    let room = judge("headroom", "{'pods': settings.hours, 'cpu': math.greatest(0.5, fleet.cpu)}").headroom[0].1;
    assert_eq!((room.pods, room.size.cpu), (2, 0.5));
    assert_eq!(judge("headroom", "time.hour > 12 ? {'pods': 1} : {}").headroom, []);
}

#[test]
fn a_failure_on_one_subject_gives_the_cautious_answer_for_it_and_a_notice() {
    let ruling = judge("price", "offer.price * data[offer.zone]");
    assert_eq!((ruling.prices, ruling.notices), (vec![(0, 1.0)], vec!["its price fails: No such key: b".to_owned()]));
    assert_eq!(judge("admit", "data[offer.zone] < 1").refusals[0].offers, [1]);
    assert_eq!(indexes(&judge("allowRemoval", "data.open").kept), [0, 1]);
    assert_eq!(judge("replace", "data.old").replaced, []);
    assert_eq!(judge("price", "offer.price - 3.0").prices, []);
}

#[test]
fn a_rule_whose_expression_fails_evicts_nothing() {
    for (hooks, is_enforced) in [
        (json!({"admit": "false"}), true),
        (json!({"admit": "data.x"}), false),
        (json!({"admit": "false", "except": "data.x"}), false),
    ] {
        let (pods, offers) = (vec![Pods::default()], vec![Offer::default()]);
        let settings = json!({"hooks": hooks, "enforce": true}).to_string();
        let ruling = Cel::judge(Question { settings, data: "{}".into(), pods, offers, ..Question::default() });
        assert_eq!(ruling.unwrap().enforce, is_enforced, "{hooks}");
    }
}

#[test]
fn what_an_expression_reads_is_what_it_needs() {
    assert_eq!(needs("admit", "offer.zone.startsWith('a') && offer.cpu <= 4"), Ok(Needs::default()));
    let text =
        "node.labels.a == '' && node.pods.filter(p, p.age > 1).exists(q, q.namespaceLabels[settings.key] == 'x')";
    assert_eq!(needs("replace", text), Ok(Needs::default().node_label("a").namespace_label("team").ages()));
    let text = "cel.bind(p, pod, p.annotations.b == p.owner.name)";
    assert_eq!(needs("withhold", text), Ok(Needs::default().pod_label("b").owners()));
}

#[test]
fn a_mistake_is_refused_with_its_place() {
    for (hook, text, expected) in [
        ("admit", "offer.zone ==", "admit: 1:14: Syntax error"),
        ("admit", "true ||\n  offer.zoen == 'a'", "admit: 2:8: there is no field `zoen`; expected one of pool, "),
        ("admit", "offer.zone == a", "admit: 1:15: `a` is not known here; text needs quotes"),
        ("price", "pod.cpu", "price: 1:1: `pod` is not known here"),
        ("price", "true ? 1.0 : offer.price * 2", "price: 1:26: `*` cannot take double and int; write 2.0 for 2"),
        ("admit", "pod.labels.critical == true", "admit: 1:21: `==` cannot take string and bool"),
        ("replace", "node.pods.exists(p, p.age > '1h')", "replace: 1:27: `>` cannot take int and string"),
        ("admit", "data.x.begins('a')", "there is no function `begins`"),
        ("admit", "offer.zone", "it must give true or false"),
        ("headroom", "{'pod': 1}", "it must give {} or a map"),
        ("admit", "time.hour < settings.hour", "the rule has no setting `hour`"),
        ("admit", "pod.labels[offer.zone] == ''", "a label's key must be text in quotes, or a setting"),
        ("admit", "pod.labels.exists(key, key == 'a')", "name one label"),
        ("admit", "dyn(offer).zone == 'a'", "name one of its fields"),
        ("admit", &"1 == 1 && ".repeat(500), "longer than 4096 bytes"),
    ] {
        let error = needs(hook, text).unwrap_err();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn an_expression_that_runs_away_is_stopped() {
    let loops = "l.all(a, l.all(b, l.all(c, l.all(d, l.all(e, l.all(f, true))))))";
    let error = try_judge("admit", &format!("cel.bind(l, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9], {loops})")).unwrap_err();
    assert!(error.contains("more than the limit of 100000 steps"), "{error}");
}
