//! Two runs side by side.

use super::*;

#[test]
fn each_side_of_a_comparison_is_the_run_that_it_would_be_alone() {
    let scratch = Scratch::new();
    scratch.write("choosy.yaml", "planner: {priorityCutoff: 5}");
    let run = |flags: &str| scratch.run(&format!("{SIMULATE} -o json {flags}")).json();
    let mut both = run("--versus-settings choosy.yaml");
    let second = both.as_object_mut().unwrap().remove("versus").unwrap();
    assert_eq!([ending(&both), ending(&second)], [json!([1, 0.1, 0]), json!([0, 0.0, 2])]);
    assert_eq!([both, second], [run(""), run("--settings choosy.yaml")]);
}

#[test]
fn versus_files_replace_what_has_their_name_and_add_the_rest() {
    let pool = |instance_type: &str| {
        let only = json!({"key": "node.kubernetes.io/instance-type", "operator": "In", "values": [instance_type]});
        let spec = json!({"template": {"spec": {"requirements": [only]}}});
        json!({"apiVersion": "bayplan.dev/v1alpha1", "kind": "Pool", "metadata": {"name": "main"}, "spec": spec})
    };
    let scratch = Scratch::new();
    scratch.write("small.json", pool("c2").to_string()).write("large.json", pool("c4").to_string());
    scratch.write("day.yaml", timeline(&[GROW]));
    let ran = scratch.run(&format!("{SIMULATE} -f small.json --versus large.json --versus day.yaml"));
    assert_eq!(ran.stderr, "note: --versus replaces Pool main, and adds Timeline day\n");
    let table = ran.succeeds().split_whitespace().collect::<Vec<_>>().join(" ");
    for words in ["more than A", "at the end $0.1000 $0.6000 +$0.5000 (+500.0%)", "main/c4 0 2 main/c2 1 0"] {
        assert!(table.contains(words), "{table}");
    }
    scratch.write("empty.yaml", "").run(&format!("{SIMULATE} --versus empty.yaml")).fails(2, "hold no Timeline");
}
