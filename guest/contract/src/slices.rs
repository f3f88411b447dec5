//! What a slice's topology means.

use crate::{InstanceType, Shape, amount, keys, lookup};

/// The topology of a TPU host that is a slice by itself. Its cloud labels it so.
#[doc(hidden)]
pub fn lone_topology(host: &InstanceType) -> Option<&'static str> {
    let is_cubic = is_cubic(lookup(&host.labels, keys::TPU_ACCELERATOR)?);
    match (amount(&host.capacity, keys::TPU), is_cubic) {
        (1, false) => Some("1x1"),
        (4, false) => Some("2x2"),
        (8, false) => Some("2x4"),
        (4, true) => Some("2x2x1"),
        _ => None,
    }
}

/// Whether the topologies of a TPU family have three sides. The others have two.
#[doc(hidden)]
pub fn is_cubic(family: &str) -> bool {
    matches!(family, "tpu-v4-podslice" | "tpu-v5p-slice" | "tpu7x")
}

/// How many hosts of `chips_per_host` chips make up a topology such as `4x4` or `2x2x4`.
/// None if the topology is malformed, or is not a whole number of such hosts.
#[doc(hidden)]
pub fn slice_size(topology: &str, chips_per_host: i64) -> Option<u32> {
    let sides: Vec<u32> = topology.split('x').map(|side| side.parse().ok()).collect::<Option<_>>()?;
    let chips = sides.iter().try_fold(1_u32, |chips, side| chips.checked_mul(*side))?;
    let per_host = u32::try_from(chips_per_host).ok()?;
    ((2..=3).contains(&sides.len()) && chips > 0 && chips.checked_rem(per_host)? == 0).then(|| chips / per_host)
}

impl Shape {
    /// The one value that a hard node rule, in every one of its terms, demands of the label `key`.
    #[doc(hidden)]
    pub fn pinned_label(&self, key: &str) -> Option<&str> {
        self.node_rules.iter().filter(|rule| rule.weight == 0).find_map(|rule| {
            let mut pins = rule.terms.iter().map(|term| {
                let pin =
                    term.iter().find(|each| each.key == key && each.operator == "In" && each.values.len() == 1)?;
                Some(pin.values[0].as_str())
            });
            let first = pins.next()??;
            pins.all(|pin| pin == Some(first)).then_some(first)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_is_sized_by_the_chips_of_its_hosts() {
        for (topology, chips, hosts) in [
            ("1x1", 1, Some(1)),
            ("2x4", 8, Some(1)),
            ("2x4", 4, Some(2)),
            ("2x2x2", 4, Some(2)),
            ("16x16", 4, Some(64)),
            ("1x1", 4, None),
            ("4", 4, None),
            ("0x4", 4, None),
            ("4x4", 0, None),
            ("4xfour", 4, None),
            ("99999x99999x99999", 4, None),
        ] {
            assert_eq!(slice_size(topology, chips), hosts, "{topology} of {chips}");
        }
    }
}
