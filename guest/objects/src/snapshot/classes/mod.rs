//! What a pool's node class makes of the catalog: which offerings it can launch, and what their nodes are like.

mod sizes;

use std::collections::{BTreeMap, BTreeSet};

use bayplan_contract::internal::{ABSENT_NODE_POOL, KARPENTER_POOL, set_amount};
use bayplan_contract::words::capacity;
use bayplan_contract::{
    ANY_TYPE, InstanceType, Offering, Pairs, Requirement, Resources, Snapshot, amount, keys, lookup, set_pair,
};

use super::Sources;
use super::instance_types::position;
use crate::model::node_class::{Family, NodeClass, WINDOWS_BUILD};
use crate::{Cluster, Node, Options, Pool, Warning};

const WINDOWS: &str = "windows";

fn requirement<'a>(key: &str, operator: &str, values: impl IntoIterator<Item = &'a str>) -> Requirement {
    let values = BTreeSet::from_iter(values).into_iter().map(str::to_owned).collect();
    Requirement { key: key.to_owned(), operator: operator.to_owned(), values }
}

impl Cluster {
    /// The labels that every node of the pool gets from Karpenter or from its class.
    fn implied_labels(&self, pool: &Pool) -> Pairs {
        let (template, mut labels) = (&pool.spec.template, Pairs::new());
        let mut imply = |key: &str, value: &str| set_pair(&mut labels, key, value);
        let (class, node_pool) = (template.spec.node_class_ref.as_ref(), template.metadata.labels.get(KARPENTER_POOL));
        let is_auto_mode = class.is_some_and(|class| class.group == "eks.amazonaws.com");
        if is_auto_mode || node_pool.is_some() || class.is_some_and(|class| class.group.starts_with("karpenter.")) {
            imply(KARPENTER_POOL, node_pool.map_or(ABSENT_NODE_POOL, String::as_str));
            imply("karpenter.sh/initialized", "true");
            imply("karpenter.sh/registered", "true");
        }
        if let Some(class) = class.filter(|_| is_auto_mode) {
            imply("eks.amazonaws.com/compute-type", "auto");
            imply("eks.amazonaws.com/nodeclass", &class.name);
        }
        if let Some(class) = class.filter(|class| class.kind == "EC2NodeClass") {
            imply("karpenter.k8s.aws/ec2nodeclass", &class.name);
        }
        if let Some(Family::Windows(build)) = self.class_of(pool).map(NodeClass::family) {
            imply(WINDOWS_BUILD, build);
        }
        labels
    }

    fn assumes_disk(&self, options: &Options) -> bool {
        self.instance_types.is_empty() && options.disk_gib.is_none()
    }

    /// A type of the catalog as it comes up in a pool, going by the pool's node class.
    pub fn as_launched(&self, pool: &Pool, listed: &InstanceType, options: &Options) -> InstanceType {
        let mut launched = listed.clone();
        self.implied_labels(pool).iter().for_each(|(key, value)| set_pair(&mut launched.labels, key, value));
        let Some(class) = self.class_of(pool) else { return launched };
        if matches!(class.family(), Family::Windows(_)) {
            set_pair(&mut launched.labels, keys::OS, WINDOWS);
        }
        for (name, offered) in class.offered(listed, self.assumes_disk(options)) {
            set_amount(&mut launched.allocatable, &name, offered);
            set_amount(&mut launched.capacity, &name, offered.max(amount(&listed.capacity, &name)));
        }
        launched
    }
}

impl NodeClass {
    /// What keeps a pool to the offerings that it can launch. A part of its status that is empty says nothing.
    fn requirements(&self, types: &[InstanceType]) -> Vec<Requirement> {
        let images = Vec::from_iter(self.status.amis.iter().map(|image| image.requirements()));
        let has_image = |listed: &&InstanceType| {
            // In a type that was written by hand, a label that is missing says nothing.
            let is_terse = lookup(&listed.labels, "karpenter.k8s.aws/instance-family").is_none();
            let meets = |it: &Requirement| {
                let value = lookup(&listed.labels, &it.key);
                it.admits(value) || is_terse && value.is_none()
            };
            let suits = |image: &Vec<Requirement>| image.iter().all(meets);
            let is_excluded = match self.family() {
                Family::Windows(_) => lookup(&listed.labels, keys::ARCH) == Some("arm64"),
                Family::AmazonLinux2023 => listed.name.starts_with("a1."),
                _ => false,
            };
            !is_excluded && (images.is_empty() || images.iter().any(suits))
        };
        let (others, ec2): (Vec<_>, Vec<_>) =
            types.iter().partition(|it| lookup(&it.labels, keys::TPU_ACCELERATOR).is_some());
        let (served, unserved): (Vec<_>, Vec<_>) = ec2.into_iter().partition(has_image);
        let covered = BTreeSet::from_iter(served.iter().map(|listed| lookup(&listed.labels, keys::ARCH)));
        let (singly, by_arch): (Vec<_>, Vec<_>) = unserved.into_iter().partition(|listed| {
            let arch = lookup(&listed.labels, keys::ARCH);
            arch.is_none() || covered.contains(&arch)
        });
        let is_reserved = |offering: &Offering| offering.capacity_type == capacity::RESERVED;
        let lacks_reservations = self.zones().next().is_some()
            && self.reservations().next().is_none()
            && types.iter().flat_map(|listed| &listed.offerings).any(is_reserved);
        let mut requirements = vec![
            requirement(keys::ZONE, "In", self.zones()),
            requirement(keys::ARCH, "NotIn", by_arch.iter().filter_map(|listed| lookup(&listed.labels, keys::ARCH))),
            requirement(keys::INSTANCE_TYPE, "NotIn", singly.iter().map(|listed| listed.name.as_str())),
            requirement(keys::CAPACITY_TYPE, "NotIn", lacks_reservations.then_some(capacity::RESERVED)),
        ];
        requirements.retain(|requirement| !requirement.values.is_empty());
        requirements.extend(others.first().map(|_| requirement(keys::TPU_ACCELERATOR, "DoesNotExist", [])));
        requirements
    }
}

