//! One allocation for each distinct set of sites. Sets grow with the pools, and most groups share theirs.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::planner::bits::Bits;

/// A set lives as long as this does, so its address stands for its members.
#[derive(Default)]
pub(in crate::planner) struct Sets {
    all: RefCell<FxHashSet<Rc<Bits>>>,
    intersections: RefCell<FxHashMap<[*const Bits; 2], Rc<Bits>>>,
}

impl Sets {
    pub(in crate::planner) fn intern(&self, bits: Bits) -> Rc<Bits> {
        let mut all = self.all.borrow_mut();
        all.get(&bits).cloned().unwrap_or_else(|| {
            let shared = Rc::new(bits);
            all.insert(shared.clone());
            shared
        })
    }

    /// The intersection of two sets that came from here.
    pub(in crate::planner) fn and(&self, one: &Rc<Bits>, other: &Rc<Bits>) -> Rc<Bits> {
        let mut known = self.intersections.borrow_mut();
        known.entry([one, other].map(Rc::as_ptr)).or_insert_with(|| self.intern(one.and(other))).clone()
    }
}
