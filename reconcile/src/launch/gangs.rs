//! The Launches of a gang are given back together unless all of them come up.

use std::collections::BTreeMap;

use super::{GiveBack, Launches, Transition};
use crate::turn::Turn;

#[derive(Default)]
struct Census {
    staying: u32,
    has_opened: bool,
}

impl Launches {
    /// One may have failed, or a leader may have stopped before it had recorded them all.
    pub(super) fn give_back_broken_gangs(&mut self, cx: &mut Turn) {
        let unopened = Vec::from_iter(self.in_flight().filter_map(|it| Some((it.clone(), it.spec.gang.clone()?))));
        let mut gangs = BTreeMap::<String, Census>::new();
        for launch in self.all().take_while(|_| !unopened.is_empty()) {
            let Some(gang) = &launch.spec.gang else { continue };
            let census = gangs.entry(gang.id.clone()).or_default();
            census.staying += u32::from(launch.is_staying());
            census.has_opened |= launch.status.opened_at.is_some();
        }
        for (launch, gang) in unopened {
            if gangs.get(&gang.id).is_some_and(|it| it.staying < gang.launch_count && !it.has_opened) {
                self.transition(&launch, Transition::GiveBack(GiveBack::PartOfGang(gang.name)), cx);
            }
        }
    }
}
