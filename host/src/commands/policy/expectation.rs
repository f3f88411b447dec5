//! Holds a plan or a run against the part of it that a test case spells out.

use serde_json::Value;

/// Prices are sums of floats.
const TOLERANCE: f64 = 1e-6;
/// The most bytes of a value that a message quotes.
const MAX_QUOTE: usize = 400;

/// Whether `found` is as `expected`.
///
/// A mapping need only have the expected keys. A list must have the expected items and no more, in
/// any order, and a number in its place is its length. A number may be given by its bounds.
fn matches(expected: &Value, found: &Value) -> bool {
    match (expected, found) {
        (Value::Object(expected), Value::Object(found)) => {
            expected.iter().all(|(key, expected)| found.get(key).is_some_and(|found| matches(expected, found)))
        }
        (Value::Object(bounds), Value::Number(number)) => {
            let holds = |(key, bound): (&String, &Value)| match (key.as_str(), bound.as_f64().zip(number.as_f64())) {
                ("atLeast", Some((least, number))) => number >= least - TOLERANCE,
                ("atMost", Some((most, number))) => number <= most + TOLERANCE,
                _ => false,
            };
            !bounds.is_empty() && bounds.iter().all(holds)
        }
        (Value::Number(length), Value::Array(items)) => length.as_u64() == Some(items.len() as u64),
        (Value::Array(expected), Value::Array(found)) => {
            let mut pairing = Pairing::new(expected, found);
            expected.len() == found.len() && (0..expected.len()).all(|item| pairing.pair(item))
        }
        _ => match expected.as_f64().zip(found.as_f64()) {
            Some((one, other)) => (one - other).abs() <= TOLERANCE,
            None => expected == found,
        },
    }
}

/// How `found` departs from `expected`, one sentence each.
pub(super) fn mismatches(path: &str, expected: &Value, found: &Value) -> Vec<String> {
    if matches(expected, found) {
        return Vec::new();
    }
    match (expected, found) {
        (Value::Object(expected), Value::Object(found)) => {
            let each = expected.iter().flat_map(|(key, expected)| {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                match found.get(key) {
                    Some(found) => mismatches(&path, expected, found),
                    None => vec![format!("{path}: the output has no such key")],
                }
            });
            each.collect()
        }
        (Value::Number(length), Value::Array(items)) => {
            vec![format!("{path}: expected {length}, found {}: {}", items.len(), quote(found))]
        }
        (Value::Object(bounds), Value::Number(_)) if bounds.keys().any(|key| key != "atLeast" && key != "atMost") => {
            vec![format!("{path}: a number's bounds are `atLeast` and `atMost`, not {}", quote(expected))]
        }
        (Value::Array(expected), Value::Array(found)) => list_mismatches(path, expected, found),
        _ => vec![format!("{path}: expected {}, found {}", quote(expected), quote(found))],
    }
}

fn list_mismatches(path: &str, expected: &[Value], found: &[Value]) -> Vec<String> {
    let mut pairing = Pairing::new(expected, found);
    let missing: Vec<_> = (0..expected.len()).filter(|&item| !pairing.pair(item)).collect();
    let extra: Vec<_> = (0..found.len()).filter(|&item| pairing.partners[item].is_none()).collect();
    if let ([missing], [extra]) = (&missing[..], &extra[..]) {
        return mismatches(&format!("{path}[{missing}]"), &expected[*missing], &found[*extra]);
    }
    let missing = missing.iter().map(|&item| format!("{path}: missing {}", quote(&expected[item])));
    missing.chain(extra.iter().map(|&item| format!("{path}: unexpected {}", quote(&found[item])))).collect()
}

/// Pairs expected items with found ones. A vague item gives way to one that can match nothing else.
struct Pairing<'a> {
    expected: &'a [Value],
    found: &'a [Value],
    /// For each found item, the expected one that it stands for.
    partners: Vec<Option<usize>>,
}

impl<'a> Pairing<'a> {
    fn new(expected: &'a [Value], found: &'a [Value]) -> Self {
        Self { expected, found, partners: vec![None; found.len()] }
    }

    /// Finds a partner for an expected item, if one can be had.
    fn pair(&mut self, item: usize) -> bool {
        self.pair_avoiding(item, &mut vec![false; self.found.len()])
    }

    fn pair_avoiding(&mut self, item: usize, tried: &mut [bool]) -> bool {
        let (wanted, found) = (&self.expected[item], self.found);
        let fits = |candidate: usize| matches(wanted, &found[candidate]);
        let free = (0..found.len()).find(|&candidate| self.partners[candidate].is_none() && fits(candidate));
        let partner = free.or_else(|| {
            (0..found.len()).find(|&candidate| {
                let holder = self.partners[candidate].filter(|_| !tried[candidate] && fits(candidate));
                holder.is_some_and(|holder| {
                    tried[candidate] = true;
                    self.pair_avoiding(holder, tried)
                })
            })
        });
        partner.inspect(|&partner| self.partners[partner] = Some(item)).is_some()
    }
}

fn quote(value: &Value) -> String {
    crate::output::clip(&value.to_string(), MAX_QUOTE)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn plan() -> Value {
        json!({"hourlyCost": 0.3, "launches": [{"type": "c2", "zone": "a"}, {"type": "c2", "zone": "b"}]})
    }

    #[test]
    fn any_part_of_a_plan_matches_in_any_order() {
        for expected in [
            json!({}),
            json!({"launches": 2, "hourlyCost": 0.1 + 0.2}),
            json!({"hourlyCost": {"atLeast": 0.1 + 0.2, "atMost": 1}}),
            json!({"launches": [{"zone": "b"}, {"zone": "a"}]}),
            json!({"launches": [{"type": "c2"}, {"zone": "a"}]}),
        ] {
            assert_eq!(mismatches("", &expected, &plan()), [""; 0], "{expected}");
        }
    }

    #[test]
    fn a_mismatch_names_its_place() {
        for (expected, message) in [
            (json!({"hourlyCost": 0.4}), "hourlyCost: expected 0.4, found 0.3"),
            (json!({"hourlyCost": {"atMost": 0.2}}), r#"hourlyCost: expected {"atMost":0.2}, found 0.3"#),
            (json!({"hourlyCost": {"max": 1}}), "hourlyCost: a number's bounds are `atLeast` and `atMost`"),
            (json!({"lunches": []}), "lunches: the output has no such key"),
            (json!({"launches": 1}), "launches: expected 1, found 2"),
            (json!({"launches": [{"zone": "a"}, {"zone": "a"}]}), r#"launches[1].zone: expected "a", found "b""#),
            (json!({"launches": [{"zone": "a"}]}), "launches: unexpected {"),
            (json!({"launches": [{}, {}, {"zone": "c"}]}), r#"launches: missing {"zone":"c"}"#),
        ] {
            let found = mismatches("", &expected, &plan());
            assert!(found.len() == 1 && found[0].starts_with(message), "{found:?}");
        }
    }
}
