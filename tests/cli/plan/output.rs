//! The four formats.

use super::*;

fn three_pods() -> [Value; 2] {
    [instance_type("c2", 2, Some(0.1)), deployment("web", 3, "1")]
}

#[test]
fn the_table_sums_up_by_type() {
    let expected = "\
Launch 2 nodes for 3 pods.

  TYPE  POOL     NODES  PODS   HOURLY  MONTHLY  CPU            MEMORY
  c2    default      2     3  $0.2000     $146  ██████░░  75%  ░░░░░░░░   0%

Prices: as the input gives them. A month is 730 hours.
";
    assert_eq!(plan_objects(&three_pods(), &[]).stdout, expected);
}

#[test]
fn the_table_stays_short_for_thousands_of_nodes_and_many_reasons() {
    let mut objects = Vec::new();
    for size in 1..=30 {
        objects.push(instance_type(&format!("c{size}"), size, Some(f64::from(size * size))));
        objects.push(deployment(&format!("fits{size}"), 100, &size.to_string()));
        objects.push(pod(&format!("big{size}"), &(size + 100).to_string()));
    }
    let table = plan_objects(&objects, &[]).stdout;
    assert!(table.starts_with("Launch 3,000 nodes for 3,000 pods; 30 pods cannot be placed."), "{table}");
    assert!(table.lines().count() < 40, "{table}");
}

#[test]
fn json_always_has_its_keys_and_yaml_says_the_same() {
    let json = plan_objects(&three_pods(), &["-o", "json"]).json();
    for key in ["placements", "unplaced", "ignored", "removals", "warnings"] {
        assert_eq!(json[key], json!([]), "{key}");
    }
    assert_eq!(json["hourlyCost"], 0.2);
    assert_eq!(json["fleet"]["planned"], json!({"nodes": 2, "hourlyCost": 0.2, "estimated": 0, "unpriced": 0}));
    assert_eq!(serde_saphyr::from_str::<Value>(&plan_objects(&three_pods(), &["-o", "yaml"]).stdout).unwrap(), json);
}

#[test]
fn an_unknown_price_is_never_shown_as_zero() {
    let objects = [instance_type("c2", 2, None), pod("web", "1")];
    let table = plan_objects(&objects, &[]).stdout;
    assert!(table.contains("unpriced") && !table.contains("$0"), "{table}");
    assert_eq!(plan_objects(&objects, &["-o", "json"]).json()["launches"][0]["price"], Value::Null);
}

#[test]
fn colour_needs_a_terminal_or_an_order_and_no_color_wins() {
    let is_coloured = |variables: &[&str]| {
        let mut command = command(&["-f", "-"]);
        run(command.envs(variables.iter().map(|name| (name, "1"))), &json_lines(&three_pods())).stdout.contains('\x1b')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn names_from_the_input_stay_text() {
    const NAME: &str = "\"><img src=x onerror=alert(1)>\x1b]0;title\x07\u{202e}";
    let objects = [instance_type(NAME, 2, Some(0.1)), pod(NAME, "1"), pod(&format!("{NAME}2"), "9")];
    let refusal = run(&mut command(&["-f", "-"]), &json!({"apiVersion": "v1", "kind": NAME}).to_string()).stderr;
    assert!(refusal.contains("onerror") && !refusal.contains(['\x1b', '\x07', '\u{202e}']), "{refusal}");
    for format in ["table", "html"] {
        let Run { stdout, stderr, .. } =
            run(command(&["-f", "-", "-o", format]).env("CLICOLOR_FORCE", "1"), &json_lines(&objects));
        assert!(stdout.contains("onerror") && stderr.contains("onerror"), "{stdout}{stderr}");
        for raw in ["\x1b]", "\x07", "\u{202e}"] {
            assert!(!stdout.contains(raw) && !stderr.contains(raw), "{format} holds {raw:?}");
        }
        assert!(format != "html" || !stdout.contains("<img"));
    }
}

#[test]
fn the_page_draws_each_node_and_fetches_nothing() {
    let mut objects = three_pods().to_vec();
    objects.push(pod("big", "64"));
    let page = plan_objects(&objects, &["-o", "html"]).stdout;
    assert_eq!(page.matches("<article").count(), 2);
    // Three of the four CPUs are requested.
    for expected in ["<th>shop</th>", "<td>$110</td>", "<th>Not requested</th>", "<dt>shop/big</dt>"] {
        assert!(page.contains(expected), "no {expected} in {page}");
    }
    assert!(["<script", "src=", "href=", "url(", "@import"].iter().all(|outside| !page.contains(outside)));
}

#[test]
fn a_closed_pipe_is_quiet() {
    let shop = |format| command(&["-f", "examples/shop.yaml", "-o", format]);
    let other = |args: &[&str]| {
        let mut command = bayplan();
        command.args(args);
        command
    };
    let others =
        [other(&["completions", "bash"]), other(&["crds"]), other(&["catalog", "list"]), other(&["policy", "inspect"])];
    for mut command in [shop("table"), shop("json")].into_iter().chain(others) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command.stdout(writer).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() && stderr.lines().all(|line| line.starts_with("note:")),
            "{command:?}: {stderr}"
        );
    }
}
