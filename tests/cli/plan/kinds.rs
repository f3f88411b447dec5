//! Other controllers' kinds, and other API versions.

use super::*;

fn object(api_version: &str, kind: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "it", "namespace": "shop"}, "spec": spec})
}

fn strictly(objects: &[Value]) -> Run {
    plan_objects(&[&[instance_type("c4", 4, Some(0.2))], objects].concat(), &["--strict", "-o", "json"])
}

#[test]
fn what_an_operator_would_make_is_planned() {
    let template = deployment("any", 1, "1")["spec"]["template"].take();
    let workers = json!([{"groupName": "gpu", "replicas": 1, "minReplicas": 3, "template": template}]);
    let job = json!({"spec": {"parallelism": 2, "template": template}});
    for (object, pods) in [
        (object("batch/v1", "CronJob", json!({"jobTemplate": job})), 2),
        (object("batch/v1", "CronJob", json!({"jobTemplate": job, "suspend": true})), 0),
        (
            object(
                "ray.io/v1",
                "RayCluster",
                json!({"headGroupSpec": {"template": template}, "workerGroupSpecs": workers}),
            ),
            4,
        ),
        (object("monitoring.coreos.com/v1", "Prometheus", json!({"replicas": 2, "shards": 3})), 6),
        (object("example.com/v1", "Herd", json!({"replicas": 5, "template": template})), 5),
    ] {
        assert_eq!(placed(&strictly(std::slice::from_ref(&object)).json()).len(), pods, "{object}");
    }
}

#[test]
fn strict_fails_on_pods_that_may_be_missing_and_on_a_pool_that_matches_no_type() {
    let requirement = json!({"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["c5"]});
    let mut pool =
        object("bayplan.dev/v1alpha1", "Pool", json!({"template": {"spec": {"requirements": [requirement]}}}));
    pool["metadata"] = json!({"name": "it"});
    let database = object("example.com/v1", "Database", json!({"instances": 3}));
    for (object, words) in [(database, "may make pods"), (pool, "no instance type meets")] {
        let run = strictly(&[object]);
        assert_eq!(run.code, Some(1), "{}", run.stderr);
        assert!(serde_json::from_str::<Value>(&run.stdout).unwrap()["warnings"].to_string().contains(words));
    }
    strictly(&[object("v1", "Service", json!({"ports": [{"port": 80}]}))]).succeeded();
}

#[test]
fn a_version_that_would_be_misread_is_refused() {
    strictly(&[object("karpenter.sh/v2", "NodePool", json!({}))]).assert_fails(2, "is not a version that is read");
    let kubelet = json!({"template": {"spec": {"kubelet": {"maxPods": 20}}}});
    strictly(&[object("karpenter.sh/v1beta1", "NodePool", kubelet)]).assert_fails(2, "spec.template.spec.kubelet");
}
