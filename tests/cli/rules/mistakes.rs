//! Lists that are wrong, and rules that misbehave.

use super::*;
use crate::guests::frozen;
use crate::support::guests::Guest;

const PLAN: &str = "plan -f catalog.yaml -f web.yaml -o json --rules rules.yaml";

#[test]
fn a_mistake_in_the_list_is_refused_with_its_place() {
    let scratch = Scratch::new();
    scratch
        .write("broken.json", "{\"a\": ")
        .write("huge.json", format!("\"{}\"", "a".repeat(1 << 20)))
        .write("empty.json", "");
    for (rules, words) in [
        ("- {name: a, admit: \"offer.zoen == 'a'\"}", "rules.yaml: the rule a: admit: 1:6: there is no field `zoen`"),
        ("- {name: a, price: offer.price * 2}", "the rule a: price: 1:13: `*` cannot take double and int"),
        ("- name: a\n  admitt: 'true'", "line 2"),
        ("- {admit: 'true'}", "name"),
        ("", "it is empty; write [] for no rules"),
        ("name: a\nadmit: 'true'", "list of rules"),
        ("- {name: 'a b', admit: 'true'}", "rule 1: its name must be"),
        ("- {name: a, admit: 'true'}\n- {name: a, admit: 'true'}", "two rules are named a"),
        ("- {name: a}", "give it a source, or CEL"),
        ("- {name: a, source: a.wasm, admit: 'true'}", "make them two rules"),
        ("- {name: a, source: a.wasm}", "the rule a: cannot read"),
        ("- {name: a, replace: 'true', except: '1'}", "except and enforce need admit"),
        ("- {name: a, admit: 'true', timeZone: Mars/Olympus}", "timeZone: \"Mars/Olympus\" is not one"),
        ("- {name: a, admit: 'true', data: {configMap: m}}", "write its data as"),
        ("- {name: a, admit: 'true', data: {configMap: m, key: k}}", "only `bayplan run` reads a ConfigMap"),
        ("- {name: a, admit: 'true', data: {file: broken.json}}", "cannot read its data in broken.json"),
        ("- {name: a, admit: 'true', data: {file: huge.json}}", "larger than 1 MiB"),
        ("- {name: a, admit: 'true', data: {file: empty.json}}", "it is empty"),
    ] {
        scratch.write("rules.yaml", rules).run(PLAN).fails(2, words);
    }
}

#[test]
fn an_empty_list_changes_nothing() {
    assert_eq!(Scratch::new().write("rules.yaml", "[]").run(PLAN).json()["hourlyCost"], 0.1);
}

#[test]
fn a_rule_that_loops_traps_or_lies_fails_the_pass_by_name() {
    let scratch = Scratch::new();
    scratch.write("rules.yaml", "- {name: fine, admit: 'true'}\n- {name: bad, source: bad.wasm}");
    let plan = |rule: Guest| scratch.write("bad.wasm", rule.bytes()).run(&format!("{PLAN} --policy-timeout 5s"));
    assert_eq!(plan(Guest::rule("", 0)).json()["hourlyCost"], 0.1);
    for (deed, words) in [
        ("(loop (br 0))", "the rule bad's `judge` timed out"),
        ("(unreachable)", "the rule bad's `judge` trapped"),
        ("(drop (memory.grow (i32.const 60000)))", "the rule bad's `judge` went over the memory limit"),
        ("(call $answer (i32.const 20) (i32.const 99) (f64.const 1))", "it names offer 99, and was asked about 2"),
        ("(call $answer (i32.const 20) (i32.const 0) (f64.const nan))", "it gives NaN as a price"),
        ("(call $answer (i32.const 20) (i32.const 0) (f64.const -1))", "it gives -1e0 as a price"),
        ("(call $answer (i32.const 44) (i32.const 0) (f64.const 0))", "it names node 0, and was asked about 0"),
    ] {
        plan(Guest::rule(deed, 0)).fails(3, words);
    }
    plan(frozen::guest()).fails(3, "the rule bad has the wrong interface: it does not export bayplan:rule/hooks");
}

#[test]
fn a_policy_whose_planner_would_ignore_the_rules_is_refused_with_them_and_called_old() {
    let scratch = Scratch::new();
    scratch.write("rules.yaml", "- {name: a, admit: 'false'}").write("old.wasm", frozen::guest().bytes());
    scratch.run(&format!("{PLAN} --policy old.wasm")).fails(3, "its planner cannot apply rules");
    assert_says(
        &scratch.run("policy inspect old.wasm").succeeds(),
        "Warning       its planner is older than this host's",
    );
    assert_eq!(scratch.run("policy inspect builtin -o json").json()["warning"], Value::Null);
}

#[test]
fn a_whole_policy_of_today_takes_rules_beside_its_own_hooks() {
    let whole = crate::support::in_checkout("target/components/spot-first.wasm");
    let scratch = scratch(&[deployment("db", 1, 1, json!({"critical": "true"}))]);
    scratch.write("rules.yaml", "- {name: large, admit: offer.cpu > 2}");
    let planned =
        Ran::from(scratch.command("plan -f objects.json -o json --rules rules.yaml --policy").arg(whole)).json();
    assert_eq!([&planned["launches"][0]["instanceType"], &planned["launches"][0]["capacityType"]], ["c8", "on-demand"]);
}
