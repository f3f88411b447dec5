//! The built-in catalog.
/// The share of the on-demand price that is taken off to estimate a spot price.
pub const DEFAULT_SPOT_DISCOUNT: f64 = 0.6;
/// A source of prices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PriceList {
    /// What it is.
    pub name: &'static str,
    /// The day of its prices, as `YYYY-MM-DD`.
    pub date: &'static str,
}
/// Where a snapshot's prices come from.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Prices {
    /// The built-in price list; none if the instance types were supplied.
    pub list: Option<PriceList>,
    /// The discount by which spot prices were estimated; none if no price is an estimate.
    pub spot_discount: Option<f64>,
}
impl Prices {
    /// Whether the prices of offerings and nodes of this capacity type are estimates.
    pub fn is_estimated(&self, capacity_type: &str) -> bool {
        self.spot_discount.is_some() && capacity_type == bayplan_contract::words::capacity::SPOT
    }
}
