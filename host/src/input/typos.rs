//! Spots a mistyped `kind`, `apiVersion`, name, namespace or field.

use bayplan_objects::{Kind, Object};

use super::{Document, timeline};

/// Our own kinds that play no part in a plan.
const UNPLANNED_KINDS: [&str; 2] = ["Launch", "Policy"];

/// The field at fault and why, if no cluster would take an object of this kind, which nobody reads.
pub(super) fn in_kind(document: &Document<'_>) -> Option<(&'static str, String)> {
    let written = group(document.api_version);
    let is_ours = written == group(Kind::Pool.api_version());
    // Anybody's CRD may share a name with a kind that we read, but a CRD's group has a dot.
    let resembles = |kind: &&Kind| {
        let distance = strsim::damerau_levenshtein(&kind.name().to_lowercase(), &document.kind.to_lowercase());
        distance <= 1 && (written == group(kind.api_version()) || !written.contains('.'))
    };
    let unknown = format!("{} {} is not a kind that Bayplan reads", document.api_version, document.kind);
    if resembles_timeline(document) {
        let advice = format!("{unknown}; did you mean {} {}?", timeline::API_VERSION, timeline::KIND);
        let is_right =
            [("kind", document.kind == timeline::KIND), ("apiVersion", document.api_version == timeline::API_VERSION)];
        return is_right.iter().find(|(_, is_right)| !is_right).map(|(field, _)| (*field, advice));
    }
    let advice = match Kind::ALL.iter().find(resembles) {
        _ if is_ours && UNPLANNED_KINDS.contains(&document.kind) => return None,
        Some(kind) => &format!("did you mean {} {}?", kind.api_version(), kind.name()),
        None if is_ours => "its own are Pool, InstanceType, Commitment, Launch, Policy and Timeline",
        None if document.kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') => return None,
        None => "a kind has only ASCII letters, digits and `-`",
    };
    Some(("kind", format!("{unknown}; {advice}")))
}

/// A simulation without its Timeline would still give figures, so the net is wider than for other kinds.
fn resembles_timeline(document: &Document<'_>) -> bool {
    let written = group(document.api_version);
    let is_near_ours = !written.contains('.') || nearest(written, &[group(timeline::API_VERSION)]).is_some();
    is_near_ours && strsim::damerau_levenshtein(&document.kind.to_lowercase(), &timeline::KIND.to_lowercase()) <= 1
}

/// The known word that `word` is most likely a slip for.
pub(super) fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = format!("{word:.80}").to_lowercase();
    let distance = |each: &str| strsim::damerau_levenshtein(&word, &each.to_lowercase());
    known.iter().copied().min_by_key(|each| distance(each)).filter(|each| distance(each) <= each.len().div_ceil(3))
}

/// Where serde lists every field after an unknown one, names only the one that was meant.
pub(super) fn with_suggestion(message: String) -> String {
    let suggestion = message.strip_prefix("unknown field `").and_then(|rest| {
        let (field, expected) = rest.rsplit_once("`, expected ")?;
        let known: Vec<_> = expected.split('`').skip(1).step_by(2).collect();
        Some(format!("unknown field `{field}`; did you mean `{}`?", nearest(field, &known)?))
    });
    suggestion.unwrap_or(message)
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
