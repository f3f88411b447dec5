//! One independent part of a packing, cut down to the machines and counters that matter.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Bin, Bits, Item, Machine, add_scaled, fits};

/// Added to every machine's cost, so that of two equally cheap fleets the smaller wins, and no cost is zero.
const COST_OF_A_MACHINE: f64 = 1e-6;

pub(super) struct Piece<'a> {
    item: usize,
    pub(super) need: &'a [i64],
    pub(super) count: u32,
    /// Which set of machines it may go on: an index into each `Kind::serves`.
    pub(super) set: usize,
    pub(super) marks: Vec<u32>,
    pub(super) caps: Vec<(u32, u32)>,
}

/// A machine that no cheaper one can stand in for.
pub(super) struct Kind {
    machine: usize,
    pub(super) cost: f64,
    pub(super) room: Vec<i64>,
    pub(super) serves: Bits,
    /// The kinds of the same cost and room, such as one type in several zones. Only the first of them has this list.
    pub(super) twins: Vec<usize>,
}

pub(super) struct Problem<'a> {
    pub(super) pieces: Vec<Piece<'a>>,
    /// Ascending by cost.
    pub(super) kinds: Vec<Kind>,
    /// How many counters the pieces' marks and caps refer to.
    pub(super) counters: usize,
    /// By set: a number that it shares with the sets that differ from it only in which twins they allow.
    pub(super) families: Vec<usize>,
}

