//! Lays out a planner's answer as the canonical ABI has it in a guest's memory.

use bayplan::contract::{Choice, Decisions, Launch, Move, Placement, PodNote, Removal};

/// The bytes, from address 0, of `result<decisions, string>`.
pub(super) fn answer(answer: Result<&Decisions, &str>) -> Vec<u8> {
    const SIZE: usize = 72;
    let mut memory = Memory(vec![0; SIZE]);
    let words = match answer {
        Ok(decisions) => [vec![0, 0], memory.decisions(decisions)].concat(),
        Err(message) => [vec![1, 0], memory.text(message)].concat(),
    };
    memory.0.splice(..words.len() * 4, words.into_iter().flat_map(u32::to_le_bytes));
    memory.0
}

/// Each method stores what a value points to, and returns the value's own 32-bit words.
struct Memory(Vec<u8>);

impl Memory {
    fn store(&mut self, bytes: impl IntoIterator<Item = u8>, count: usize) -> Vec<u32> {
        let address = self.0.len().next_multiple_of(4);
        self.0.resize(address, 0);
        self.0.extend(bytes);
        vec![address as u32, count as u32]
    }

    fn text(&mut self, text: &str) -> Vec<u32> {
        self.store(text.bytes(), text.len())
    }

    fn list<T>(&mut self, items: &[T], each: impl Fn(&mut Self, &T) -> Vec<u32>) -> Vec<u32> {
        let words: Vec<u32> = items.iter().flat_map(|item| each(self, item)).collect();
        self.store(words.into_iter().flat_map(u32::to_le_bytes), items.len())
    }

    fn ids(&mut self, ids: &[u32]) -> Vec<u32> {
        self.list(ids, |_, id| vec![*id])
    }

    fn lines(&mut self, lines: &[String]) -> Vec<u32> {
        self.list(lines, |memory, line| memory.text(line))
    }

    fn pairs(&mut self, pairs: &[(String, String)]) -> Vec<u32> {
        self.list(pairs, |memory, (key, value)| [memory.text(key), memory.text(value)].concat())
    }

    fn choice(&mut self, choice: &Choice) -> Vec<u32> {
        [self.text(&choice.instance_type), self.text(&choice.zone), self.text(&choice.capacity_type)].concat()
    }

    fn launch(&mut self, launch: &Launch) -> Vec<u32> {
        [
            self.text(&launch.pool),
            self.choice(&launch.choice),
            self.list(&launch.alternatives, Self::choice),
            self.pairs(&launch.labels),
            self.ids(&launch.pods),
            self.text(&launch.reason),
        ]
        .concat()
    }

    fn placement(&mut self, placement: &Placement) -> Vec<u32> {
        [self.text(&placement.node), self.ids(&placement.pods)].concat()
    }

    fn removal(&mut self, removal: &Removal) -> Vec<u32> {
        [self.text(&removal.node), self.text(&removal.cause), self.text(&removal.reason)].concat()
    }

    fn step(&mut self, step: &Move) -> Vec<u32> {
        [
            self.list(&step.launches, Self::launch),
            self.list(&step.placements, Self::placement),
            self.list(&step.removals, Self::removal),
            vec![step.slice.is_some().into()],
            self.text(step.slice.as_deref().unwrap_or_default()),
            self.pairs(&step.extensions),
        ]
        .concat()
    }

    fn note(&mut self, note: &PodNote) -> Vec<u32> {
        [self.ids(&note.pods), self.text(&note.reason)].concat()
    }

    fn decisions(&mut self, decisions: &Decisions) -> Vec<u32> {
        let wake_at = decisions.wake_at.unwrap_or_default();
        [
            self.list(&decisions.moves, Self::step),
            self.list(&decisions.unplaced, Self::note),
            self.list(&decisions.ignored, Self::note),
            self.list(&decisions.pod_explanations, |memory, (id, lines)| [vec![*id], memory.lines(lines)].concat()),
            self.list(&decisions.node_explanations, |memory, (name, lines)| {
                [memory.text(name), memory.lines(lines)].concat()
            }),
            vec![decisions.wake_at.is_some().into(), 0, wake_at as u32, (wake_at >> 32) as u32],
            self.pairs(&decisions.extensions),
        ]
        .concat()
    }
}
