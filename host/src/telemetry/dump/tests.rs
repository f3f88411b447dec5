use serde_json::{Value, json};

use super::*;

fn pod(name: &str, phase: &str, node: &str, nominated_node: &str) -> CachedPod {
    CachedPod {
        namespace: "shop".to_owned(),
        name: name.to_owned(),
        uid: format!("id-{name}"),
        phase: phase.to_owned(),
        node: node.to_owned(),
        nominated_node: Some(nominated_node.to_owned()).filter(|node| !node.is_empty()),
        requests: vec![("cpu".to_owned(), 1000)],
    }
}

fn cache() -> CacheCopy {
    let pods = vec![
        pod("b", "Running", "n1", ""),
        pod("a", "Running", "n1", ""),
        pod("done", "Succeeded", "n1", ""),
        pod("x", "Pending", "", "n1"),
        pod("y", "Pending", "", "n1"),
        pod("stranded", "Running", "n2", ""),
    ];
    CacheCopy { nodes: vec![CachedNode { name: "n1".to_owned(), allocatable: vec![("cpu".to_owned(), 4000)] }], pods }
}

fn dump() -> Dump {
    let census = cache().census();
    Dump::new(cache(), Ok(Comparison::new(&census, &census, &census)))
}

fn names(pods: &Value) -> Vec<&str> {
    pods.as_array().unwrap().iter().map(|pod| pod["name"].as_str().unwrap()).collect()
}

#[test]
fn json_keeps_every_nominated_pod_and_keeps_them_apart_from_the_scheduled_ones() {
    let node = &json!(dump())["nodes"][0];
    assert_eq!(names(&node["scheduledPods"]), ["a", "b"]);
    assert_eq!(names(&node["nominatedPods"]), ["x", "y"]);
    assert_eq!(node["scheduledPods"][0].get("nominatedNode"), Some(&Value::Null));
    assert_eq!(node["requested"], json!({"cpu": 2000}));
}

#[test]
fn text_labels_each_list() {
    let expected = "  Scheduled pods: 2
    shop/a  uid=id-a phase=Running
    shop/b  uid=id-b phase=Running
  Nominated pods: 2
    shop/x  uid=id-x phase=Pending nominated=n1
    shop/y  uid=id-y phase=Pending nominated=n1
";
    assert!(dump().to_string().contains(expected), "{}", dump());
}

#[test]
fn a_node_that_only_pods_name_is_shown_as_deleted() {
    let text = dump().to_string();
    assert!(text.contains("Node: n1\n  Deleted: false\n") && text.contains("Node: n2\n  Deleted: true\n"), "{text}");
}

#[test]
fn a_pod_recreated_under_its_old_name_is_both_missed_and_redundant() {
    let mut server = cache();
    server.pods[0].uid = "new".to_owned();
    server.nodes[0].name = "n3".to_owned();
    let found = Comparison::new(&cache().census(), &server.census(), &cache().census());
    let expected = json!({
        "nodes": {"missed": ["n3"], "redundant": ["n1"]},
        "pods": {"missed": ["shop/b (new)"], "redundant": ["shop/b (id-b)"]},
    });
    assert_eq!(json!(found), expected);
}

#[test]
fn what_changes_during_the_listing_is_not_a_fault() {
    let (none, all) = (CacheCopy::default().census(), cache().census());
    for [before, listed, after] in
        [[&none, &none, &all], [&none, &all, &all], [&all, &all, &none], [&all, &none, &none]]
    {
        assert_eq!(Some(Comparison::new(before, listed, after)), dump().comparison);
    }
}

#[test]
fn the_cache_is_shown_even_when_the_api_server_is_down() {
    let text = Dump::new(cache(), Err(anyhow::anyhow!("no route"))).to_string();
    assert!(text.contains("Waiting pods: 2") && text.contains("Not compared with the API server: no route"), "{text}");
}
