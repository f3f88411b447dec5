//! The five things that are asked of AWS, each through all its pages.
//!
//! An empty answer is an error, but for reservations: it would leave every pool with nothing to launch.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::market::{Offered, Place, Price, latest_prices};
use super::{Aws, TypeDescription};

/// A region takes a few dozen.
const MOST_PAGES: usize = 1000;

/// The entries under `list` of every page.
async fn paged<T: DeserializeOwned, F: Future<Output = Result<Value>>>(
    list: &str,
    page: impl Fn(Option<String>) -> F,
) -> Result<Vec<T>> {
    let (mut entries, mut token) = (Vec::new(), None);
    for _ in 0..MOST_PAGES {
        let answer = page(token).await?;
        let listed: Option<Vec<T>> = serde_path_to_error::deserialize(&answer[list])?;
        entries.extend(listed.into_iter().flatten());
        token = answer["NextToken"].as_str().filter(|token| !token.is_empty()).map(str::to_owned);
        if token.is_none() {
            return Ok(entries);
        }
    }
    bail!("the answer has more than {MOST_PAGES} pages")
}

/// One entry of GetProducts, which gives each as a string of JSON.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Product(Option<(String, f64)>);

impl TryFrom<String> for Product {
    type Error = serde_json::Error;

    fn try_from(text: String) -> serde_json::Result<Self> {
        let entry: Value = serde_json::from_str(&text)?;
        let terms = entry["terms"]["OnDemand"].as_object().into_iter().flat_map(|terms| terms.values());
        let dimensions = terms.filter_map(|term| term["priceDimensions"].as_object()).flat_map(|it| it.values());
        let mut prices = dimensions.filter_map(|it| Price::deserialize(&it["pricePerUnit"]["USD"]).ok());
        let name = entry["product"]["attributes"]["instanceType"].as_str().map(str::to_owned);
        Ok(Self(name.zip(prices.find(|price| price.0 > 0.0).map(|price| price.0))))
    }
}

impl Aws {
    async fn describe<T: DeserializeOwned>(&self, action: &str, list: &str, fields: &[(&str, &str)]) -> Result<Vec<T>> {
        let page = |token: Option<String>| async move {
            let mut fields = fields.to_vec();
            fields.extend(token.as_deref().map(|token| ("NextToken", token)));
            self.call_ec2(action, &fields).await
        };
        paged(list, page).await.with_context(|| format!("{action} in {} fails", self.region))
    }

    pub(crate) async fn instance_types(&self) -> Result<Vec<TypeDescription>> {
        let types = self.describe("DescribeInstanceTypes", "InstanceTypeSet", &[("MaxResults", "100")]).await?;
        ensure!(!types.is_empty(), "{} lists no instance type", self.region);
        Ok(types)
    }

    pub(crate) async fn offerings(&self) -> Result<BTreeSet<Place>> {
        let fields = [("LocationType", "availability-zone"), ("MaxResults", "1000")];
        let offered: Vec<Offered> =
            self.describe("DescribeInstanceTypeOfferings", "InstanceTypeOfferingSet", &fields).await?;
        ensure!(!offered.is_empty(), "{} offers no instance type in any zone", self.region);
        Ok(offered.into_iter().map(|each| (each.instance_type, each.location)).collect())
    }

    pub(crate) async fn spot_prices(&self) -> Result<BTreeMap<Place, f64>> {
        let now = format!("{:.0}", jiff::Timestamp::now());
        let fields = [
            ("ProductDescription.1", "Linux/UNIX"),
            ("ProductDescription.2", "Linux/UNIX (Amazon VPC)"),
            ("StartTime", &now),
        ];
        let prices = latest_prices(self.describe("DescribeSpotPriceHistory", "SpotPriceHistorySet", &fields).await?);
        ensure!(!prices.is_empty(), "{} has no spot price for Linux", self.region);
        Ok(prices)
    }

    /// How many machines each is for, by its id.
    pub(super) async fn reservations(&self) -> Result<BTreeMap<String, u32>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Reservation {
            capacity_reservation_id: String,
            total_instance_count: u32,
        }
        let fields = [("Filter.1.Name", "state"), ("Filter.1.Value.1", "active")];
        let listed: Vec<Reservation> =
            self.describe("DescribeCapacityReservations", "CapacityReservationSet", &fields).await?;
        Ok(listed.into_iter().map(|each| (each.capacity_reservation_id, each.total_instance_count)).collect())
    }

    /// By type, in dollars an hour.
    pub(crate) async fn on_demand_prices(&self) -> Result<BTreeMap<String, f64>> {
        let mut prices = BTreeMap::new();
        for (family, tenancy) in [("Compute Instance (bare metal)", "Dedicated"), ("Compute Instance", "Shared")] {
            let terms = [
                ("regionCode", self.region.as_str()),
                ("productFamily", family),
                ("tenancy", tenancy),
                ("operatingSystem", "Linux"),
                ("preInstalledSw", "NA"),
                ("capacitystatus", "Used"),
                ("marketoption", "OnDemand"),
            ];
            let filters = &terms.map(|(field, value)| json!({"Type": "TERM_MATCH", "Field": field, "Value": value}));
            let page = |token: Option<String>| async move {
                let mut request = json!({"ServiceCode": "AmazonEC2", "Filters": filters});
                token.into_iter().for_each(|token| request["NextToken"] = token.into());
                self.get_products(&request).await
            };
            let products: Vec<Product> =
                paged("PriceList", page).await.context("GetProducts of the price list fails")?;
            prices.extend(products.into_iter().filter_map(|product| product.0));
        }
        ensure!(!prices.is_empty(), "the price list has no price in dollars for {}", self.region);
        Ok(prices)
    }
}
