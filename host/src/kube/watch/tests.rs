use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use bayplan_objects::Kind;
use http::Response;
use kube::Client;
use serde_json::{Value, json};

use super::*;

fn answer(code: u16, body: impl Into<Body>) -> Response<Body> {
    Response::builder().status(code).body(body.into()).unwrap()
}

fn status(code: u16) -> Value {
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code})
}

fn refusal(code: u16) -> Response<Body> {
    answer(code, status(code).to_string())
}

fn node(name: &str) -> Value {
    json!({"metadata": {"name": name, "resourceVersion": "1"}})
}

fn page(items: &[Value], next: &str) -> Response<Body> {
    answer(200, json!({"metadata": {"resourceVersion": "1", "continue": next}, "items": items}).to_string())
}

fn list(name: &str) -> Response<Body> {
    page(&[node(name)], "")
}

/// A watch that sends these events, and ends after `lasts`.
fn watch(events: &[(&str, Value)], lasts: Duration) -> Response<Body> {
    let lines: String =
        events.iter().map(|(kind, object)| format!("{{\"type\":\"{kind}\",\"object\":{object}}}\n")).collect();
    let end = stream::once(async move { sleep(lasts).await }).map(|()| String::new());
    answer(200, Body::from_stream(stream::iter([lines]).chain(end).map(Ok::<_, Infallible>)))
}

const FOR_EVER: Duration = Duration::from_secs(86_400);

/// The first `count` changes, from a stand-in API server that gives these answers in turn and then none.
async fn seen(answers: Vec<Response<Body>>, count: usize) -> Vec<String> {
    let answers = Arc::new(Mutex::new(VecDeque::from(answers)));
    let server = tower::service_fn(move |_| {
        let next = answers.lock().unwrap().pop_front();
        async move {
            let Some(answer) = next else { return std::future::pending().await };
            Ok::<_, Infallible>(answer)
        }
    });
    let changes = changes(Collection::of_kind(Client::new(server, "default"), Kind::Node), &[404]);
    let words = changes.take(count).map(|change| match change {
        Change::Applied(object) => format!("+{}", object.key()),
        Change::Deleted(object) => format!("-{}", object.key()),
        Change::Listed(keys) => format!("listed {}", keys.len()),
        Change::Absent => "absent".to_owned(),
        Change::Lost(_) => "lost".to_owned(),
    });
    tokio::time::timeout(Duration::from_secs(180), words.collect()).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn after_429_and_410_the_copy_is_stale_until_it_is_listed_again() {
    let expired = watch(&[("ERROR", status(410))], FOR_EVER);
    let answers = vec![refusal(429), list("a"), expired, list("b"), refusal(429), list("c")];
    let expected = ["lost", "+a", "listed 1", "lost", "+b", "listed 1", "lost", "+c", "listed 1"];
    assert_eq!(seen(answers, 9).await, expected);
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_the_server_ends_in_time_is_resumed() {
    let first = watch(&[("ADDED", node("b"))], Duration::from_secs(60));
    let answers = vec![list("a"), first, watch(&[("DELETED", node("a"))], FOR_EVER)];
    assert_eq!(seen(answers, 4).await, ["+a", "listed 1", "+b", "-a"]);
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_goes_silent_or_ends_at_once_is_lost() {
    for lasts in [FOR_EVER, Duration::ZERO] {
        let answers = vec![list("a"), watch(&[], lasts), list("b")];
        assert_eq!(seen(answers, 5).await, ["+a", "listed 1", "lost", "+b", "listed 1"], "{lasts:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_or_a_watch_that_is_not_answered_is_lost() {
    assert_eq!(seen(vec![], 1).await, ["lost"]);
    assert_eq!(seen(vec![list("a")], 3).await, ["+a", "listed 1", "lost"]);
}

#[tokio::test(start_paused = true)]
async fn a_malformed_object_hides_no_other() {
    let bad = json!({"metadata": {"name": "bad", "resourceVersion": "1", "labels": 7}, "spec": []});
    let events = watch(&[("MODIFIED", bad.clone()), ("ADDED", node("c"))], FOR_EVER);
    let answers = vec![page(&[bad, node("a")], "more"), list("b"), events];
    assert_eq!(seen(answers, 6).await, ["+bad", "+a", "+b", "listed 3", "+bad", "+c"]);
}

#[tokio::test(start_paused = true)]
async fn an_absent_kind_is_polled_and_one_that_was_served_is_asked_for_twice() {
    let [absent, installed, denied_once, denied_twice] = [
        vec![refusal(404), refusal(404)],
        vec![list("a"), refusal(500)],
        vec![refusal(404), list("b"), refusal(500)],
        vec![refusal(404), refusal(404)],
    ];
    let answers = [absent, installed, denied_once, denied_twice].into_iter().flatten().collect();
    assert_eq!(seen(answers, 8).await, ["absent", "+a", "listed 1", "lost", "+b", "listed 1", "lost", "absent"]);
}
