//! The JSON that the AWS CLI prints, as far as a catalog needs it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::error::Category;

use super::read_text;
use crate::aws::TypeDescription;
use crate::aws::market::{Offered, Place, latest_prices};
use crate::output;

/// One page of any of the commands. A file may hold several, one after another.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page<T> {
    #[serde(rename = "InstanceTypes", alias = "SpotPriceHistory", alias = "InstanceTypeOfferings")]
    items: Option<Vec<T>>,
    next_token: Option<String>,
}

fn read_items<T: DeserializeOwned>(path: &Path, command: &str) -> Result<Vec<T>> {
    let text = read_text(path)?;
    let fault =
        |cause: String| anyhow!("{}: {cause}; expected what `aws ec2 {command} --output json` prints", path.display());
    let (mut json, mut items) = (serde_json::Deserializer::from_str(&text), Vec::new());
    loop {
        let page: Page<T> = serde_path_to_error::deserialize(&mut json).map_err(|error| {
            fault(match error.inner().classify() {
                Category::Eof => "it is empty or cut short".to_owned(),
                Category::Syntax => format!("not valid JSON: {}", error.inner()),
                _ => error.to_string().trim_start_matches(".: ").to_owned(),
            })
        })?;
        items.extend(page.items.ok_or_else(|| fault("it has no list of results".to_owned()))?);
        if json.end().is_ok() {
            if page.next_token.is_some_and(|token| !token.is_empty()) {
                output::warn(format_args!("{} ends with a NextToken, so results are missing", path.display()));
            }
            return Ok(items);
        }
    }
}

pub(super) fn read_instance_types(path: &Path) -> Result<Vec<TypeDescription>> {
    let described: Vec<TypeDescription> = read_items(path, "describe-instance-types")?;
    ensure!(!described.is_empty(), "{} lists no instance type", path.display());
    Ok(described)
}

/// Where each type is offered.
pub(super) fn read_offerings(path: &Path) -> Result<BTreeSet<Place>> {
    let offered: Vec<Offered> = read_items(path, "describe-instance-type-offerings")?;
    ensure!(
        offered.iter().all(|each| each.location_type == "availability-zone"),
        "{} does not list zones; make it with `--location-type availability-zone`",
        path.display()
    );
    Ok(offered.into_iter().map(|each| (each.instance_type, each.location)).collect())
}

pub(super) fn read_spot_prices(path: &Path) -> Result<BTreeMap<Place, f64>> {
    let prices = latest_prices(read_items(path, "describe-spot-price-history")?);
    ensure!(!prices.is_empty(), "{} has no price for the product Linux/UNIX", path.display());
    Ok(prices)
}
