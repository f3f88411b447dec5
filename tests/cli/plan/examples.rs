//! The files of `examples/`.

use super::*;

fn example(names: &[&str]) -> Value {
    let paths = names.iter().flat_map(|name| ["-f".to_owned(), format!("examples/{name}.yaml")]);
    run(command(&["-o", "json", "--saving"]).args(paths), "").json()
}

fn each<'a>(plan: &'a Value, list: &str, key: &str) -> Vec<&'a str> {
    plan[list].as_array().unwrap().iter().map(|entry| entry[key].as_str().unwrap()).collect()
}

#[test]
fn the_shop_is_placed_whole_with_and_without_pools() {
    let (plain, pooled) = (example(&["shop"]), example(&["shop", "pools"]));
    for plan in [&plain, &pooled] {
        assert_eq!((placed(plan).len(), &plan["unplaced"], &plan["warnings"]), (16, &json!([]), &json!([])));
    }
    let pools = each(&pooled, "launches", "pool");
    assert!(pools.contains(&"arm") && pools.contains(&"general") && !pools.contains(&"gpu"), "{pools:?}");
}

#[test]
fn the_jobset_gets_two_slices_of_four_hosts() {
    let plan = example(&["tpu-jobset"]);
    let mut groups = each(&plan, "launches", "group");
    assert_eq!(groups.len(), 8);
    groups.dedup();
    assert_eq!((groups.len(), &plan["unplaced"]), (2, &json!([])));
}

#[test]
fn the_eks_dump_gets_an_honest_answer() {
    let plan = example(&["eks-dump"]);
    assert!(each(&plan, "launches", "zone").iter().all(|zone| zone.starts_with("eu-west-1")));
    assert!(matches!(each(&plan, "unplaced", "pod")[..], [pod] if pod.starts_with("media/captions")));
    assert_eq!(each(&plan, "launches", "capacityType")[0], "spot");
    assert_eq!((&plan["prices"]["otherRegion"], &plan["refused"]), (&json!(true), &json!([])));

    let (present, consolidated) = (&plan["fleet"]["present"], &plan["fleet"]["consolidated"]);
    assert_eq!([&present["nodes"], &present["estimated"], &present["unpriced"]], [10, 3, 0]);
    // The four on-demand nodes that may go cost $2.336 an hour, and their pods fit on a fifth of that.
    let saving = consolidated["hourlySaving"].as_f64().unwrap();
    assert!((1.7..2.1).contains(&saving), "{saving}");
}

#[test]
fn a_database_is_not_moved_when_the_dump_lacks_its_volume() {
    let dump = std::fs::read_to_string(in_checkout("examples/eks-dump.yaml")).unwrap();
    let dump = dump.replace("kind: PersistentVolume\n", "kind: Elided\n").replace("10%", "100%");
    let outcome = run(&mut command(&["-f", "-", "-o", "json"]), &dump);
    let plan = outcome.json();
    assert!(!each(&plan, "removals", "node").is_empty() && placed(&plan).iter().all(|pod| !pod.contains("postgres")));
    assert!(
        outcome.stderr.contains("PersistentVolume pvc-") && outcome.stderr.contains("kubectl get"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn the_training_cluster_uses_what_is_paid_for_and_keeps_its_gang_in_one_zone() {
    let plan = example(&["training"]);
    let described = |it: &Value| {
        let fields = ["pool", "instanceType", "capacityType", "price"].map(|key| it[key].to_string().replace('"', ""));
        fields.join(" ")
    };
    let mut launches = Vec::from_iter(plan["launches"].as_array().unwrap().iter().map(described));
    launches.sort();
    let expected = [
        "default compute-8 on-demand 0.34",
        "default general-8 on-demand 0.0",
        "default gpu-4 on-demand 12.0",
        "default gpu-4 reserved 0.0",
        "ingress compute-8 on-demand 0.34",
        "ingress compute-8 on-demand 0.34",
    ];
    assert_eq!(launches, expected);
    let of_gang = plan["launches"].as_array().unwrap().iter().filter(|it| it["group"] == "PodGroup lab/train");
    assert_eq!(Vec::from_iter(of_gang.map(|it| &it["zone"])), ["b", "b"]);
    let room = json!({"owner": "CapacityBuffer lab/notebooks", "pods": 1, "onExistingNodes": 0, "onLaunches": 1});
    assert_eq!((&plan["room"], &plan["warnings"], &plan["hourlyCost"]), (&json!([room]), &json!([]), &json!(13.02)));
}
