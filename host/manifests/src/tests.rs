use serde_json::{Value, json};

use crate::Found;

const POD: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  containers:\n  - name: main\n    resources:\n      requests: {cpu: 250m}\n";

/// Each object's kind, first line and content.
fn objects(mut bytes: &[u8]) -> Result<Vec<(String, usize, Value)>, String> {
    let mut found = Vec::new();
    let outcome = crate::read(&mut bytes, &mut |each| {
        match each {
            Found::Object(object) => {
                found.push((object.kind.to_owned(), object.line, serde_json::from_str(object.json).unwrap()))
            }
            Found::NotAnObject(fault) => return Err(fault),
            Found::Warning(_) => {}
        }
        Ok(())
    });
    outcome.map(|()| found).map_err(|fault| fault.to_string())
}

fn places(text: &str) -> Vec<String> {
    objects(text.as_bytes()).unwrap().into_iter().map(|(kind, line, _)| format!("{kind}:{line}")).collect()
}

fn only(text: &str) -> Value {
    objects(text.as_bytes()).unwrap().remove(0).2
}

#[test]
fn empty_and_comment_only_documents_are_passed_over() {
    let text = format!("---\n# Source: chart/a.yaml\n---\n\n---\n{POD}...\n---\nnull\n---\n{{}}\n---\n");
    assert_eq!(places(&text), ["Pod:6"]);
}

#[test]
fn json_comes_as_one_value_lines_an_array_or_documents() {
    let (pod, node) = (r#"{"apiVersion":"v1","kind":"Pod"}"#, r#"{"apiVersion":"v1","kind":"Node"}"#);
    assert_eq!(places(&format!("{pod}\n{node}\n")), ["Pod:1", "Node:2"]);
    assert_eq!(places(&format!("\n{pod}{node}")), ["Pod:2", "Node:2"]);
    assert_eq!(places(&format!("[\n{pod},\n{node}]")), ["Pod:2", "Node:3"]);
    assert_eq!(places(&format!("{pod}\n---\n{node}\n")), ["Pod:1", "Node:3"]);
    assert_eq!(places(&format!("[{pod},\n{node},]")), ["Pod:1", "Node:2"]);
    assert_eq!(places("{apiVersion: v1, kind: Pod}"), ["Pod:1"]);
}

#[test]
fn a_typed_list_gives_its_items_their_kind_wherever_it_names_its_own() {
    assert_eq!(places("kind: PodList\napiVersion: v1\nitems:\n- metadata: {name: a}\n"), ["Pod:4"]);
    assert_eq!(places("apiVersion: v1\nitems:\n- metadata: {name: a}\nkind: NodeList\n"), ["Node:3"]);
    assert_eq!(places("{\"items\": [\n{\"metadata\": {}}], \"kind\": \"PodList\", \"apiVersion\": \"v1\"}"), ["Pod:2"]);
    assert_eq!(
        places("kind: List\nitems:\n- kind: PodList\n  apiVersion: v1\n  items:\n  - spec: {}\n  - spec: {}"),
        ["Pod:6", "Pod:7"]
    );
    assert!(places("apiVersion: v1\nkind: List\nitems: []\n---\napiVersion: v1\nkind: List\nitems:\n").is_empty());
}

#[test]
fn every_way_of_saving_a_file_reads_the_same() {
    for text in [format!("# café\n{POD}"), format!("\n{:#}", only(POD))] {
        let windows = text.replace('\n', "\r\n");
        let marked = format!("\u{feff}{windows}");
        let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
        for bytes in [
            windows.clone().into_bytes(),
            marked.clone().into_bytes(),
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            encoding_rs::WINDOWS_1252.encode(&windows).0.into_owned(),
        ] {
            assert_eq!(objects(&bytes), Ok(vec![("Pod".to_owned(), 2, only(POD))]));
        }
    }
}

#[test]
fn own_keys_outrank_merged_ones_and_earlier_merges_later_ones() {
    let text = "apiVersion: v1\nkind: X\na: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2, w: 2}\nc: {w: 3, <<: [*a, *b]}\nd: *a";
    assert_eq!(only(text)["c"], json!({"x": 1, "y": 1, "z": 2, "w": 3}));
    assert_eq!(only(text)["d"], json!({"x": 1, "y": 1}));
}

#[test]
fn numbers_keep_their_spelling_where_strings_are_expected() {
    let object = only(
        "apiVersion: v1\nkind: X\nlabels: {v: 1.10, id: 007, on: no, none: }\nvalues: [1.20, true]\nreplicas: 010",
    );
    assert_eq!(object["labels"], json!({"v": "1.10", "id": "007", "on": "no", "none": ""}));
    assert_eq!((&object["values"], &object["replicas"]), (&json!(["1.20", "true"]), &json!(8)));
}

#[test]
fn what_is_not_text_is_refused() {
    let (gzip, unmarked_utf16, utf32) = (b"\x1f\x8b\x08\0", b"a\0:\0", b"\xff\xfe\0\0");
    for bytes in [gzip, unmarked_utf16, utf32] {
        assert!(objects(bytes).unwrap_err().contains("unpack it, or save it as UTF-8"));
    }
}
