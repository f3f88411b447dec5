//! Matching many selectors against many pods in about linear time.

use std::collections::BTreeSet;
use std::fmt;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::Selector;

/// A test on a pod's namespace and labels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PodSelector<'a> {
    /// None for all of them.
    pub(crate) namespaces: Option<Rc<BTreeSet<&'a str>>>,
    pub(crate) labels: Selector,
}

impl<'a> PodSelector<'a> {
    /// Matches in one namespace. No label selector matches nothing.
    pub(crate) fn within(namespace: &'a str, labels: Option<Selector>) -> Self {
        let namespaces = labels.as_ref().map(|_| namespace).into_iter().collect();
        Self { namespaces: Some(Rc::new(namespaces)), labels: labels.unwrap_or_default() }
    }

    /// Matches the pods that both match.
    pub(crate) fn and(self, other: Self) -> Self {
        let namespaces = match (self.namespaces, other.namespaces) {
            (Some(ours), Some(theirs)) => Some(Rc::new(&*ours & &*theirs)),
            (ours, theirs) => ours.or(theirs),
        };
        let requirements = self.labels.requirements().iter().chain(other.labels.requirements());
        Self { namespaces, labels: Selector::new(requirements.cloned()) }
    }

    fn only_namespace(&self) -> Option<&'a str> {
        self.namespaces.as_ref().filter(|namespaces| namespaces.len() == 1)?.first().copied()
    }

    /// Each list of labels of which a pod needs one.
    fn gates(&self) -> impl Iterator<Item = Vec<Gate<'_>>> {
        let requirements = self.labels.requirements().iter();
        requirements.filter_map(|requirement| {
            let gate = |value| (self.only_namespace(), Some(requirement.key.as_str()), value);
            match requirement.operator.as_str() {
                "In" => Some(requirement.values.iter().map(|value| gate(Some(value.as_str()))).collect()),
                "Exists" => Some(vec![gate(None)]),
                _ => None,
            }
        })
    }
}

impl fmt::Display for PodSelector<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = if self.labels.is_empty() { "any labels".to_owned() } else { self.labels.to_string() };
        match self.namespaces.as_deref() {
            None => write!(f, "{labels} in any namespace"),
            Some(names) if names.is_empty() => f.write_str("nothing"),
            Some(names) if names.len() > 3 => write!(f, "{labels} in {} namespaces", names.len()),
            Some(names) => write!(f, "{labels} in {}", names.iter().copied().collect::<Vec<_>>().join(", ")),
        }
    }
}

/// A namespace, a label key and a value that a pod must have; none stands for any.
type Gate<'a> = (Option<&'a str>, Option<&'a str>, Option<&'a str>);

/// Selectors, each filed under a label that it demands, so that a pod meets only likely ones.
pub(crate) struct Matcher<'a> {
    selectors: &'a [PodSelector<'a>],
    filed: FxHashMap<Gate<'a>, Vec<u32>>,
}

impl<'a> Matcher<'a> {
    pub(crate) fn new(selectors: &'a [PodSelector<'a>]) -> Self {
        let mut popularity = FxHashMap::<Gate<'a>, usize>::default();
        for gate in selectors.iter().flat_map(PodSelector::gates).flatten() {
            *popularity.entry(gate).or_default() += 1;
        }
        let mut filed = FxHashMap::<_, Vec<u32>>::default();
        for (selector, index) in selectors.iter().zip(0..) {
            let rarest = selector.gates().min_by_key(|gates| gates.iter().map(|gate| popularity[gate]).sum::<usize>());
            for gate in rarest.unwrap_or_else(|| vec![(selector.only_namespace(), None, None)]) {
                filed.entry(gate).or_default().push(index);
            }
        }
        Self { selectors, filed }
    }

    /// The ascending indexes of the selectors that match such a pod.
    pub(crate) fn matching(&self, namespace: &str, labels: &[(String, String)]) -> Vec<u32> {
        let mut found = Vec::new();
        if self.selectors.is_empty() {
            return found;
        }
        for scope in [Some(namespace), None] {
            let by_label =
                labels.iter().flat_map(|(key, value)| [Some(&**value), None].map(|value| (Some(&**key), value)));
            for (key, value) in by_label.chain([(None, None)]) {
                found.extend(self.filed.get(&(scope, key, value)).into_iter().flatten().filter(|index| {
                    let selector = &self.selectors[**index as usize];
                    selector.namespaces.as_ref().is_none_or(|names| names.contains(namespace))
                        && selector.labels.matches(labels)
                }));
            }
        }
        found.sort_unstable();
        found
    }
}
