//! What running nodes have shown of those to come. A controller keeps it, so that it outlasts the last such node.
//!
//! This is the `lessons` key of the stored state.

use std::collections::BTreeMap;

use bayplan_contract::{Duration, InstanceType, Pairs, Resources, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Device, devices_of};

pub(crate) const DAY: Duration = 86_400_000;

/// All that has been learnt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lessons {
    pub(crate) pools: BTreeMap<String, PoolLessons>,
    /// For each label that is another name for the zone: the zone of each of its values.
    pub(crate) zone_labels: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PoolLessons {
    /// The node class and the device settings that they hold for.
    pub(crate) class: String,
    /// By instance type, or [`bayplan_contract::ANY_TYPE`].
    pub(crate) types: BTreeMap<String, Lesson>,
    /// What each static pod requests.
    pub(crate) static_pods: BTreeMap<String, Resources>,
}

/// How a pool's nodes of one type differ from the catalog.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Lesson {
    pub(crate) node: String,
    /// The day on which a node last showed it, which seldom changes what is stored.
    pub(crate) day: i64,
    pub(crate) allocatable: Resources,
    pub(crate) labels: Pairs,
    /// Labels that were expected and did not come, as `KEY=VALUE`, with when that showed.
    pub(crate) refuted: BTreeMap<String, Timestamp>,
    /// What their ResourceSlices hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) devices: Vec<Device>,
}

impl Lesson {
    pub(crate) fn is_empty(&self) -> bool {
        self.allocatable.is_empty() && self.labels.is_empty() && self.refuted.is_empty() && self.devices.is_empty()
    }

    /// About how many bytes it takes as JSON.
    fn size(&self) -> usize {
        let labels = self.labels.iter().map(|(key, value)| key.len() + value.len());
        let others = self.allocatable.iter().map(|(name, _)| name).chain(self.refuted.keys()).map(|it| it.len() + 16);
        labels.chain(others).map(|length| length + 8).sum::<usize>()
            + self.node.len()
            + 100
            + serde_json::json!(self.devices).to_string().len()
    }
}

impl Lessons {
    pub(crate) fn devices(&self, pool: &str, instance_type: &str) -> &[Device] {
        self.pools.get(pool).and_then(|pool| pool.types.get(instance_type)).map_or(&[], |lesson| &lesson.devices)
    }

    /// The devices that a pool's new node of a type will publish. `implied` is as for [`devices_of`].
    pub fn devices_or_listed(&self, pool: &str, listed: &InstanceType, implied: bool) -> Vec<Device> {
        match self.devices(pool, &listed.name) {
            [] => devices_of(listed, implied),
            learnt => learnt.to_vec(),
        }
    }

    /// The most recent lessons that fit in about so many bytes.
    pub fn within(&self, bytes: usize) -> Self {
        let all = self.pools.iter().flat_map(|(pool, of_pool)| of_pool.types.iter().map(move |each| (pool, each)));
        let mut all: Vec<_> = all.collect();
        all.sort_by_key(|(_, (_, lesson))| std::cmp::Reverse(lesson.day));
        let (mut kept, mut size) = (self.clone(), 0);
        for (pool, (name, lesson)) in all {
            size += lesson.size();
            if size > bytes {
                kept.pools.get_mut(pool).map(|pool| pool.types.remove(name));
            }
        }
        kept
    }
}
