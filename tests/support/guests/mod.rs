//! Tiny policies, most of them broken, assembled from the text in `tests/cli/guests`.
//!
//! Most export only the planner, so the built-in policy answers their other calls.
#![allow(dead_code, reason = "each test binary uses some of them")]

mod layout;

use std::fs;
use std::path::{Path, PathBuf};

use bayplan::contract::{Choice, Decisions, Launch, Move, WIT_VERSION};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

use super::in_checkout;

/// The bytes of a policy.
#[derive(Clone)]
pub(crate) struct Guest(Vec<u8>);

impl Guest {
    /// The default policy.
    pub(crate) fn builtin() -> Self {
        Self(fs::read(in_checkout("host/assets/default.wasm")).unwrap())
    }

    /// Its plan never returns.
    pub(crate) fn looping() -> Self {
        Self::from_fields("loops", &[])
    }

    /// Its plan panics with "the budget is negative".
    pub(crate) fn trapping() -> Self {
        Self::trapping_from(0)
    }

    /// Decides nothing until the snapshot has `pods` pods, and then panics. So it passes a trial, and fails later.
    pub(crate) fn trapping_from(pods: u32) -> Self {
        Self::from_fields("panics", &[("{pods}", &pods.to_string())])
    }

    /// Its plan asks for 4 GiB, and touches none of it.
    pub(crate) fn greedy() -> Self {
        Self::from_fields("grows_memory", &[("{pages}", "65536")])
    }

    /// Its plan is a gibibyte long.
    pub(crate) fn huge_result() -> Self {
        Self::from_fields("huge_result", &[("{mebibytes}", "1024")])
    }

    pub(crate) fn not_wasm() -> Self {
        Self(b"#!/bin/sh\necho this is no policy\n".to_vec())
    }

    /// A component that exports nothing of the contract.
    pub(crate) fn wrong_interface() -> Self {
        Self::from_text(&text("wrong_interface.wat"))
    }

    /// Always answers with `decisions`.
    pub(crate) fn deciding(decisions: &Decisions) -> Self {
        Self::answering(Ok(decisions))
    }

    /// Its plan returns an error.
    pub(crate) fn failing(message: &str) -> Self {
        Self::answering(Err(message))
    }

    /// Asks for `count` on-demand nodes, each in a move of its own, the Nth for the pod with id N.
    pub(crate) fn buying(count: u32, pool: &str, instance_type: &str, zone: &str) -> Self {
        let choice =
            Choice { instance_type: instance_type.into(), zone: zone.into(), capacity_type: "on-demand".into() };
        let launch = |pod| Launch { pool: pool.into(), choice: choice.clone(), pods: vec![pod], ..Launch::default() };
        let moves = (0..count).map(|pod| Move { launches: vec![launch(pod)], ..Move::default() }).collect();
        Self::deciding(&Decisions { moves, ..Decisions::default() })
    }

    /// A rule that runs the instructions of `deed` once the cluster has `nodes` nodes of ours.
    pub(crate) fn rule(deed: &str, nodes: u32) -> Self {
        let fields = text("rule.wat").replace("{deed}", deed).replace("{nodes}", &nodes.to_string());
        let mut module = Self::from_text(&format!("(module {fields}\n{})", text("allocator.wat")));
        let mut resolve = Resolve::default();
        let (package, _) = resolve.push_path(in_checkout("wit/rule")).unwrap();
        let world = resolve.select_world(&[package], None).unwrap();
        wit_component::embed_component_metadata(&mut module.0, &resolve, world, StringEncoding::UTF8).unwrap();
        module.into_component()
    }

    /// A whole component or module in the text format.
    pub(crate) fn from_text(text: &str) -> Self {
        Self(wat::parse_str(text).unwrap())
    }

    /// A component of the module fields in `NAME.wat`, with each of `values` put in its place.
    pub(crate) fn from_fields(name: &str, values: &[(&str, &str)]) -> Self {
        Self::core_module(name, values, WIT_VERSION).into_component()
    }

    /// As [`Self::from_fields`], but as plain `cargo build` leaves it, and for any version of the contract.
    pub(crate) fn core_module(name: &str, values: &[(&str, &str)], version: &str) -> Self {
        let versioned = |text: &str| text.replace("@1.0.0", &format!("@{version}"));
        let fill = |text: String, (key, value): &(&str, &str)| text.replace(key, value);
        let fields = values.iter().fold(text(&format!("{name}.wat")), fill);
        let log = r#"(import "bayplan:policy/log@1.0.0" "log" (func $log (param i32 i32 i32)))"#;
        let mut module = Self::from_text(&versioned(&format!("(module {log}\n{fields}\n{})", text("allocator.wat"))));

        let contract = ["wit/types.wit", "wit/policy.wit"].map(|path| fs::read_to_string(in_checkout(path)).unwrap());
        let items = contract.iter().flat_map(|file| file.lines()).filter(|line| !line.starts_with("package "));
        let contract = format!("package bayplan:policy@{version};\n{}", items.collect::<Vec<_>>().join("\n"));
        let interface = if fields.contains("#classify") { "predicates" } else { "planner" };
        let world = format!(
            "package test:guest; world guest {{ include test:guests/wasi; \
             import bayplan:policy/log@{version}; export bayplan:policy/{interface}@{version}; }}"
        );
        let mut resolve = Resolve::default();
        resolve.push_str("contract.wit", &contract).unwrap();
        resolve.push_str("wasi.wit", &text("wasi.wit")).unwrap();
        let package = resolve.push_str("guest.wit", &world).unwrap();
        let world = resolve.select_world(&[package], None).unwrap();
        wit_component::embed_component_metadata(&mut module.0, &resolve, world, StringEncoding::UTF8).unwrap();
        module
    }

    pub(crate) fn into_component(self) -> Self {
        Self(ComponentEncoder::default().validate(true).module(&self.0).unwrap().encode().unwrap())
    }

    /// The same behaviour under another digest: `note` goes in a custom section.
    pub(crate) fn noted(mut self, note: &str) -> Self {
        let size = note.len() + 1;
        let padded_leb128 = (0..5).map(|group| (size >> (7 * group)) as u8 & 0x7f | if group < 4 { 0x80 } else { 0 });
        self.0.extend([0].into_iter().chain(padded_leb128).chain([0]).chain(note.bytes()));
        self
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn digest(&self) -> String {
        bayplan::sandbox::digest(&self.0)
    }

    /// Puts it in `folder` in one step, so that a watcher never sees half of it.
    pub(crate) fn write(&self, folder: impl AsRef<Path>, name: &str) -> PathBuf {
        let (partial, path) = (folder.as_ref().join(".partial"), folder.as_ref().join(name));
        fs::write(&partial, &self.0).unwrap();
        fs::rename(partial, &path).unwrap();
        path
    }

    fn answering(answer: Result<&Decisions, &str>) -> Self {
        let bytes = layout::answer(answer);
        assert!(bytes.len() <= 1 << 17, "the answer must fit the guest's two pages");
        let escaped: String = bytes.iter().map(|byte| format!("\\{byte:02x}")).collect();
        Self::from_fields("answers", &[("{answer}", &escaped)])
    }
}

pub(crate) fn text(name: &str) -> String {
    fs::read_to_string(in_checkout("tests/cli/guests").join(name)).unwrap()
}
