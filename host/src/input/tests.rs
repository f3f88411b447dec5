use bayplan_objects::{Kind, Object};
use serde_json::{Value, json};

use super::Input;

const POD: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  containers:\n  - name: main\n    resources:\n      requests: {cpu: 250m}\n";

fn only(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

fn read(files: &[&str]) -> Result<Input, String> {
    let mut input = Input::default();
    for (index, text) in files.iter().enumerate() {
        let outcome = input.read(format!("file{index}"), &mut text.as_bytes(), false, &mut |_| Ok(false));
        outcome.map_err(|error| format!("{error:#}"))?;
    }
    Ok(input)
}

fn refusal(text: &str) -> String {
    read(&[text]).err().expect("the input should be refused")
}

#[test]
fn a_bad_field_is_named_with_its_file_and_line() {
    let bad = POD.replace("250m", "lots");
    let yaml_list = format!("kind: List\nitems:\n- {}", bad.replace('\n', "\n  "));
    let json_list = format!("{:#}", json!({"kind": "List", "items": [only(POD), only(&bad)]}));
    for text in [format!("# one\n---\n{bad}"), yaml_list, json_list, format!("{:#}", only(&bad))] {
        let line = text.lines().position(|line| line.contains("lots")).unwrap() + 1;
        let expected = format!("file0:{line}: Pod web: spec.containers[0].resources.requests.cpu: ");
        assert!(refusal(&text).starts_with(&expected), "{} is not {expected}", refusal(&text));
    }
}

#[test]
fn common_mistakes_get_a_way_out() {
    for (text, expected) in [
        (format!("{POD}{POD}"), "file0:9: apiVersion: given twice; if a new object starts here, put `---`"),
        (POD.replace("  containers", "\tcontainers"), "indent with spaces"),
        (POD.replace("{name: web}", "\n  name: {{ .Release.Name }}"), "helm template"),
        (POD.replace("      requests", "\u{a0}\u{a0}requests"), "file0:8: the text has no-break spaces"),
        (POD.replace("cpu: ", "cpu:\u{a0}"), "file0:8: the text has no-break spaces"),
        (format!("```yaml\n{POD}```"), "code fence"),
        (format!("// exported\n{}", only(POD)), "JSON has no comments"),
        ("digest: ''\nbayplanRecording: 1\n".to_owned(), "a recording must be one JSON object"),
        (POD.replace("kind: Pod\n", ""), "file0:1: kind: missing"),
        ("NAME   READY\nweb    1/1\n".to_owned(), "expected a Kubernetes object"),
        ("{\"kind\": \"List\", \"items\": [\n{\"kind\":".to_owned(), "file0:2: the JSON stops"),
        ("{\"apiVersion\":\"v1\",\"kind\":\"X\"}\n{\"a\" 1}".to_owned(), "file0:2: not valid JSON"),
        ("apiVersion: bayplan.dev/v1alpha1\nkind: Pools".to_owned(), "file0:2: bayplan.dev/v1alpha1 Pools is not"),
        ("apiVersion: bayplan.dev/v1\nkind: Pool".to_owned(), "did you mean bayplan.dev/v1alpha1 Pool?"),
        (
            "apiVersion: bayplan.dev/v1alpha1\nkind: Pool\nmetadata: {name: a}\nspec:\n  wieght: 3".to_owned(),
            "file0:5: Pool a: spec",
        ),
    ] {
        assert!(refusal(&text).contains(expected), "{} lacks {expected}", refusal(&text));
    }
}

#[test]
fn unknown_kinds_are_counted() {
    let kinds = [("v1", "Service"), ("v1", "Service"), ("example.com/v1", "Node"), ("example.com/v1", "Odd-One")];
    let text = kinds.map(|(version, kind)| format!("apiVersion: {version}\nkind: {kind}\n")).join("---\n");
    let notes = read(&[&text]).unwrap().notes();
    assert_eq!(notes, ["skipped 4 objects of kinds that play no part in a plan: 1 Node, 1 Odd-One, 2 Service"]);
}

#[test]
fn a_kind_that_no_cluster_would_take_is_refused() {
    for (version, kind, advice) in [
        ("v1", "Deployment", "did you mean apps/v1 Deployment?"),
        ("extensions/v1beta1", "DaemonSet", "did you mean apps/v1 DaemonSet?"),
        ("v1", "NODE", "did you mean v1 Node?"),
        ("apps/v1", "Deployment.", "did you mean apps/v1 Deployment?"),
        ("v1", "Ｎｏｄｅ", "a kind has only ASCII letters, digits and `-`"),
    ] {
        let expected = format!("file0:2: {version} {kind} is not a kind that Bayplan reads; {advice}");
        assert_eq!(refusal(&format!("apiVersion: {version}\nkind: {kind}")), expected);
    }
}

#[test]
fn a_name_that_kubernetes_would_refuse_is_pointed_out() {
    for (metadata, field) in
        [("name: web, namespace: Shop", "namespace"), ("name: web.", "name"), ("name: a b", "name")]
    {
        let input = read(&[&POD.replace("name: web", metadata)]).unwrap();
        let expected = format!("metadata.{field}: Kubernetes would refuse it");
        assert!(matches!(input.warnings(), [one] if one.starts_with("file0:3: ") && one.contains(&expected)));
    }
    for metadata in ["name: web-0.a", "generateName: web-"] {
        assert!(read(&[&POD.replace("name: web", metadata)]).unwrap().warnings().is_empty(), "{metadata}");
    }
}

#[test]
fn an_empty_file_among_others_is_pointed_out() {
    assert_eq!(read(&[POD, ""]).unwrap().warnings(), ["file1 holds no object"]);
}

#[test]
fn input_past_a_limit_is_refused() {
    let laughs: String =
        (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9))).collect();
    let chain: String = (1..200).map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1)).collect();
    for (text, expected) in [
        (format!("a0: &a0 ha\n{laughs}"), "limit of 16 MiB"),
        (format!("a0: &a0 ha\n{chain}"), "limit of 128 levels"),
        (format!("a: {}", "[".repeat(100_000)), "limit of 128 levels"),
        (format!("{}x", "- ".repeat(100_000)), "limit of 128 levels"),
        (format!("{}{}", "{\"items\":[".repeat(9), "]}".repeat(9)), "lists nest past the limit"),
        (format!("{{\"a\": \"{}\"}}", "x".repeat(17 << 20)), "limit of 16 MiB"),
        ("a: &a [*a]".to_owned(), "refers to a value that holds it"),
    ] {
        assert!(refusal(&text).contains(expected), "{} lacks {expected}", refusal(&text));
    }
}

