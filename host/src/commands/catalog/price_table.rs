//! A table of on-demand prices, as a spreadsheet saves it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use csv::StringRecord;

use super::read_text;
use crate::aws::market::parse_price;

const SEPARATORS: [u8; 3] = *b",;\t";
const NAME_COLUMNS: [&str; 3] = ["name", "instancetype", "type"];
const PRICE_COLUMNS: [&str; 2] = ["price", "usdperhour"];

/// The row that names the columns.
struct Header {
    columns: usize,
    name: usize,
    price: usize,
}

impl Header {
    fn of(row: &StringRecord) -> Option<Self> {
        let titles: Vec<_> = row.iter().map(|title| title.replace([' ', '_', '-'], "").to_lowercase()).collect();
        let column = |names: &[&str]| names.iter().find_map(|name| titles.iter().position(|title| title == name));
        Some(Self { columns: row.len(), name: column(&NAME_COLUMNS)?, price: column(&PRICE_COLUMNS)? })
    }

    /// Adds the price in `row`, if it has one.
    fn add(&self, row: &StringRecord, prices: &mut BTreeMap<String, f64>) -> Result<()> {
        // An unquoted `0,096` would otherwise be read as 0.
        ensure!(row.len() == self.columns, "the header has {} cells, and this row {}", self.columns, row.len());
        let (name, price) = (&row[self.name], &row[self.price]);
        if name.is_empty() || price.is_empty() {
            return Ok(());
        }
        // No instance costs thousands an hour, so a comma can only be a decimal one.
        let price =
            parse_price(price).or_else(|cause| parse_price(&price.replace(',', ".")).map_err(|_| anyhow!(cause)))?;
        let earlier = prices.insert(name.to_owned(), price);
        ensure!(earlier.is_none_or(|earlier| earlier == price), "{name} has a second price; keep one");
        Ok(())
    }
}

/// The price an hour of each type. Whatever is above the header is skipped, and so is a row without a name or a price.
pub(super) fn read(path: &Path) -> Result<BTreeMap<String, f64>> {
    let (text, file) = (read_text(path)?, path.display());
    let table = SEPARATORS.into_iter().find_map(|separator| {
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
        let mut rows = reader.from_reader(text.as_bytes()).into_records();
        let header = rows.find_map(|row| Header::of(&row.ok()?))?;
        Some((header, rows))
    });
    let (header, rows) = table.with_context(|| {
        format!("{file}: no row names both a `name` and a `price` column; start the file with the line `name,price`")
    })?;
    let mut prices = BTreeMap::new();
    for row in rows {
        let row = row.with_context(|| file.to_string())?;
        if row.iter().any(|cell| !cell.is_empty()) {
            header.add(&row, &mut prices).with_context(|| format!("{file}:{}", line_of(&row, &text)))?;
        }
    }
    Ok(prices)
}

/// The reader's own position for a row is before any blank lines above it, and before the LF of a CRLF.
fn line_of(row: &StringRecord, text: &str) -> usize {
    let start = row.position().map_or(0, |position| position.byte() as usize);
    let line_ends = text.bytes().skip(start).take_while(|byte| matches!(byte, b'\r' | b'\n'));
    1 + text.bytes().take(start).chain(line_ends).filter(|byte| *byte == b'\n').count()
}
