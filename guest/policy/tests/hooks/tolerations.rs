use bayplan_policy::contract::{Context, Exposure, Taint, TaintEdit, Toleration, Verdict};
use bayplan_policy::testing::NOW;
use bayplan_policy::{DefaultPolicy, native};

use crate::{context, taint};

fn evicting(key: &str, age: i64) -> Taint {
    taint(key, "NoExecute", Some(age))
}

fn toleration(key: &str, seconds: Option<i64>) -> Toleration {
    Toleration { key: key.into(), operator: "Exists".into(), seconds, ..Toleration::default() }
}

fn judge(taints: &[Taint], tolerations: &[Toleration]) -> Verdict {
    let exposure = Exposure { taints: taints.to_vec(), tolerations: tolerations.to_vec() };
    native::judge::<DefaultPolicy>(&context("{}"), &[exposure]).unwrap().remove(0)
}

fn in_seconds(seconds: i64) -> Verdict {
    Verdict::Until(NOW + seconds * 1000)
}

fn edit(current: &[Taint], add: &[Taint], remove: &[Taint]) -> Vec<Taint> {
    let edit = TaintEdit { current: current.to_vec(), add: add.to_vec(), remove: remove.to_vec() };
    native::edit_taints::<DefaultPolicy>(&context("{}"), &[edit]).unwrap().remove(0)
}

#[test]
fn only_no_execute_taints_evict() {
    assert_eq!(judge(&[], &[]), Verdict::Forever);
    assert_eq!(judge(&[taint("a", "NoSchedule", None), taint("b", "PreferNoSchedule", None)], &[]), Verdict::Forever);
    assert_eq!(judge(&[evicting("a", 0)], &[]), Verdict::EvictNow);
}

#[test]
fn one_untolerated_taint_evicts_at_once() {
    assert_eq!(judge(&[evicting("a", 0)], &[toleration("a", None)]), Verdict::Forever);
    assert_eq!(judge(&[evicting("a", 0), evicting("b", 0)], &[toleration("a", None)]), Verdict::EvictNow);
    let other_value = Toleration { operator: "Equal".into(), value: "x".into(), ..toleration("a", None) };
    let other_effect = Toleration { effect: "NoSchedule".into(), ..toleration("a", None) };
    assert_eq!(judge(&[evicting("a", 0)], &[other_value, other_effect]), Verdict::EvictNow);
}

#[test]
fn the_earliest_deadline_stands() {
    let tolerations = [toleration("a", Some(300)), toleration("b", Some(100))];
    assert_eq!(judge(&[evicting("a", 250), evicting("b", 0)], &tolerations), in_seconds(50));
}

#[test]
fn a_taint_without_a_time_counts_from_now() {
    assert_eq!(judge(&[taint("a", "NoExecute", None)], &[toleration("a", Some(60))]), in_seconds(60));
}

#[test]
fn a_deadline_that_has_just_passed_never_reads_as_forever() {
    let exposure = [Exposure { taints: vec![evicting("a", 60)], tolerations: vec![toleration("a", Some(60))] }];
    let at = |now| native::judge::<DefaultPolicy>(&Context { now, ..context("{}") }, &exposure).unwrap().remove(0);
    assert_eq!([at(NOW - 1), at(NOW), at(NOW + 1)], [Verdict::Until(NOW), Verdict::EvictNow, Verdict::EvictNow]);
}

#[test]
fn a_wildcard_does_not_shorten_a_taint_that_has_its_own_toleration() {
    let tolerations = [toleration("a", Some(600)), toleration("", Some(60))];
    assert_eq!(judge(&[evicting("a", 100), evicting("b", 0)], &tolerations), in_seconds(60));
}

#[test]
fn the_first_toleration_that_covers_a_taint_is_the_one_used() {
    let (short, endless) = (toleration("a", Some(60)), toleration("", None));
    assert_eq!(judge(&[evicting("a", 0)], &[short.clone(), endless.clone()]), in_seconds(60));
    assert_eq!(judge(&[evicting("a", 0)], &[endless, short]), Verdict::Forever);
}

#[test]
fn extreme_seconds_saturate() {
    assert_eq!(judge(&[evicting("a", 0)], &[toleration("a", Some(i64::MAX))]), Verdict::Until(i64::MAX));
    assert_eq!(judge(&[evicting("a", 0)], &[toleration("a", Some(i64::MIN))]), Verdict::EvictNow);
    assert_eq!(judge(&[evicting("a", -5)], &[toleration("a", Some(0))]), Verdict::EvictNow);
}

#[test]
fn duplicate_removals_remove_once_and_spare_other_effects() {
    let (gone, stays) = (evicting("a", 9), taint("a", "NoSchedule", None));
    assert_eq!(edit(&[gone.clone(), stays.clone()], &[], &[gone.clone(), gone.clone(), gone]), [stays]);
}

#[test]
fn duplicate_additions_add_once_and_get_the_time() {
    let new = taint("a", "NoExecute", None);
    assert_eq!(edit(&[], &[new.clone(), new], &[]), [evicting("a", 0)]);
    assert_eq!(edit(&[evicting("a", 9), evicting("a", 5)], &[], &[]), [evicting("a", 9)]);
}

#[test]
fn a_taint_in_both_lists_ends_up_present_and_stays_so() {
    let both = [taint("a", "NoExecute", None)];
    assert_eq!(edit(&[], &both, &both), [evicting("a", 0)]);
    assert_eq!(edit(&[evicting("a", 9)], &both, &both), [evicting("a", 9)]);
}

#[test]
fn a_new_value_replaces_the_old_and_keeps_the_time() {
    let valued = |age| Taint { value: "new".into(), ..evicting("a", age) };
    assert_eq!(edit(&[evicting("a", 9)], &[valued(0)], &[]), [valued(9)]);
}

#[test]
fn default_tolerations_are_added_only_where_they_are_lacking() {
    let default = |name: &str, seconds| Toleration {
        effect: "NoExecute".into(),
        ..toleration(&format!("cluster.karmada.io/{name}"), Some(seconds))
    };
    let given = [vec![], vec![default("not-ready", 5)], vec![toleration("", None)]];
    let context = context(r#"{"tolerations": {"unreachableSeconds": 60}}"#);
    let added = native::add_defaults::<DefaultPolicy>(&context, "cluster.karmada.io", &given).unwrap();
    assert_eq!(added[0], [default("not-ready", 300), default("unreachable", 60)]);
    assert_eq!(added[1], [default("not-ready", 5), default("unreachable", 60)]);
    assert_eq!(added[2], given[2]);
    assert_eq!(native::add_defaults::<DefaultPolicy>(&context, "cluster.karmada.io", &added).unwrap(), added);
}
