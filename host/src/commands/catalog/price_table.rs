//! A CSV table of on-demand prices.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use super::{parse_price, read_text};

const NAME_COLUMNS: [&str; 3] = ["name", "instancetype", "type"];
const PRICE_COLUMNS: [&str; 2] = ["price", "usdperhour"];

/// The price an hour of each type. A row with an empty price is skipped.
pub(super) fn read(path: &Path) -> Result<BTreeMap<String, f64>> {
    let (text, file) = (read_text(path)?, path.display());
    let mut table = csv::ReaderBuilder::new().trim(csv::Trim::All).from_reader(text.as_bytes());
    let headers = table.headers().with_context(|| file.to_string())?;
    let column = |names: &[&str]| {
        let plain = |header: &str| header.replace([' ', '_', '-'], "").to_lowercase();
        let found = names.iter().find_map(|name| headers.iter().position(|header| plain(header) == *name));
        found.ok_or_else(|| anyhow!("{file}:1: no `{}` column; start the file with the line `name,price`", names[0]))
    };
    let (name_column, price_column) = (column(&NAME_COLUMNS)?, column(&PRICE_COLUMNS)?);
    let mut prices = BTreeMap::new();
    for row in table.records() {
        let row = row.with_context(|| file.to_string())?;
        // The reader's own line count is one short after a CRLF.
        let start = row.position().map_or(0, |position| position.byte() as usize);
        let line = || 1 + text.bytes().take(start + 1).filter(|byte| *byte == b'\n').count();
        let (name, price) = (row.get(name_column).unwrap_or_default(), row.get(price_column).unwrap_or_default());
        if !price.is_empty() {
            let price = parse_price(price).map_err(|cause| anyhow!("{file}:{}: {cause}", line()))?;
            let earlier = prices.insert(name.to_owned(), price);
            ensure!(
                earlier.is_none_or(|earlier| earlier == price),
                "{file}:{}: {name} has a second price; keep one",
                line()
            );
        }
    }
    Ok(prices)
}
