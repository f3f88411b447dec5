use super::{Run, items, run};

fn list(arguments: &str) -> Run {
    run(&std::env::temp_dir(), &format!("catalog list {arguments}"))
}

fn rows(outcome: &Run) -> Vec<Vec<&str>> {
    outcome.succeeded().lines().skip(1).map(|line| line.split_whitespace().collect()).collect()
}

fn names(outcome: &Run) -> Vec<&str> {
    rows(outcome).iter().map(|row| row[0]).collect()
}

#[test]
fn a_row_has_what_pods_get_and_the_price_list_is_named() {
    let outcome = list("m5.large g5.12 ct6e-standard-4t");
    assert_eq!(
        rows(&outcome),
        [
            &["ct6e-standard-4t", "amd64", "179.48", "698.74Gi", "15", "unknown", "on-demand", "4", "tpu-v6e-slice"][..],
            &["g5.12xlarge", "amd64", "47.81", "169.33Gi", "737", "5.6720", "on-demand", "4", "a10g"],
            &["m5.large", "amd64", "1.93", "6.74Gi", "29", "0.0960", "on-demand"],
        ]
    );
    assert!(outcome.stderr.contains("3 of 1354 types; EC2 us-east-1 on-demand list prices of 2026-07-20"));
}

#[test]
fn filters_combine_and_sorting_puts_the_cheapest_first() {
    let outcome = list(
        "m6 -l kubernetes.io/arch=arm64,karpenter.k8s.aws/instance-cpu<9 --min cpu=3 --max-price 0.31 --sort price",
    );
    assert_eq!(names(&outcome), ["m6g.xlarge", "m6gd.xlarge", "m6g.2xlarge"]);
    assert_eq!(names(&list("ct4p t3.nano --sort price-per-cpu")), ["t3.nano", "ct4p-hightpu-4t"]);
    assert_eq!(list("m5 --zone nowhere").succeeded(), "");
}

#[test]
fn spot_prices_show_only_on_request_and_as_estimates() {
    let outcome = list("m5.large --capacity-type spot --spot-discount 50%");
    assert_eq!(rows(&outcome)[0][5..], ["~0.0480", "spot"]);
    assert!(outcome.stderr.contains("spot prices are estimates: 50% off"), "{}", outcome.stderr);
    assert!(!list("m5.large -o yaml").succeeded().contains("spot"));
}

#[test]
fn exported_types_read_back_as_they_were() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("mine.yaml"), list("m5. g5. inf2 ct -o yaml").succeeded()).unwrap();
    assert_eq!(
        items(&run(folder.path(), "catalog list -f mine.yaml -o json")),
        items(&list("m5. g5. inf2 ct -o json"))
    );
}

#[test]
fn bad_arguments_are_refused_with_the_cause() {
    list("--min cpu").assert_fails(2, "expected RESOURCE=AMOUNT");
    list("--min memory=4GB").assert_fails(2, "`4GB` is not a quantity");
    list("-l a=(b)").assert_fails(2, "`a=(b)` is not a label test");
    list("--max-price NaN").assert_fails(2, "is not a price");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("other.yaml"), "{apiVersion: v1, kind: Namespace, metadata: {name: a}}").unwrap();
    run(folder.path(), "catalog list -f other.yaml").assert_fails(2, "the input has no InstanceType");
}

#[test]
fn a_larger_disk_applies_to_listing_and_planning() {
    assert_eq!(names(&list("m5.large --min ephemeral-storage=80Gi --disk-size 100")), ["m5.large"]);
    let folder = tempfile::tempdir().unwrap();
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: a},
        spec: {containers: [{resources: {requests: {ephemeral-storage: 80Gi}}}]}}";
    std::fs::write(folder.path().join("pod.yaml"), pod).unwrap();
    let assumed = run(folder.path(), "plan -f pod.yaml --strict");
    assert!(assumed.code == Some(1) && assumed.stderr.contains("--disk-size"), "{}", assumed.stderr);
    run(folder.path(), "plan -f pod.yaml --strict --disk-size 100").succeeded();
}