impl<'a> Problem<'a> {
    /// Divides the items into parts that share no machine.
    pub(super) fn split(items: &[Item<'a>], machines: &[Machine], usable: &Bits) -> Vec<Self> {
        let mut ids: FxHashMap<*const Bits, usize> = FxHashMap::default();
        let mut sets: Vec<(Rc<Bits>, Vec<usize>)> = Vec::new();
        for (index, item) in items.iter().enumerate().filter(|(_, item)| item.count > 0) {
            let id = *ids.entry(Rc::as_ptr(&item.machines)).or_insert_with(|| {
                let is_whole = usable.covers(&item.machines);
                sets.push((
                    if is_whole { item.machines.clone() } else { item.machines.and(usable).into() },
                    Vec::new(),
                ));
                sets.len() - 1
            });
            sets[id].1.push(index);
        }
        let mut parts: Vec<(Bits, Vec<usize>)> = Vec::new();
        for (id, (set, _)) in sets.iter().enumerate() {
            let (mut union, mut members) = (Bits::clone(set), Vec::new());
            for (other, others) in parts.extract_if(.., |(other, _)| other.intersects(set)) {
                union.add(&other);
                members.extend(others);
            }
            members.push(id);
            parts.push((union, members));
        }
        let part = |(union, members): &(Bits, Vec<usize>)| {
            Self::new(items, machines, union, &members.iter().map(|&id| &sets[id]).collect::<Vec<_>>())
        };
        parts.iter().map(part).filter(|problem| !problem.pieces.is_empty()).collect()
    }

    fn new(items: &[Item<'a>], machines: &[Machine], union: &Bits, sets: &[&(Rc<Bits>, Vec<usize>)]) -> Self {
        let mut pieces = Vec::new();
        for (set, (_, members)) in sets.iter().enumerate() {
            pieces.extend(members.iter().map(|&item| {
                let Item { need, count, marks, caps, .. } = &items[item];
                Piece { item, need, count: *count, set, marks: marks.clone(), caps: caps.clone() }
            }));
        }
        let mut demand = vec![0; pieces.first().map_or(0, |piece| piece.need.len())];
        pieces.iter().for_each(|piece| add_scaled(&mut demand, piece.need, piece.count.into()));

        let mut kinds: Vec<Kind> = Vec::new();
        let (mut room, mut serves) = (demand.clone(), Bits::empty(sets.len()));
        let mut cheapest_first = Vec::from_iter(union.iter());
        cheapest_first.sort_by(|&a, &b| machines[a].cost.total_cmp(&machines[b].cost));
        for machine in cheapest_first {
            // Room beyond the whole demand is worth nothing, which leaves few kinds for a small packing.
            for ((room, offered), demand) in room.iter_mut().zip(&*machines[machine].room).zip(&demand) {
                *room = (*offered).clamp(0, *demand);
            }
            for (set, (members, _)) in sets.iter().enumerate() {
                if members.has(machine) { serves.insert(set) } else { serves.remove(set) }
            }
            if !kinds.iter().rev().any(|kind| fits(&room, &kind.room) && kind.serves.covers(&serves)) {
                let cost = machines[machine].cost + COST_OF_A_MACHINE;
                let index = kinds.len();
                kinds.push(Kind { machine, cost, room: room.clone(), serves: serves.clone(), twins: Vec::new() });
                let alike =
                    kinds.iter_mut().rev().take_while(|kind| kind.cost == cost).filter(|kind| kind.room == room);
                alike.last().into_iter().for_each(|first| first.twins.push(index));
            }
        }
        pieces.retain(|piece| kinds.iter().any(|kind| kind.takes(piece)));
        let counters = keep_binding_counters(&mut pieces);
        let families = families(&kinds, sets.len());
        Self { pieces, kinds, counters, families }
    }

    /// The cheapest kind that holds a load, caps aside.
    pub(super) fn cheapest_for(&self, load: &[(usize, u32)]) -> Option<usize> {
        let mut need = vec![0; self.pieces[load.first()?.0].need.len()];
        load.iter().for_each(|&(piece, copies)| add_scaled(&mut need, self.pieces[piece].need, copies.into()));
        self.kinds.iter().position(|kind| {
            fits(&need, &kind.room) && load.iter().all(|&(piece, _)| kind.serves.has(self.pieces[piece].set))
        })
    }

    pub(super) fn cost(&self, bins: &[Bin]) -> f64 {
        bins.iter().map(|bin| self.kinds[bin.machine].cost).sum()
    }

    /// Restates a bin of kinds and pieces in the caller's machines and items.
    pub(super) fn export(&self, mut bin: Bin) -> Bin {
        bin.machine = self.kinds[bin.machine].machine;
        bin.load.iter_mut().for_each(|(piece, _)| *piece = self.pieces[*piece].item);
        bin
    }
}

impl Kind {
    pub(super) fn takes(&self, piece: &Piece<'_>) -> bool {
        fits(piece.need, &self.room) && self.serves.has(piece.set)
    }
}

fn families(kinds: &[Kind], sets: usize) -> Vec<usize> {
    let mut ids: FxHashMap<Bits, usize> = FxHashMap::default();
    let family = |set: usize| {
        let served =
            Bits::from_fn(kinds.len(), |first| kinds[first].twins.iter().any(|&twin| kinds[twin].serves.has(set)));
        *ids.entry(served).or_insert(set)
    };
    (0..sets).map(family).collect()
}

/// Drops caps that all the pieces together could not exceed, and numbers the other counters from zero.
fn keep_binding_counters(pieces: &mut [Piece<'_>]) -> usize {
    let mut totals: FxHashMap<u32, u32> = FxHashMap::default();
    for piece in pieces.iter() {
        piece.marks.iter().for_each(|&counter| *totals.entry(counter).or_default() += piece.count);
    }
    let mut ids: FxHashMap<u32, u32> = FxHashMap::default();
    for piece in pieces.iter_mut() {
        piece.caps.retain(|(counter, cap)| totals.get(counter).is_some_and(|total| total > cap));
        for (counter, _) in &mut piece.caps {
            let next = ids.len() as u32;
            *counter = *ids.entry(*counter).or_insert(next);
        }
    }
    for piece in pieces {
        piece.marks = piece.marks.iter().filter_map(|counter| ids.get(counter).copied()).collect();
    }
    ids.len()
}
