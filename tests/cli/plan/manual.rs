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
    let reference = page("commands");
    let section =
        |title: &str| reference.split("\n## ").find_map(|section| section.strip_prefix(&format!("{title}\n")));
    let shared = flags(section("Shared flags").unwrap());
    for (command, help) in leaf_commands(&[]) {
        let documented =
            flags(section(&format!("bayplan {command}")).unwrap_or_else(|| panic!("{command} is missing")));
        let mut real = flags(help.split("\nExample").next().unwrap());
        real.retain(|flag| *flag != "--help" && (!shared.contains(flag) || documented.contains(flag)));
        assert_eq!(documented, real, "docs/commands.md and `bayplan {command} --help` differ");
    }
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
