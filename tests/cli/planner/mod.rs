//! Small inputs with known right answers, planned through the built-in component.
//!
//! Each file under `cases/` is planned against `catalog.yaml`, and has a line `# expect: JSON`.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::support::{bayplan, in_checkout};

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expectation {
    /// As `TYPE` or `TYPE@ZONE`.
    launches: Vec<String>,
    removals: Vec<String>,
    unplaced: usize,
    /// A word in the reason of every unplaced pod.
    reason: String,
    placed: Option<usize>,
    ignored: Option<usize>,
    /// Whether it launches nodes for no pod.
    podless: bool,
}

fn cases() -> Vec<PathBuf> {
    let files = fs::read_dir(in_checkout("tests/cli/planner/cases")).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<PathBuf> = files.filter(|path| !path.ends_with("catalog.yaml")).collect();
    assert!(cases.len() > 20);
    cases
}

fn plan(files: &[&Path]) -> Vec<u8> {
    let mut command = bayplan();
    command.args(["plan", "--now", "2026-01-01T12:00:00Z", "-o", "json"]);
    let output = command.args(files.iter().flat_map(|file| ["-f".as_ref(), file.as_os_str()])).output().unwrap();
    assert!(output.status.success(), "{files:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[test]
fn each_case_gets_its_known_answer() {
    for case in cases() {
        let text = fs::read_to_string(&case).unwrap();
        let expected: Expectation =
            serde_json::from_str(text.lines().find_map(|line| line.strip_prefix("# expect:")).unwrap()).unwrap();
        let plan: Value = serde_json::from_slice(&plan(&[&case.with_file_name("catalog.yaml"), &case])).unwrap();
        let list = |key: &str| plan[key].as_array().unwrap().iter();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let zoned = expected.launches.iter().any(|launch| launch.contains('@'));
        let zone = |launch: &Value| if zoned { format!("@{}", text(&launch["zone"])) } else { String::new() };
        let mut found = Expectation {
            launches: list("launches").map(|launch| text(&launch["instanceType"]) + &zone(launch)).collect(),
            removals: list("removals").map(|removal| text(&removal["node"])).collect(),
            unplaced: list("unplaced").len(),
            reason: expected.reason.clone(),
            placed: expected
                .placed
                .map(|_| list("placements").map(|each| each["pods"].as_array().unwrap().len()).sum()),
            ignored: expected.ignored.map(|_| list("ignored").len()),
            podless: list("launches").any(|launch| launch["pods"].as_array().unwrap().is_empty()),
        };
        found.launches.sort();
        assert_eq!(found, expected, "{case:?}: {plan:#}");
        assert!(list("unplaced").all(|pod| text(&pod["reason"]).contains(&expected.reason)), "{case:?}: {plan:#}");
        assert_eq!(list("refused").len(), 0, "{case:?}: {plan:#}");
    }
}

#[test]
fn the_order_of_the_objects_does_not_change_a_byte() {
    let inputs = [in_checkout("examples/shop.yaml"), in_checkout("examples/eks-dump.yaml")];
    let folder = tempfile::tempdir().unwrap();
    for input in inputs {
        let text = fs::read_to_string(&input).unwrap();
        let documents: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
        let items = |document: Value| document["items"].as_array().cloned().unwrap_or_else(|| vec![document]);
        let mut objects: Vec<Value> = documents.into_iter().flat_map(items).collect();
        let expected = plan(&[&input]);
        for seed in 0..3 {
            fastrand::Rng::with_seed(seed).shuffle(&mut objects);
            let shuffled = folder.path().join("shuffled.json");
            fs::write(&shuffled, objects.iter().map(|object| format!("{object}\n")).collect::<String>()).unwrap();
            assert!(plan(&[&shuffled]) == expected, "{input:?} with seed {seed}");
        }
    }
}
