//! Parts that several kinds have.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::str::FromStr;

use bayplan_contract::{Condition, Requirement, Timestamp, Toleration};
use serde::de::{self, IgnoredAny};
use serde::{Deserialize, Deserializer};

use crate::lenient::unknown;

/// A map as a list sorted by key, which takes a fraction of a `BTreeMap`'s memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Sorted<V>(pub(crate) Vec<(String, V)>);

/// Annotations in which deployment tools keep a copy of the whole object, secrets and all.
const COPIES: [&str; 4] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "banzaicloud.com/last-applied",
    "kapp.k14s.io/original",
    "objectset.rio.cattle.io/applied",
];

impl<V> Sorted<V> {
    fn find(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(name, _)| name.as_str().cmp(key))
    }

    pub(crate) fn get(&self, key: &str) -> Option<&V> {
        self.find(key).ok().map(|index| &self.0[index].1)
    }

    /// Takes in each entry of `other`. Where both have a key, `combine` gets ours and theirs.
    pub(crate) fn merge(&mut self, other: &[(String, V)], combine: impl Fn(&V, &V) -> V)
    where
        V: Clone,
    {
        for (key, theirs) in other {
            match self.find(key) {
                Ok(index) => self.0[index].1 = combine(&self.0[index].1, theirs),
                Err(index) => self.0.insert(index, (key.clone(), theirs.clone())),
            }
        }
    }

    /// Takes in the entries of `defaults` whose keys we lack.
    pub(crate) fn fill(&mut self, defaults: &[(String, V)])
    where
        V: Clone,
    {
        self.merge(defaults, |ours, _| ours.clone());
    }
}

impl<V> Deref for Sorted<V> {
    type Target = [(String, V)];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Sorted<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries<V>(PhantomData<V>);

        impl<'de, V: Deserialize<'de>> de::Visitor<'de> for Entries<V> {
            type Value = Sorted<V>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Sorted<V>, A::Error> {
                let mut entries = Vec::new();
                while let Some(key) = map.next_key::<String>()? {
                    if COPIES.contains(&key.as_str()) {
                        map.next_value::<IgnoredAny>()?;
                    } else {
                        entries.push((key, map.next_value()?));
                    }
                }
                // Of two entries with one key the later wins, as in the API server.
                entries.reverse();
                entries.sort_by(|(one, _), (other, _)| one.cmp(other));
                entries.dedup_by(|(one, _), (other, _)| one == other);
                entries.shrink_to_fit();
                Ok(Sorted(entries))
            }
        }

        deserializer.deserialize_map(Entries(PhantomData))
    }
}

/// An RFC 3339 time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Time(pub(crate) Timestamp);

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let time = jiff::Timestamp::from_str(&text);
        time.map(|time| Self(time.as_millisecond()))
            .map_err(|_| format!("`{text:.40}` is not a time; write one such as 2026-01-31T12:00:00Z"))
    }
}

/// One test of a node selector term or a label selector.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct Expression {
    pub(crate) key: String,
    /// Empty in a storage class's topology, where it means `In`.
    #[serde(deserialize_with = "operator")]
    pub(crate) operator: String,
    pub(crate) values: Vec<String>,
}

fn operator<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    const OPERATORS: [&str; 6] = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"];
    let operator = String::deserialize(deserializer)?;
    if OPERATORS.contains(&operator.as_str()) {
        Ok(operator)
    } else {
        Err(de::Error::custom(unknown("operator", &operator, &OPERATORS)))
    }
}

impl Expression {
    pub(crate) fn requirement(&self) -> Requirement {
        Requirement { key: self.key.clone(), operator: self.operator.clone(), values: self.values.clone() }
    }
}

/// Reads status conditions.
pub(crate) fn conditions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Condition>, D::Error> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Written {
        r#type: String,
        status: String,
        reason: String,
        message: String,
        last_transition_time: Option<Time>,
    }

    Ok(compact(Vec::<Written>::deserialize(deserializer)?.into_iter().map(|written| Condition {
        kind: written.r#type,
        // YAML reads an unquoted True as a boolean.
        status: match written.status.as_str() {
            "true" => "True".to_owned(),
            "false" => "False".to_owned(),
            _ => written.status,
        },
        reason: written.reason,
        message: written.message,
        since: written.last_transition_time.map(|time| time.0),
    })))
}

/// The condition of this type, if it is true.
pub(crate) fn true_condition<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.kind == kind && condition.status == "True")
}

/// The condition of this type, if it is false. One that is unknown is neither.
pub(crate) fn false_condition<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.kind == kind && condition.status == "False")
}

/// Reads tolerations.
pub(crate) fn tolerations<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Toleration>, D::Error> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Written {
        key: String,
        operator: String,
        value: String,
        effect: String,
        toleration_seconds: Option<i64>,
    }

    Ok(compact(Vec::deserialize(deserializer)?.into_iter().map(
        |Written { key, operator, value, effect, toleration_seconds }| Toleration {
            key,
            operator,
            value,
            effect,
            seconds: toleration_seconds,
        },
    )))
}

/// Collects into a list with no spare room, for data that is kept for every pod.
pub(crate) fn compact<T>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut list: Vec<T> = items.collect();
    list.shrink_to_fit();
    list
}

/// A count, or a percentage of some total.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Share {
    Count(u32),
    Percent(u32),
}

impl Share {
    /// A percentage rounds up.
    pub(crate) fn of(self, total: u32) -> u32 {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (u64::from(total) * u64::from(percent)).div_ceil(100) as u32,
        }
    }

    pub(crate) fn of_rounded_down(self, total: u32) -> u32 {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (u64::from(total) * u64::from(percent) / 100) as u32,
        }
    }
}

impl TryFrom<String> for Share {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let share = match text.strip_suffix('%') {
            Some(percent) => percent.parse().ok().filter(|percent| *percent <= 100).map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        };
        share.ok_or_else(|| format!("`{text:.40}` is neither a count nor a percentage from 0% to 100%"))
    }
}
