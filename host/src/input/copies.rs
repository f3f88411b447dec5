//! What to do when the input holds one object twice. The outcome does not depend on the order.

use std::collections::HashMap;

use bayplan_objects::{Cluster, Kind, Object};

/// Where an object was read: an index into the input's sources, and a line.
#[derive(Clone, Copy, Debug)]
pub(super) struct Origin {
    pub(super) source: usize,
    pub(super) line: usize,
}

/// Of two copies, the one of higher rank is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Rank {
    /// A manifest for something that applying it again would not remake.
    IneffectiveManifest,
    /// From a cluster, at this `resourceVersion`.
    Live(u64),
    /// A manifest: a change that is about to be applied.
    Manifest,
}

impl Rank {
    fn of(object: &Object) -> Self {
        let meta = object.meta();
        let is_made_once = matches!(
            object.kind(),
            Kind::Pod | Kind::Node | Kind::Job | Kind::JobSet | Kind::PersistentVolume | Kind::PersistentVolumeClaim
        );
        match (meta.resource_version.is_empty(), is_made_once) {
            (false, _) => Self::Live(meta.resource_version.parse().unwrap_or_default()),
            (true, true) => Self::IneffectiveManifest,
            (true, false) => Self::Manifest,
        }
    }
}

/// Remembers enough of every object to settle a second copy of it.
#[derive(Default)]
pub(super) struct Copies {
    used: HashMap<(Kind, String), Origin>,
    /// Kept so that two which conflict are caught even when a third outranks both.
    outranked: HashMap<(Kind, String, Rank), (Object, Origin)>,
}

impl Copies {
    /// Puts `object` in the cluster unless a copy outranks it. Fails with the origin of a copy that
    /// has the same rank and differs.
    pub(super) fn add(&mut self, cluster: &mut Cluster, object: Object, origin: Origin) -> Result<(), Origin> {
        let (kind, key, rank) = (object.kind(), object.key(), Rank::of(&object));
        let Some((held, held_origin)) = cluster.get(kind, &key).zip(self.used.get(&(kind, key.clone())).copied())
        else {
            self.used.insert((kind, key), origin);
            cluster.insert(object);
            return Ok(());
        };
        let held_rank = Rank::of(&held);
        if rank == held_rank {
            return if held == object { Ok(()) } else { Err(held_origin) };
        }
        if rank > held_rank {
            self.used.insert((kind, key.clone()), origin);
            self.outranked.insert((kind, key, held_rank), (held, held_origin));
            cluster.insert(object);
            return Ok(());
        }
        let (peer, peer_origin) = self.outranked.entry((kind, key, rank)).or_insert_with(|| (object.clone(), origin));
        if *peer == object { Ok(()) } else { Err(*peer_origin) }
    }

    pub(super) fn origin(&self, kind: Kind, key: &str) -> Option<Origin> {
        self.used.get(&(kind, key.to_owned())).copied()
    }

    /// How many copies gave way to another.
    pub(super) fn outranked(&self) -> usize {
        self.outranked.len()
    }
}