impl Sources<'_> {
    /// Tells the snapshot's pools of their classes. What their running nodes teach comes after, and outranks it.
    pub(super) fn apply_classes(&self, snapshot: &mut Snapshot, warnings: &mut Vec<Warning>) {
        let (types, mut known) = (&mut snapshot.instance_types, BTreeMap::new());
        for (record, pool) in snapshot.pools.iter_mut().zip(self.pools.values()) {
            record.set_learnt(ANY_TYPE, None, &Resources::new(), &self.cluster.implied_labels(pool));
            let Some(class) = self.cluster.class_of(pool) else { continue };
            let name = &class.meta.name;
            let (requirements, sizes) = known.entry(name).or_insert_with(|| {
                warnings.extend(class.unread_field().map(|field| Warning::UnreadFigure { class: name.clone(), field }));
                let sizes = types.iter().map(|listed| class.offered(listed, self.cluster.assumes_disk(self.options)));
                (class.requirements(types), Vec::from_iter(sizes))
            });
            record.requirements.extend(requirements.iter().cloned());
            if let Some(why) = class.fault() {
                record
                    .closed
                    .get_or_insert_with(|| format!("has the node class {name}, which is not ready: {why:.200}"));
            }
            if matches!(class.family(), Family::Windows(_)) {
                record.set_operating_system(WINDOWS);
            }
            resize(record, types, sizes);
        }
    }

    /// Adds an offering for the classes' capacity reservations of each type and zone, where their size is known.
    pub(super) fn add_reservations(&self, types: &mut [InstanceType], warnings: &mut Vec<Warning>) {
        let classes = self.pools.values().filter_map(|pool| self.cluster.class_of(pool));
        let mut places = BTreeMap::<_, BTreeSet<_>>::new();
        for each in classes.flat_map(NodeClass::reservations) {
            places.entry((&each.instance_type, &each.availability_zone)).or_default().insert(&each.id);
        }
        for ((name, zone), ids) in places {
            let Some(listed) = position(types, name).map(|index| &mut types[index]) else { continue };
            if listed.offerings.iter().any(|it| it.zone == *zone && it.capacity_type == capacity::RESERVED) {
                continue;
            }
            let size = |id: &&String| self.history.regional.as_ref()?.reservations.get(*id).copied();
            let Some(count) = ids.iter().filter_map(size).reduce(u32::saturating_add) else {
                warnings.extend(ids.first().map(|id| Warning::UncountedReservation((*id).clone())));
                continue;
            };
            let capacity_type = capacity::RESERVED.to_owned();
            listed.offerings.push(Offering { zone: zone.clone(), capacity_type, price: Some(0.0), available: true });
            listed.set_count(zone, capacity::RESERVED, count);
        }
    }

    /// How a node differs from one that its pool's class would make now.
    pub(super) fn class_drift(&self, node: &Node, pool: &Pool) -> Option<String> {
        let wanted = pool.spec.template.spec.node_class_ref.as_ref()?;
        match node.meta.annotation(crate::NODE_CLASS_ANNOTATION) {
            Some(was) if was != wanted.to_string() => {
                Some(format!("its node class is {was}, and its pool's is {wanted}"))
            }
            _ => self.cluster.class_of(pool)?.drift(self.claims.get(node.meta.name.as_str())?),
        }
    }
}

/// Gives the pool each size that differs from the catalog's: once, if all the types that it may use agree on it.
fn resize(pool: &mut bayplan_contract::Pool, types: &mut [InstanceType], sizes: &[Resources]) {
    let may_use = |listed: &InstanceType| {
        let mut requirements = pool.requirements.iter().filter(|requirement| requirement.key != keys::OS);
        requirements.all(|it| lookup(&listed.labels, &it.key).is_none_or(|value| it.admits(Some(value))))
    };
    let mut used = Vec::from_iter(types.iter_mut().zip(sizes).filter(|(listed, _)| may_use(listed)));
    let mut common = used.first().map(|(_, size)| (*size).clone()).unwrap_or_default();
    common.retain(|figure| used.iter().all(|(_, size)| size.contains(figure)));
    let mut shared = Resources::new();
    for (listed, size) in &mut used {
        let usual = listed.listed_allocatable().into_owned();
        let mut own = Resources::new();
        for figure @ (name, offered) in size.iter().filter(|(name, offered)| *offered != amount(&usual, name)) {
            set_amount(if common.contains(figure) { &mut shared } else { &mut own }, name, *offered);
            listed.shrink_to(name, *offered);
        }
        pool.set_learnt(&listed.name, None, &own, &Pairs::new());
    }
    pool.set_learnt(ANY_TYPE, None, &shared, &Pairs::new());
}
