//! Room and need as the searches for loads see them.

/// How many of a machine's resources the search looks at: its tightest. `stock` checks them all.
pub(super) const LANES: usize = 4;

/// One amount for each lane.
pub(super) type Amounts = [f64; LANES];

/// How many copies of `need` fit in `room`.
pub(super) fn copies_in(need: &Amounts, room: &Amounts) -> u32 {
    let limit = |most: f64, lane: usize| if need[lane] * most > room[lane] { room[lane] / need[lane] } else { most };
    (0..LANES).fold(f64::from(u32::MAX), limit) as u32
}

pub(super) fn take(room: &mut Amounts, need: &Amounts, copies: f64) {
    (0..LANES).for_each(|lane| room[lane] -= need[lane] * copies);
}