#[test]
fn the_same_object_twice_is_settled_whatever_the_order() {
    let copy = |kind: &str, version: &str, mark: &str| {
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a", "resourceVersion": version, "labels": {"mark": mark}}}).to_string()
    };
    let cases = [
        (Kind::Namespace, [("", "same"), ("", "same"), ("", "same")], Some("same")),
        (Kind::Namespace, [("9", "old"), ("10", "new"), ("9", "old")], Some("new")),
        (Kind::Namespace, [("9", "live"), ("", "edited"), ("10", "live")], Some("edited")),
        (Kind::Node, [("9", "live"), ("", "manifest"), ("9", "live")], Some("live")),
        (Kind::Node, [("", "one"), ("", "other"), ("9", "live")], None),
    ];
    for (kind, copies, winner) in cases {
        for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
            let files = order.map(|index| copy(kind.name(), copies[index].0, copies[index].1));
            match read(&files.each_ref().map(String::as_str)) {
                Ok(input) => {
                    assert_eq!(input.cluster.get(kind, "a").as_ref().map(Object::meta).unwrap().label("mark"), winner)
                }
                Err(error) => assert!(winner.is_none() && error.contains("differs from its copy at file"), "{error}"),
            }
        }
    }
}

#[test]
fn mangled_input_is_read_or_refused_with_a_line_and_never_panics() {
    const PIECES: [&str; 24] = [
        "\n",
        "  ",
        "- ",
        ": ",
        "---\n",
        "{",
        "}",
        "[",
        "]",
        ",",
        "\"",
        "'",
        "&a ",
        "*a",
        "<<: ",
        "!!int ",
        "? ",
        "|\n",
        "\u{feff}",
        "é",
        "-1",
        "1e999",
        "99999999999999999999",
        "items:",
    ];
    let pool = "apiVersion: bayplan.dev/v1alpha1\nkind: Pool\nmetadata: &m {name: a}\nspec:\n  limits: {cpu: 9}\n  disruption: {consolidateAfter: 5m}\n";
    let seeds = [
        format!("{POD}---\n{pool}"),
        format!("apiVersion: v1\nitems:\n- {}\nkind: List", POD.replace('\n', "\n  ")),
        format!("{:#}", json!({"kind": "List", "items": [only(POD), only(pool)]})),
        format!("{}\n{}\n", only(POD), only(pool)),
    ];
    let (mut random, mut refused) = (fastrand::Rng::with_seed(8), 0);
    const ROUNDS: usize = 4000;
    for round in 0..ROUNDS {
        let mut bytes = seeds[round % seeds.len()].clone().into_bytes();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=bytes.len());
            let end = (start + random.usize(..8)).min(bytes.len());
            let replacement = match random.u8(..4) {
                0 => Vec::new(),
                1 => vec![random.u8(..)],
                2 => bytes[random.usize(..=start)..start].to_vec(),
                _ => PIECES[random.usize(..PIECES.len())].into(),
            };
            bytes.splice(start..end, replacement);
        }
        if let Err(error) = Input::default().read("f".to_owned(), &mut bytes.as_slice(), false, &mut |_| Ok(false)) {
            let line = error.to_string().split(':').nth(1).and_then(|line| line.parse::<usize>().ok());
            assert!(line.is_some_and(|line| line > 0), "{error} for {:?}", String::from_utf8_lossy(&bytes));
            refused += 1;
        }
    }
    assert!((ROUNDS / 10..ROUNDS * 19 / 20).contains(&refused), "{refused} refusals: the mutations test too little");
}
