//! The docs against the binary.

use std::collections::BTreeSet;
use std::fs;

use super::*;

fn page(name: &str) -> String {
    fs::read_to_string(in_checkout(&format!("docs/{name}.md"))).unwrap()
}

fn flags(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    words.filter(|word| word.strip_prefix("--").is_some_and(|name| name.starts_with(char::is_alphabetic))).collect()
}

/// Each command that has no subcommands, with its help.
fn leaf_commands(path: &[&str]) -> Vec<(String, String)> {
    let help = run(bayplan().args(path).arg("-h"), "").stdout;
    let Some((_, listing)) = help.split_once("\nCommands:\n") else { return vec![(path.join(" "), help)] };
    let lines = listing.lines().take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let names = lines.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    names.flat_map(|name| leaf_commands(&[path, &[name]].concat())).collect()
}

#[test]
fn the_reference_has_every_command_and_exactly_its_flags() {
    let (reference, commands) = (page("commands"), leaf_commands(&[]));
    let mut known = BTreeSet::from(["--version"]);
    for (command, help) in &commands {
        assert!(reference.contains(&format!("bayplan {command}")), "docs/commands.md lacks `bayplan {command}`");
        known.extend(flags(help.split("\nExamples:").next().unwrap()));
    }
    let documented = flags(&reference);
    let differences: Vec<_> = known.symmetric_difference(&documented).collect();
    assert!(differences.is_empty(), "in only one of --help and docs/commands.md: {differences:?}");
}

#[test]
fn the_dump_command_in_the_docs_is_the_one_that_plan_prints() {
    let stderr = plan_objects(&[json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}})], &[]).stderr;
    let printed: Vec<_> = stderr.lines().filter_map(|line| line.strip_prefix("  ")).collect();
    assert!(printed.len() > 2 && page("plan").contains(&printed.join("\n")), "{stderr}");
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(run(bayplan().args(["completions", shell]), "").stdout.contains("spot-discount"), "{shell}");
    }
}
