//! Pods that get their nodes together, and pods that stand for room rather than for work. It travels in `extensions`.

use crate::{Move, PodGroup, lookup, set_pair};

/// Of a group or a move: the gang's name.
const GANG: &str = "gang";
const GANG_SIZE: &str = "gang-size";
const GANG_DOMAIN: &str = "gang-domain";
const STANDS_IN_FOR: &str = "stands-in-for";
const HEADROOM: &str = "headroom";
const BUYS_NOTHING: &str = "buys-nothing";

/// Pods of which too few are of no use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gang<'a> {
    /// Such as `PodGroup default/train`.
    pub name: &'a str,
    /// How many of its pods must have a node, those that are bound included.
    pub size: u32,
    /// The label of which all its nodes must have one value. Its shapes have a pod affinity that says the same.
    pub domain: Option<&'a str>,
}

impl PodGroup {
    /// The gang that its pods belong to. The pods of a TPU slice have a `job` instead.
    pub fn gang(&self) -> Option<Gang<'_>> {
        let get = |key| lookup(&self.extensions, key);
        Some(Gang { name: get(GANG)?, size: get(GANG_SIZE)?.parse().ok()?, domain: get(GANG_DOMAIN) })
    }

    /// If its pods do not exist: what asks for their room, such as `CapacityBuffer default/spare`.
    pub fn stands_in_for(&self) -> Option<&str> {
        lookup(&self.extensions, STANDS_IN_FOR)
    }

    /// Whether its pods stand for spare room, which any real pod may take and which can move at no cost.
    pub fn is_headroom(&self) -> bool {
        lookup(&self.extensions, HEADROOM).is_some()
    }

    /// Why its waiting pods may only use room that is there, as a phrase that follows "it".
    pub fn buys_nothing(&self) -> Option<&str> {
        lookup(&self.extensions, BUYS_NOTHING)
    }

    #[doc(hidden)]
    pub fn set_gang(&mut self, gang: Gang<'_>) {
        set_pair(&mut self.extensions, GANG, gang.name);
        set_pair(&mut self.extensions, GANG_SIZE, &gang.size.to_string());
        gang.domain.into_iter().for_each(|key| set_pair(&mut self.extensions, GANG_DOMAIN, key));
    }

    #[doc(hidden)]
    pub fn set_stand_in(&mut self, owner: &str, is_headroom: bool) {
        set_pair(&mut self.extensions, STANDS_IN_FOR, owner);
        is_headroom.then(|| set_pair(&mut self.extensions, HEADROOM, ""));
    }

    #[doc(hidden)]
    pub fn set_buys_nothing(&mut self, why: &str) {
        set_pair(&mut self.extensions, BUYS_NOTHING, why);
    }
}

impl Move {
    /// The gang that it buys for. Its launches open together, or are given back together.
    pub fn gang(&self) -> Option<&str> {
        lookup(&self.extensions, GANG)
    }

    /// Says so. A move that buys for a gang must give all of it nodes.
    pub fn set_gang(&mut self, name: &str) {
        set_pair(&mut self.extensions, GANG, name);
    }
}
