//! `bayplan::sandbox` as an embedder uses it.

use std::fs;
use std::time::Duration;

use bayplan::contract::*;
use bayplan::sandbox::{Error, Interface, Limits, Policy, Sandbox};

use super::frozen;
use crate::support::guests::{Guest, text};

fn sandbox(change: impl FnOnce(&mut Limits)) -> Sandbox {
    let mut limits = Limits::default();
    change(&mut limits);
    Sandbox::new(limits).unwrap()
}

fn context() -> Context {
    Context { settings: "{}".into(), ..Context::default() }
}

fn plan(policy: &Policy) -> Result<Decisions, Error> {
    policy.plan(&context(), &Snapshot::default())
}

#[test]
fn every_part_of_an_answer_arrives_intact() {
    let choice = |name: &str| Choice { instance_type: name.into(), zone: "a".into(), capacity_type: "spot".into() };
    let pairs = vec![("clé".to_owned(), "値".to_owned())];
    let launch = Launch {
        pool: "main".into(),
        choice: choice("c2"),
        alternatives: vec![choice("c4"), choice("c8")],
        labels: pairs.clone(),
        pods: vec![1, u32::MAX],
        reason: "cheap".into(),
    };
    let decisions = Decisions {
        moves: vec![Move {
            launches: vec![launch],
            placements: vec![Placement { node: "one".into(), pods: vec![2] }],
            removals: vec![Removal { node: "two".into(), cause: "Empty".into(), reason: "idle".into() }],
            slice: Some("train".into()),
            extensions: pairs.clone(),
        }],
        unplaced: vec![PodNote { pods: vec![3], reason: "large".into() }],
        ignored: vec![PodNote { pods: vec![4], reason: "low".into() }],
        pod_explanations: vec![(5, vec!["because".into()])],
        node_explanations: vec![("one".into(), vec!["stays".into()])],
        wake_at: Some(i64::MIN + 1),
        extensions: pairs,
    };
    let policy = sandbox(|_| ()).load(Guest::deciding(&decisions).bytes()).unwrap();
    assert_eq!(plan(&policy).unwrap(), decisions);
}

#[test]
fn the_builtin_policy_answers_for_the_interfaces_that_a_policy_lacks() {
    let guest = Guest::from_fields("sets_aside", &[]);
    let policy = sandbox(|_| ()).load(guest.bytes()).unwrap();
    assert_eq!((policy.interfaces(), policy.digest()), (vec![Interface::Predicates], guest.digest().as_str()));
    assert_eq!(policy.classify(&context(), &[PodState::default()]).unwrap()[0].set_aside.as_deref(), Some("is frozen"));
    assert_eq!(policy.judge(&context(), &[Exposure::default()]).unwrap(), [Verdict::Forever]);
}

#[test]
fn a_call_that_times_out_spoils_neither_its_neighbours_nor_the_next() {
    let sandbox = sandbox(|limits| limits.timeout = Duration::from_secs(2));
    let (looping, sound) = (sandbox.load(Guest::looping().bytes()).unwrap(), sandbox.builtin().unwrap());
    std::thread::scope(|scope| {
        let stuck = scope.spawn(|| plan(&looping));
        while !stuck.is_finished() {
            sound.describe().unwrap();
            std::thread::sleep(Duration::from_millis(50));
        }
        assert_eq!(stuck.join().unwrap(), Err(Error::Timeout { call: "plan", limit: Duration::from_secs(2) }));
    });
    looping.classify(&context(), &[]).unwrap();
}

#[test]
fn each_call_starts_afresh() {
    // Each call takes 2 of the 3 MiB, so a second in the same instance would fail.
    let guest = Guest::from_fields("grows_memory", &[("{pages}", "32")]);
    let policy = sandbox(|limits| limits.memory_bytes = 3 << 20).load(guest.bytes()).unwrap();
    assert_eq!([plan(&policy), plan(&policy)], [Ok(Decisions::default()), Ok(Decisions::default())]);
}

