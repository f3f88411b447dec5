//! Saying what a rule reads, and reading it. What it has not asked for would look absent, so reading that panics.

use std::cell::RefCell;

use crate::{Needs, Offer, Owner, Pods};

thread_local! {
    /// None outside a pass, as in a test of one hook.
    static STATED: RefCell<Option<Needs>> = const { RefCell::new(None) };
}

/// Runs `work` with reads held to `needs`.
pub(crate) fn within<T>(needs: Needs, work: impl FnOnce() -> T) -> T {
    STATED.set(Some(needs));
    let result = work();
    STATED.set(None);
    result
}

#[track_caller]
pub(crate) fn demand(is_stated: impl FnOnce(&Needs) -> bool, method: &str, key: &str) {
    if !STATED.with_borrow(|needs| needs.as_ref().is_none_or(is_stated)) {
        let quote = if key.is_empty() { "" } else { "\"" };
        panic!("the rule reads what it has not asked for: add `.{method}({quote}{key}{quote})` to its `needs`");
    }
}

#[track_caller]
fn find<'a>(pairs: &'a [(String, String)], key: &str, method: &str, keys: fn(&Needs) -> &[String]) -> Option<&'a str> {
    let found = pairs.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str());
    if found.is_none() {
        demand(|needs| keys(needs).iter().any(|stated| stated == key), method, key);
    }
    found
}

impl Needs {
    /// Also the pod label and the annotation with this key.
    pub fn pod_label(mut self, key: &str) -> Self {
        self.pod_labels.push(key.to_owned());
        self
    }

    /// Also this label of offers and nodes.
    pub fn node_label(mut self, key: &str) -> Self {
        self.node_labels.push(key.to_owned());
        self
    }

    /// Also this label of pods' namespaces.
    pub fn namespace_label(mut self, key: &str) -> Self {
        self.namespace_labels.push(key.to_owned());
        self
    }

    /// Also pods' workloads. Pods of different ones are then planned apart, which takes longer.
    pub fn owners(self) -> Self {
        Self { owners: true, ..self }
    }

    /// Also when pods were created.
    pub fn ages(self) -> Self {
        Self { ages: true, ..self }
    }
}

impl Pods {
    /// One of their labels. It needs [`Needs::pod_label`].
    #[track_caller]
    pub fn label(&self, key: &str) -> Option<&str> {
        find(&self.labels, key, "pod_label", |needs| &needs.pod_labels)
    }

    /// One of their annotations. It needs [`Needs::pod_label`].
    #[track_caller]
    pub fn annotation(&self, key: &str) -> Option<&str> {
        find(&self.annotations, key, "pod_label", |needs| &needs.pod_labels)
    }

    /// A label of their namespace. It needs [`Needs::namespace_label`].
    #[track_caller]
    pub fn namespace_label(&self, key: &str) -> Option<&str> {
        find(&self.namespace_labels, key, "namespace_label", |needs| &needs.namespace_labels)
    }

    /// Their workload. It needs [`Needs::owners`].
    #[track_caller]
    pub fn owner(&self) -> &Owner {
        static NONE: Owner =
            Owner { kind: String::new(), name: String::new(), replicas: 0, completions: 0, succeeded: 0 };
        demand(|needs| needs.owners, "owners", "");
        self.owner.as_ref().unwrap_or(&NONE)
    }
}

impl Offer {
    /// One of its labels. It needs [`Needs::node_label`].
    #[track_caller]
    pub fn label(&self, key: &str) -> Option<&str> {
        find(&self.labels, key, "node_label", |needs| &needs.node_labels)
    }
}
