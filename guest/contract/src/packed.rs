//! The catalog as one string. Some hosts spend microseconds on each string that passes between two components, and
//! a catalog has a hundred thousand.

use std::fmt::Write;
use std::str::{FromStr, Split};

use crate::{InstanceType, Offering, Pairs, Resources, Snapshot};

/// In `needs.extensions`: the planner reads this. In a snapshot's: its instance types. In decisions': it did.
pub const KEY: &str = "packed-catalog";
/// Ends each field.
const END: char = '\0';

#[derive(Default)]
struct Writer {
    text: String,
    /// Whether some field holds [`END`].
    is_ambiguous: bool,
}

impl Writer {
    fn text(&mut self, text: &str) {
        self.is_ambiguous |= text.as_bytes().contains(&0);
        self.text.push_str(text);
        self.text.push(END);
    }

    fn number(&mut self, number: impl std::fmt::Display) {
        // Writing to a string cannot fail.
        let _ = write!(self.text, "{number}{END}");
    }

    fn list<T>(&mut self, items: &[T], write: impl Fn(&mut Self, &T)) {
        self.number(items.len());
        items.iter().for_each(|item| write(self, item));
    }

    fn pairs(&mut self, pairs: &Pairs) {
        self.list(pairs, |out, (key, value)| [key, value].into_iter().for_each(|text| out.text(text)));
    }

    fn resources(&mut self, resources: &Resources) {
        self.list(resources, |out, (name, amount)| {
            out.text(name);
            out.number(amount);
        });
    }
}

struct Reader<'a>(Split<'a, char>);

impl Reader<'_> {
    fn text(&mut self) -> Option<String> {
        self.0.next().map(str::to_owned)
    }

    fn number<T: FromStr>(&mut self) -> Option<T> {
        self.0.next()?.parse().ok()
    }

    fn list<T>(&mut self, read: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let length: usize = self.number()?;
        let mut items = Vec::with_capacity(length.min(1 << 16));
        (0..length).try_for_each(|_| read(self).map(|item| items.push(item)))?;
        Some(items)
    }

    fn pairs(&mut self) -> Option<Pairs> {
        self.list(|from| from.text().zip(from.text()))
    }

    fn resources(&mut self) -> Option<Resources> {
        self.list(|from| from.text().zip(from.number()))
    }
}

impl Snapshot {
    /// A copy whose instance types are in its extensions. None if they cannot be written so.
    pub fn packed(&self) -> Option<Self> {
        let mut out = Writer::default();
        out.list(
            &self.instance_types,
            |out, InstanceType { name, labels, capacity, allocatable, offerings, extensions }| {
                out.text(name);
                [labels, extensions].into_iter().for_each(|pairs| out.pairs(pairs));
                [capacity, allocatable].into_iter().for_each(|resources| out.resources(resources));
                out.list(offerings, |out, Offering { zone, capacity_type, price, available }| {
                    [zone, capacity_type].into_iter().for_each(|text| out.text(text));
                    out.list(price.as_slice(), |out, price| out.number(price.to_bits()));
                    out.number(u8::from(*available));
                });
            },
        );
        let mut extensions = self.extensions.clone();
        extensions.push((KEY.to_owned(), out.text));
        (!out.is_ambiguous).then(|| Self {
            groups: self.groups.clone(),
            pods: self.pods.clone(),
            nodes: self.nodes.clone(),
            slices: self.slices.clone(),
            pools: self.pools.clone(),
            instance_types: Vec::new(),
            daemon_sets: self.daemon_sets.clone(),
            disruption_budgets: self.disruption_budgets.clone(),
            selectors: self.selectors.clone(),
            explain_pods: self.explain_pods.clone(),
            explain_nodes: self.explain_nodes.clone(),
            extensions,
        })
    }

    /// Undoes [`Self::packed`], and says whether there was that to do.
    pub fn unpack(&mut self) -> bool {
        let Some((_, text)) = self.extensions.pop_if(|(key, _)| key == KEY) else { return false };
        let types = Reader(text.split(END)).list(|from| {
            Some(InstanceType {
                name: from.text()?,
                labels: from.pairs()?,
                extensions: from.pairs()?,
                capacity: from.resources()?,
                allocatable: from.resources()?,
                offerings: from.list(|from| {
                    let (zone, capacity_type) = (from.text()?, from.text()?);
                    let price = from.list(|from| from.number().map(f64::from_bits))?.pop();
                    Some(Offering { zone, capacity_type, price, available: from.number::<u8>()? == 1 })
                })?,
            })
        });
        types.map(|types| self.instance_types = types).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_catalog_unpacks_to_the_last_bit_unless_it_cannot_be_packed() {
        let offering =
            |price| Offering { zone: String::new(), capacity_type: "spot".into(), price, available: price.is_some() };
        let listed = InstanceType {
            name: "ü".into(),
            labels: vec![("a".into(), String::new())],
            capacity: vec![("cpu".into(), i64::MAX)],
            allocatable: vec![("cpu".into(), -1)],
            offerings: [Some(0.1 + 0.2), None].map(offering).into(),
            extensions: vec![("b".into(), "c".into())],
        };
        let mut snapshot = Snapshot { instance_types: vec![listed, InstanceType::default()], ..Snapshot::default() };
        let mut copy = snapshot.packed().unwrap();
        assert!(copy.instance_types.is_empty() && copy.unpack());
        assert_eq!(copy, snapshot);
        snapshot.instance_types[0].name.push(END);
        assert_eq!(snapshot.packed(), None);
    }
}
