//! The decisions of a pass, as they are gathered.

use std::collections::BTreeMap;

use bayplan_contract::{Decisions, Move, PodNote, Snapshot, Timestamp};

pub(super) struct Outcome {
    now: Timestamp,
    pub(super) moves: Vec<Move>,
    unplaced: BTreeMap<String, Vec<u32>>,
    ignored: BTreeMap<String, Vec<u32>>,
    /// The nodes that were asked about, with what has been said of them.
    nodes: BTreeMap<String, Vec<String>>,
    /// By node: the cause for which it should go, and why it stays.
    overdue: BTreeMap<String, (&'static str, String)>,
    wake_at: Option<Timestamp>,
}

impl Outcome {
    pub(super) fn new(snapshot: &Snapshot, now: Timestamp) -> Self {
        let nodes = snapshot.explain_nodes.iter().map(|name| (name.clone(), Vec::new())).collect();
        Self {
            now,
            moves: Vec::new(),
            unplaced: BTreeMap::new(),
            ignored: BTreeMap::new(),
            nodes,
            overdue: BTreeMap::new(),
            wake_at: None,
        }
    }

    /// Reports pods as unplaced.
    pub(super) fn leave(&mut self, pods: &[u32], reason: &str) {
        note(&mut self.unplaced, pods, reason);
    }

    /// Reports pods as ones that are not meant to get a node now.
    pub(super) fn ignore(&mut self, pods: &[u32], reason: &str) {
        note(&mut self.ignored, pods, reason);
    }

    /// The reason that a pod was left or ignored for.
    pub(super) fn reason_for(&self, pod: u32) -> Option<&str> {
        self.unplaced
            .iter()
            .chain(&self.ignored)
            .find(|(_, pods)| pods.contains(&pod))
            .map(|(reason, _)| reason.as_str())
    }

    /// Whether `time` has come. If not, the host is asked to call again when it has.
    pub(super) fn has_come(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.wake_at = Some(self.wake_at.map_or(time, |earlier| earlier.min(time)));
        }
        time <= self.now
    }

    pub(super) fn is_asked_about(&self, node: &str) -> bool {
        self.nodes.contains_key(node)
    }

    /// Says something about a node, if it was asked about.
    pub(super) fn explain_node(&mut self, node: &str, sentence: impl FnOnce() -> String) {
        if let Some(lines) = self.nodes.get_mut(node) {
            lines.push(sentence());
        }
    }

    /// Says why a node stays. `due` has the cause for which it should go, if it should, and a sentence for that.
    pub(super) fn keep_node(&mut self, node: &str, due: Option<(&'static str, &str)>, why: impl FnOnce() -> String) {
        let Some((cause, although)) = due else {
            return self.explain_node(node, || format!("It stays: it {}.", why()));
        };
        let sentence = format!("It stays, although {although}: it {}.", why());
        self.explain_node(node, || sentence.clone());
        self.overdue.insert(node.to_owned(), (cause, sentence));
    }

    pub(super) fn finish(self, pod_explanations: Vec<(u32, Vec<String>)>) -> Decisions {
        let notes = |notes: BTreeMap<String, Vec<u32>>| {
            notes.into_iter().map(|(reason, pods)| PodNote { pods, reason }).collect()
        };
        let mut decisions = Decisions {
            moves: self.moves,
            unplaced: notes(self.unplaced),
            ignored: notes(self.ignored),
            pod_explanations,
            node_explanations: self.nodes.into_iter().collect(),
            wake_at: self.wake_at,
            extensions: Vec::new(),
        };
        self.overdue.iter().for_each(|(node, (cause, sentence))| decisions.add_overdue(node, cause, sentence));
        decisions
    }
}

fn note(notes: &mut BTreeMap<String, Vec<u32>>, pods: &[u32], reason: &str) {
    match notes.get_mut(reason) {
        Some(noted) => noted.extend(pods),
        None if pods.is_empty() => {}
        None => drop(notes.insert(reason.to_owned(), pods.to_vec())),
    }
}
