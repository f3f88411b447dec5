//! Counts what anti-affinity, host ports and spreads over nodes limit on one machine.

/// The counters of the one machine that is being loaded.
pub(super) struct Crowding {
    /// For each counter, its count and its cap.
    state: Vec<(u32, u32)>,
    touched: Vec<u32>,
}

impl Crowding {
    pub(super) fn new(counters: usize) -> Self {
        Self { state: vec![(0, u32::MAX); counters], touched: Vec::new() }
    }

    /// How many more copies of something with these marks and caps the machine can take.
    #[inline(always)]
    pub(super) fn allows(&self, marks: &[u32], caps: &[(u32, u32)]) -> u32 {
        let mut most = u32::MAX;
        for &counter in marks {
            let (count, cap) = self.state[counter as usize];
            most = most.min(cap.saturating_sub(count));
        }
        for &(counter, cap) in caps {
            let Some(spare) = cap.checked_sub(self.state[counter as usize].0) else { return 0 };
            if spare < most && marks.contains(&counter) {
                most = spare;
            }
        }
        most
    }

    #[inline(always)]
    pub(super) fn add(&mut self, marks: &[u32], caps: &[(u32, u32)], copies: u32) {
        for &counter in marks {
            self.state[counter as usize].0 += copies;
            self.touched.push(counter);
        }
        for &(counter, cap) in caps {
            let state = &mut self.state[counter as usize];
            state.1 = state.1.min(cap);
            self.touched.push(counter);
        }
    }

    /// Whether an empty machine can take all of these (marks, caps, copies).
    pub(super) fn allows_together<'a>(
        &mut self,
        mut load: impl Iterator<Item = (&'a [u32], &'a [(u32, u32)], u32)>,
    ) -> bool {
        self.clear();
        load.all(|(marks, caps, copies)| {
            let allowed = self.allows(marks, caps) >= copies;
            self.add(marks, caps, copies);
            allowed
        })
    }

    pub(super) fn clear(&mut self) {
        self.touched.drain(..).for_each(|counter| self.state[counter as usize] = (0, u32::MAX));
    }
}

/// How many copies of something with these marks and caps an empty machine can take.
pub(super) fn allowed_alone(marks: &[u32], caps: &[(u32, u32)]) -> u32 {
    caps.iter().filter(|(counter, _)| marks.contains(counter)).map(|(_, cap)| *cap).min().unwrap_or(u32::MAX)
}
