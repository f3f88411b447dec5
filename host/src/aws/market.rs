//! Where types are sold, and for how much.

use std::collections::{BTreeMap, BTreeSet};

use bayplan_contract::Offering;
use bayplan_contract::words::capacity;
use jiff::Timestamp;
use serde::Deserialize;

use super::TypeDescription;

/// Far above any real price, and low enough for sums to stay finite.
const MOST_PRICE: f64 = 1e9;

/// An instance type's name and a zone.
pub(crate) type Place = (String, String);

pub(crate) fn parse_price(text: &str) -> Result<f64, String> {
    let price = text.trim().trim_start_matches('$').parse().ok().filter(|price| (0.0..MOST_PRICE).contains(price));
    price.ok_or_else(|| format!("`{text:.40}` is not a price; write one such as 0.096"))
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Price(pub(super) f64);

impl TryFrom<String> for Price {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_price(&text).map(Self)
    }
}

/// One entry of DescribeInstanceTypeOfferings.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Offered {
    pub(crate) instance_type: String,
    pub(crate) location_type: String,
    pub(crate) location: String,
}

/// One entry of DescribeSpotPriceHistory.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Quote {
    instance_type: String,
    availability_zone: String,
    product_description: String,
    spot_price: Price,
    timestamp: Timestamp,
}

/// The latest Linux spot price of each type in each zone.
pub(crate) fn latest_prices(mut quotes: Vec<Quote>) -> BTreeMap<Place, f64> {
    quotes.retain(|quote| quote.product_description.starts_with("Linux/UNIX"));
    quotes.sort_by_key(|quote| quote.timestamp);
    let mut latest = BTreeMap::new();
    latest.extend(quotes.into_iter().map(|quote| ((quote.instance_type, quote.availability_zone), quote.spot_price.0)));
    latest
}

#[derive(Default)]
pub(crate) struct Market {
    /// None if every type is in every zone.
    pub(crate) offered: Option<BTreeSet<Place>>,
    pub(crate) on_demand: BTreeMap<String, f64>,
    pub(crate) spot: BTreeMap<Place, f64>,
}

impl Market {
    pub(crate) fn zones(&self) -> BTreeSet<String> {
        self.offered.iter().flatten().chain(self.spot.keys()).map(|(_, zone)| zone.clone()).collect()
    }

    pub(crate) fn offerings(&self, described: &TypeDescription, zones: &BTreeSet<String>) -> Vec<Offering> {
        let (name, mut offerings) = (&described.instance_type, Vec::new());
        for zone in zones {
            let place = (name.clone(), zone.clone());
            let is_offered = self.offered.as_ref().is_none_or(|offered| offered.contains(&place));
            let spot = self.spot.get(&place).map(|price| (capacity::SPOT, Some(*price)));
            let prices = [(capacity::ON_DEMAND, self.on_demand.get(name).copied())].into_iter().chain(spot);
            let sold = prices.filter(|(capacity_type, _)| is_offered && described.is_sold(capacity_type));
            offerings.extend(sold.map(|(capacity_type, price)| Offering {
                zone: zone.clone(),
                capacity_type: capacity_type.to_owned(),
                price,
                available: true,
            }));
        }
        offerings
    }
}
