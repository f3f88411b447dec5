//! Spots a mistyped `kind`, `apiVersion`, name or namespace.

use bayplan_objects::{Kind, Object};

use super::Document;

/// Our own kinds that play no part in a plan.
const UNPLANNED_KINDS: [&str; 2] = ["Launch", "Policy"];

pub(super) enum Typo {
    /// In our own API group, where nothing is ever ignored.
    Certain(String),
    Likely(String),
}

/// What is wrong with an object of a kind that nobody reads, if anything.
pub(super) fn in_kind(document: &Document<'_>) -> Option<Typo> {
    let written = group(document.api_version);
    let is_ours = written == group(Kind::Pool.api_version());
    // Anybody's CRD may share a name with a kind that we read, but a CRD's group has a dot.
    let resembles = |kind: &&Kind| {
        let distance = strsim::damerau_levenshtein(&kind.name().to_lowercase(), &document.kind.to_lowercase());
        distance <= 1 && (written == group(kind.api_version()) || !written.contains('.'))
    };
    let unknown = format!("{} {} is not a kind that Bayplan reads", document.api_version, document.kind);
    let meant = Kind::ALL.iter().find(resembles);
    let advice = meant.map(|kind| format!("{unknown}; did you mean {} {}?", kind.api_version(), kind.name()));
    match (is_ours, advice) {
        (true, _) if UNPLANNED_KINDS.contains(&document.kind) => None,
        (true, Some(advice)) => Some(Typo::Certain(advice)),
        (true, None) => Some(Typo::Certain(format!("{unknown}; its own are Pool, InstanceType, Launch and Policy"))),
        (false, None) if !document.kind.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
            Some(Typo::Likely(format!("{unknown}; a kind has only ASCII letters and digits")))
        }
        (false, advice) => advice.map(Typo::Likely),
    }
}

/// The field that holds a name which Kubernetes would refuse. Here `Shop` would silently be a namespace of its own.
pub(super) fn in_names(object: &Object) -> Option<&'static str> {
    let is_allowed = |letter: char| matches!(letter, 'a'..='z' | '0'..='9' | '-' | '.');
    let names = [("metadata.namespace", &object.meta().namespace), ("metadata.name", &object.meta().name)];
    let is_refused = |name: &str| !name.chars().all(is_allowed) || name.ends_with(['-', '.']);
    names.into_iter().find_map(|(field, name)| is_refused(name).then_some(field))
}

fn group(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}