/// The frozen guest, which has 4 MiB in three instances, with `count` more that each hold `fields`.
fn with_more_instances(count: usize, fields: &str) -> Guest {
    let more = format!("(core module $More {fields}) {}", "(core instance (instantiate $More))".repeat(count));
    Guest::from_text(&text("frozen_v1.wat").replace("(core module $Heap", &format!("{more} (core module $Heap")))
}

#[test]
fn the_memory_limit_covers_all_memories_together() {
    let sandbox = sandbox(|limits| limits.memory_bytes = 8 << 20);
    sandbox.load(with_more_instances(4, "(memory 16)").bytes()).unwrap();
    let error = sandbox.load(with_more_instances(5, "(memory 16)").bytes()).unwrap_err();
    assert_eq!(error, Error::Memory { call: "start", limit: 8 << 20 });
}

#[test]
fn a_loop_at_start_fails_the_load() {
    let guest = with_more_instances(1, "(func $spin (loop (br 0))) (start $spin)");
    let error = sandbox(|limits| limits.timeout = Duration::from_millis(100)).load(guest.bytes()).unwrap_err();
    assert!(matches!(error, Error::Timeout { call: "start", .. }), "{error}");
}

#[test]
fn instances_are_capped() {
    let sandbox = sandbox(|limits| limits.instances = 10);
    sandbox.load(with_more_instances(5, "").bytes()).unwrap();
    assert_eq!(sandbox.load(with_more_instances(10, "").bytes()).unwrap_err(), Error::Instances { limit: 10 });
}

#[test]
fn wasi_is_empty_timeless_and_repeatable_from_a_blocking_task_too() {
    let policy = sandbox(|_| ()).load(Guest::from_fields("uses_wasi", &[]).bytes()).unwrap();
    let outside = plan(&policy).unwrap();
    assert!(outside.wake_at.is_some_and(|random| random != 0));
    for mut builder in [tokio::runtime::Builder::new_current_thread(), tokio::runtime::Builder::new_multi_thread()] {
        let (runtime, policy) = (builder.enable_all().build().unwrap(), policy.clone());
        let inside = runtime.block_on(async { tokio::task::spawn_blocking(move || plan(&policy)).await });
        assert_eq!(inside.unwrap().unwrap(), outside);
    }
}

#[test]
fn compiled_code_is_cached_and_a_damaged_or_missing_cache_does_no_harm() {
    let (folder, guest) = (tempfile::tempdir().unwrap(), frozen::guest());
    let name = |cache| {
        let sandbox = Sandbox::with_cache(Limits::default(), Some(cache)).unwrap();
        sandbox.load(guest.bytes()).unwrap().describe().unwrap().name
    };
    assert_eq!(name(folder.path().into()), "frozen");
    let entries = walkdir::WalkDir::new(folder.path()).into_iter().filter_map(Result::ok);
    let is_code = |entry: &walkdir::DirEntry| entry.metadata().is_ok_and(|file| file.is_file() && file.len() > 1000);
    let code: Vec<_> = entries.filter(is_code).map(walkdir::DirEntry::into_path).collect();
    assert_eq!(code.len(), 1);

    fs::write(&code[0], "damaged").unwrap();
    assert_eq!(name(folder.path().into()), "frozen");
    assert_eq!(name(code[0].join("under-a-file")), "frozen");
}

#[test]
fn a_component_cut_short_anywhere_is_an_error_and_never_a_panic() {
    let sandbox = Sandbox::with_cache(Limits::default(), None).unwrap();
    for guest in [frozen::guest(), Guest::core_module("loops", &[], WIT_VERSION)] {
        for length in (0..12).chain((12..guest.bytes().len() / 2).step_by(397)) {
            assert!(sandbox.load(&guest.bytes()[..length]).is_err(), "{length} bytes");
        }
    }
}
