//! Kubernetes quantities, such as `250m`, `1.5Gi` and `1e3`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use bayplan_contract::{Resources, keys};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Quantities by resource name.
pub type Quantities = BTreeMap<String, Quantity>;

/// An amount that is not negative. As in the API server, it is rounded up to a thousandth and
/// capped at 2^63 - 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity {
    millis: u128,
}

const MAX_MILLIS: u128 = i64::MAX as u128 * 1000;

impl Quantity {
    /// The quantity for an amount in the contract's unit: millicores for `cpu`, whole units for the rest.
    pub fn from_amount(resource: &str, amount: i64) -> Self {
        let amount = u128::try_from(amount).unwrap_or(0);
        Self { millis: if resource == keys::CPU { amount } else { amount * 1000 } }
    }

    /// The amount in the contract's unit, rounded up.
    pub fn amount(self, resource: &str) -> i64 {
        let amount = if resource == keys::CPU { self.millis } else { self.millis.div_ceil(1000) };
        i64::try_from(amount).unwrap_or(i64::MAX)
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self { millis: (self.millis + other.millis).min(MAX_MILLIS) }
    }
}

/// Converts quantities that are sorted by name.
pub(crate) fn to_resources<'a>(quantities: impl IntoIterator<Item = (&'a String, &'a Quantity)>) -> Resources {
    quantities.into_iter().map(|(name, quantity)| (name.clone(), quantity.amount(name))).collect()
}

/// The powers of two and of ten that a suffix multiplies by.
fn scale(suffix: &str) -> Option<(u32, i64)> {
    if let Some(index) = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|each| *each == suffix) {
        return Some((10 * (index as u32 + 1), 0));
    }
    match ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|each| *each == suffix) {
        Some(index) => Some((0, 3 * index as i64 - 9)),
        None => Some((0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into())),
    }
}

/// `digits` times 2^`twos` times 10^`tens`, rounded up. It is exact for any number of digits.
fn scaled_up(digits: impl DoubleEndedIterator<Item = u8>, twos: u32, tens: i64) -> u128 {
    let (mut total, mut inexact, mut carry, mut place) = (0_u128, false, 0_u128, tens);
    let mut digits = digits.rev().map(|digit| u128::from(digit - b'0'));
    while let Some(digit) = digits.next().or((carry > 0).then_some(0)) {
        carry += digit << twos;
        match (carry % 10, u32::try_from(place)) {
            (0, _) => {}
            (_, Err(_)) if place < 0 => inexact = true,
            (digit, Ok(place @ 0..30)) => total += digit * 10_u128.pow(place),
            _ => return MAX_MILLIS,
        }
        (carry, place) = (carry / 10, place + 1);
    }
    (total + u128::from(inexact)).min(MAX_MILLIS)
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let trimmed = text.trim();
        let unsigned = trimmed.strip_prefix(['+', '-']).unwrap_or(trimmed);
        let end = unsigned.find(|each: char| !each.is_ascii_digit() && each != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let is_number = !fraction.contains('.') && whole.len() + fraction.len() > 0;
        let Some((twos, tens)) = scale(suffix).filter(|_| is_number) else {
            return Err(format!("`{text:.40}` is not a quantity; write one such as 250m, 2, 512Mi or 4G"));
        };
        let millis = scaled_up(whole.bytes().chain(fraction.bytes()), twos, tens + 3 - fraction.len() as i64);
        if millis > 0 && trimmed.starts_with('-') {
            return Err(format!("`{text:.40}` is negative"));
        }
        Ok(Self { millis })
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.millis.is_multiple_of(1000) {
            return write!(f, "{}m", self.millis);
        }
        let whole = self.millis / 1000;
        let mut units = [("Ti", 40), ("Gi", 30), ("Mi", 20)].into_iter();
        match units.find(|(_, bits)| whole > 0 && whole.trailing_zeros() >= *bits) {
            Some((unit, bits)) => write!(f, "{}{unit}", whole >> bits),
            None => write!(f, "{whole}"),
        }
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Scalar;

        impl de::Visitor<'_> for Scalar {
            type Value = Quantity;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a quantity such as 250m or 512Mi")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
                text.parse().map_err(E::custom)
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_unit<E: de::Error>(self) -> Result<Quantity, E> {
                Ok(Quantity::default())
            }
        }

        deserializer.deserialize_any(Scalar)
    }
}

impl schemars::JsonSchema for Quantity {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "x-kubernetes-int-or-string": true,
            "pattern": r"^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$",
        })
    }
}
