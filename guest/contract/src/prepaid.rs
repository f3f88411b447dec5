//! Capacity that is paid for whether or not it is used: reservations and commitments. It travels in `extensions`.

use crate::words::{capacity, phase};
use crate::{InstanceType, Node, Offering, Pairs, Snapshot, keys, lookup, set_pair};

/// Of an instance type, with `ZONE/CAPACITY-TYPE`.
const COUNT: &str = "count/";
/// Of an instance type or a node: the name of the commitment that covers it.
const COVERED_BY: &str = "covered-by";
/// Of a snapshot, with a name: what is committed an hour.
const COMMITMENT: &str = "commitment/";
/// Amounts are whole millionths, so that adding and taking away leaves no trace.
const UNITS: f64 = 1e6;

fn is_prepaid(capacity_type: Option<&str>, price: Option<f64>) -> bool {
    capacity_type == Some(capacity::RESERVED) && price == Some(0.0)
}

impl Offering {
    /// Whether it is a reservation, which costs the same used or not.
    pub fn is_prepaid(&self) -> bool {
        is_prepaid(Some(&self.capacity_type), self.price)
    }
}

impl Node {
    /// Whether it runs on a reservation, so that giving it back saves nothing.
    pub fn is_prepaid(&self) -> bool {
        self.price == Some(0.0) && is_prepaid(self.label(keys::CAPACITY_TYPE), self.price)
    }

    /// The commitment that its price counts against.
    pub fn commitment(&self) -> Option<&str> {
        lookup(&self.extensions, COVERED_BY)
    }

    #[doc(hidden)]
    pub fn set_commitment(&mut self, name: Option<&str>) {
        name.into_iter().for_each(|name| set_pair(&mut self.extensions, COVERED_BY, name));
    }
}

impl InstanceType {
    /// How many nodes of the offering there can be at once, in all pools together. None for any number.
    pub fn count(&self, offering: &Offering) -> Option<u32> {
        self.of_offering(COUNT, offering)
    }

    /// The commitment that its price counts against when it is bought in this way.
    pub fn commitment(&self, capacity_type: &str) -> Option<&str> {
        lookup(&self.extensions, COVERED_BY).filter(|_| capacity_type == capacity::ON_DEMAND)
    }

    #[doc(hidden)]
    pub fn set_count(&mut self, zone: &str, capacity_type: &str, count: u32) {
        set_pair(&mut self.extensions, &[COUNT, zone, "/", capacity_type].concat(), &count.to_string());
    }

    #[doc(hidden)]
    pub fn set_commitment(&mut self, name: &str) {
        set_pair(&mut self.extensions, COVERED_BY, name);
    }
}

/// An offering that has a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stock {
    /// An index into the snapshot's instance types.
    pub instance_type: usize,
    /// An index into that type's offerings.
    pub offering: usize,
    /// Its count, less the nodes that have one of it, whoever's they are and even if they are leaving.
    pub left: i64,
}

impl Snapshot {
    /// The offerings that have a count.
    pub fn stocks(&self) -> Vec<Stock> {
        let mut stocks = Vec::new();
        for (index, listed) in self.instance_types.iter().enumerate().filter(|(_, it)| !it.extensions.is_empty()) {
            let name = lookup(&listed.labels, keys::INSTANCE_TYPE).unwrap_or(&listed.name);
            for (offering, of) in listed.offerings.iter().enumerate() {
                let Some(count) = listed.count(of) else { continue };
                let wanted =
                    [(keys::CAPACITY_TYPE, &*of.capacity_type), (keys::INSTANCE_TYPE, name), (keys::ZONE, &of.zone)];
                let is_of_it = |node: &&Node| wanted.iter().all(|(key, it)| node.label(key).unwrap_or_default() == *it);
                let left = i64::from(count) - self.nodes.iter().filter(is_of_it).count() as i64;
                stocks.push(Stock { instance_type: index, offering, left });
            }
        }
        stocks
    }

    #[doc(hidden)]
    pub fn add_commitment(&mut self, name: &str, hourly_cost: f64) {
        set_pair(&mut self.extensions, &[COMMITMENT, name].concat(), &hourly_cost.to_string());
    }
}

/// What is committed an hour, and what nodes use of that at the catalog's prices.
#[derive(Clone, Debug, Default)]
pub struct Commitments<'a>(Vec<Account<'a>>);

#[derive(Clone, Debug)]
struct Account<'a> {
    name: &'a str,
    committed: i64,
    used: i64,
}

fn units(price: f64) -> i64 {
    (price * UNITS).round() as i64
}

impl<'a> Commitments<'a> {
    /// With the nodes of the snapshot that are not leaving.
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut commitments = Self::unused(&snapshot.extensions);
        for node in snapshot.nodes.iter().filter(|node| node.phase != phase::LEAVING) {
            commitments.charge(node.commitment(), node.price.unwrap_or(0.0));
        }
        commitments
    }

    fn unused(extensions: &'a Pairs) -> Self {
        let account = |(key, amount): &'a (String, String)| {
            Some(Account { name: key.strip_prefix(COMMITMENT)?, committed: units(amount.parse().ok()?), used: 0 })
        };
        Self(extensions.iter().filter_map(account).collect())
    }

    /// What each node of the snapshot adds to the bill, if those before it use the commitments first.
    pub fn net_prices(snapshot: &'a Snapshot) -> impl Iterator<Item = Option<f64>> {
        let mut commitments = Self::unused(&snapshot.extensions);
        snapshot.nodes.iter().map(move |node| Some(commitments.charge(node.commitment(), node.price?)))
    }

    /// What a node of this price would add to the bill, or with a negative price what its going would.
    pub fn marginal(&self, commitment: Option<&str>, price: f64) -> f64 {
        let Some(account) = self.0.iter().find(|each| Some(each.name) == commitment) else { return price };
        let excess = |used: i64| used.saturating_sub(account.committed).max(0);
        (excess(account.used.saturating_add(units(price))) - excess(account.used)) as f64 / UNITS
    }

    /// Counts such a node in or out, and returns its [`Self::marginal`] price.
    pub fn charge(&mut self, commitment: Option<&str>, price: f64) -> f64 {
        let marginal = self.marginal(commitment, price);
        if let Some(account) = self.0.iter_mut().find(|each| Some(each.name) == commitment) {
            account.used = account.used.saturating_add(units(price));
        }
        marginal
    }

    /// How much of the nodes' prices is paid for.
    pub fn covered(&self) -> f64 {
        self.0.iter().map(|each| each.used.min(each.committed) as f64 / UNITS).sum()
    }

    /// Whether there is any.
    pub fn is_any(&self) -> bool {
        !self.0.is_empty()
    }

    /// Whether some commitment is not used up.
    pub fn has_credit(&self) -> bool {
        self.0.iter().any(|each| each.used < each.committed)
    }
}
