//! A snapshot as one rule sees it.

use bayplan_contract::details::Owner;
use bayplan_contract::internal::is_accelerator;
use bayplan_contract::rulings::{NO_POD, OfferIds};
use bayplan_contract::words::phase;
use bayplan_contract::{Node, OfferedLabels, Pairs, PodGroup, Resources, Snapshot, Timestamp, amount, keys, lookup};
use indexmap::IndexSet;
use jiff::tz::TimeZone;

use super::wit;

pub(super) const GIB: f64 = (1_u64 << 30) as f64;

/// What the pools could launch, by ascending id.
pub(super) struct Offers<'a>(pub(super) Vec<Offered<'a>>);

pub(super) struct Offered<'a> {
    pub(super) id: u32,
    labels: OfferedLabels<'a>,
    size: wit::Size,
    /// As the rules so far have left it.
    price: Option<f64>,
}

impl<'a> Offers<'a> {
    pub(super) fn new(snapshot: &'a Snapshot) -> Self {
        let (ids, mut offers) = (OfferIds::new(snapshot), Vec::new());
        for (pool_index, pool) in snapshot.pools.iter().enumerate() {
            // A launch picks its label choices later, so they rule nothing out here.
            let fixed = pool.requirements.iter().filter(|it| pool.label_choices.iter().all(|(key, _)| *key != it.key));
            let (of_offering, of_type): (Vec<_>, Vec<_>) =
                fixed.partition(|it| it.key == keys::ZONE || it.key == keys::CAPACITY_TYPE);
            for (type_index, instance_type) in snapshot.instance_types.iter().enumerate() {
                let all = instance_type.offerings.iter().map(|offering| OfferedLabels {
                    pool,
                    instance_type,
                    offering,
                    extra: &[],
                });
                if all.clone().next().is_none_or(|first| !of_type.iter().all(|it| it.admits(first.get(&it.key)))) {
                    continue;
                }
                let size = size(&instance_type.capacity);
                let allowed =
                    all.enumerate().filter(|(_, it)| of_offering.iter().all(|rule| rule.admits(it.get(&rule.key))));
                offers.extend(allowed.map(|(index, labels)| Offered {
                    id: ids.of(pool_index, type_index, index),
                    labels,
                    size,
                    price: labels.offering.price,
                }));
            }
        }
        Self(offers)
    }

    pub(super) fn reprice(&mut self, prices: &[(u32, f64)]) {
        for (id, price) in prices {
            if let Ok(index) = self.0.binary_search_by_key(id, |offer| offer.id) {
                self.0[index].price = Some(*price);
            }
        }
    }
}

/// A question, and what its indexes stand for.
pub(super) struct Asked {
    pub(super) question: wit::Question,
    /// By entry of `question.pods`.
    pub(super) groups: Vec<Vec<u32>>,
}

impl Asked {
    /// Its settings and data are left empty.
    pub(super) fn new(
        snapshot: &Snapshot,
        offers: &Offers<'_>,
        needs: &wit::Needs,
        clock: (Timestamp, &TimeZone),
    ) -> Self {
        let mut sorted = SortedPods::new(snapshot, needs);
        let (nodes, requested) = (sorted.settle(snapshot, needs, clock.0), sorted.requested());
        let offer = |&Offered { labels, size, price, .. }: &Offered<'_>| wit::Offer {
            pool: labels.pool.name.clone(),
            instance_type: labels.instance_type.name.clone(),
            zone: labels.offering.zone.clone(),
            capacity_type: labels.offering.capacity_type.clone(),
            price,
            list_price: labels.offering.price,
            size,
            labels: pick(&needs.node_labels, |key| labels.get(key)),
        };
        let pool = |name: &String| wit::Pool {
            name: name.clone(),
            totals: totals(snapshot.nodes.iter().filter(|node| node.pool.as_ref() == Some(name))),
        };
        let pods = sorted.pods.iter().map(|it| it.running + it.waiting).sum();
        let question = wit::Question {
            settings: String::new(),
            data: String::new(),
            time: time(clock),
            fleet: wit::Fleet { totals: totals(snapshot.nodes.iter()), pods, requested },
            pods: sorted.pods,
            offers: offers.0.iter().map(offer).collect(),
            nodes,
            pools: snapshot.pools.iter().map(|it| pool(&it.name)).collect(),
            extensions: Vec::new(),
        };
        Self { question, groups: sorted.groups }
    }
}

/// The pods, with the groups that the rule cannot tell apart as one entry.
struct SortedPods {
    pods: Vec<wit::Pods>,
    groups: Vec<Vec<u32>>,
    /// By group. None for those that go with their node.
    entries: Vec<Option<u32>>,
}

/// All that a rule sees of a group.
#[derive(PartialEq, Eq, Hash, Default)]
struct Look<'a> {
    namespace: &'a str,
    /// Labels, annotations and the namespace's labels.
    labels: [Pairs; 3],
    priority: i32,
    size: [u64; 3],
    owner: Option<Owner<'a>>,
}

impl<'a> Look<'a> {
    fn of(group: &'a PodGroup, needs: &wit::Needs) -> Self {
        let wit::Size { cpu, memory_gib, gpus } = size(&group.shape.requests);
        let labels = [
            pick(&needs.pod_labels, |key| lookup(&group.labels, key)),
            pick(&needs.pod_labels, |key| lookup(&group.annotations, key)),
            pick(&needs.namespace_labels, |key| group.namespace_label(key)),
        ];
        let (size, owner) = ([cpu, memory_gib, gpus].map(f64::to_bits), group.owner().filter(|_| needs.owners));
        Self { namespace: &group.namespace, labels, priority: group.shape.priority, size, owner }
    }

    fn record(self, needs: &wit::Needs) -> wit::Pods {
        let ([labels, annotations, namespace_labels], [cpu, memory_gib, gpus]) =
            (self.labels, self.size.map(f64::from_bits));
        let Owner { kind, name, progress } = self.owner.unwrap_or_default();
        let (replicas, completions, succeeded) = (progress.replicas, progress.completions, progress.succeeded);
        wit::Pods {
            namespace: self.namespace.to_owned(),
            labels,
            annotations,
            namespace_labels,
            priority: self.priority,
            size: wit::Size { cpu, memory_gib, gpus },
            owner: needs.owners.then(|| wit::Owner {
                kind: kind.into(),
                name: name.into(),
                replicas,
                completions,
                succeeded,
            }),
            running: 0,
            waiting: 0,
            waiting_since: None,
            extensions: Vec::new(),
        }
    }
}

impl SortedPods {
    fn new(snapshot: &Snapshot, needs: &wit::Needs) -> Self {
        let mut looks = IndexSet::from([Look::default()]);
        let mut entry = |group| looks.insert_full(Look::of(group, needs)).0 as u32;
        let entries = Vec::from_iter(snapshot.groups.iter().map(|group| (!group.node_bound).then(|| entry(group))));
        let mut pods = Vec::from_iter(looks.into_iter().map(|look| look.record(needs)));
        let mut groups = vec![Vec::new(); pods.len()];
        groups[0].push(NO_POD);
        for ((index, group), entry) in (0..).zip(&snapshot.groups).zip(&entries) {
            let Some(entry) = entry.map(|it| it as usize) else { continue };
            groups[entry].push(index);
            let since = group.waiting_since().filter(|_| needs.ages);
            pods[entry].waiting_since = since.into_iter().chain(pods[entry].waiting_since).min();
        }
        Self { pods, groups, entries }
    }

    /// Counts the pods, and returns the running nodes of ours with theirs.
    fn settle(&mut self, snapshot: &Snapshot, needs: &wit::Needs, now: Timestamp) -> Vec<wit::Node> {
        let mut residents = vec![Vec::new(); snapshot.nodes.len()];
        for pod in snapshot.pods.iter().filter(|pod| !pod.terminating) {
            let Some(entry) = self.entries[pod.group as usize] else { continue };
            let pods = &mut self.pods[entry as usize];
            *(if pod.node.is_some() { &mut pods.running } else { &mut pods.waiting }) += 1;
            pod.node.into_iter().for_each(|node| residents[node as usize].push((pod.group, entry)));
        }
        let ours =
            snapshot.nodes.iter().zip(residents).filter(|(it, _)| it.pool.is_some() && it.phase == phase::RUNNING);
        ours.map(|(node, residents)| {
            let mut times = Vec::from_iter(node.pods_created_at().take_while(|_| needs.ages));
            let resident = |(group, pods): (u32, u32)| {
                let known = times.iter().position(|it| it.0 == group).map(|index| times.remove(index).1);
                // A pod that has no time was moved here on paper, and so is new.
                wit::Resident { pods, created_at: known.unwrap_or(if needs.ages { now } else { 0 }) }
            };
            let choice = node.choice();
            let offer = wit::Offer {
                pool: node.pool.clone().unwrap_or_default(),
                instance_type: choice.instance_type,
                zone: choice.zone,
                capacity_type: choice.capacity_type,
                price: node.price,
                list_price: node.price,
                size: size(&node.capacity),
                labels: pick(&needs.node_labels, |key| node.label(key)),
            };
            let (pods, created_at) = (residents.into_iter().map(resident).collect(), node.created_at.unwrap_or(0));
            wit::Node { name: node.name.clone(), offer, created_at, pods, extensions: Vec::new() }
        })
        .collect()
    }

    fn requested(&self) -> wit::Size {
        sum(self.pods.iter().map(|it| (it.size, f64::from(it.running + it.waiting))))
    }
}

fn pick<'a>(keys: &[String], value: impl Fn(&str) -> Option<&'a str>) -> Pairs {
    keys.iter().filter_map(|key| Some((key.clone(), value(key)?.to_owned()))).collect()
}

fn size(resources: &Resources) -> wit::Size {
    // The same GPUs may stand as a plugin's resource and as devices.
    let gpus = resources.iter().filter(|(name, _)| is_accelerator(name)).map(|(_, count)| *count).max().unwrap_or(0);
    let (cpu, memory) = (amount(resources, keys::CPU), amount(resources, keys::MEMORY));
    wit::Size { cpu: cpu as f64 / 1000.0, memory_gib: memory as f64 / GIB, gpus: gpus as f64 }
}

fn sum(sizes: impl Iterator<Item = (wit::Size, f64)>) -> wit::Size {
    sizes.fold(size(&Vec::new()), |total, (size, count)| wit::Size {
        cpu: total.cpu + size.cpu * count,
        memory_gib: total.memory_gib + size.memory_gib * count,
        gpus: total.gpus + size.gpus * count,
    })
}

fn totals<'a>(nodes: impl Iterator<Item = &'a Node>) -> wit::Totals {
    let nodes = Vec::from_iter(nodes.filter(|node| node.phase != phase::LEAVING));
    wit::Totals {
        nodes: nodes.len() as u32,
        size: sum(nodes.iter().map(|node| (size(&node.capacity), 1.0))),
        hourly_cost: nodes.iter().filter_map(|node| node.price).sum(),
    }
}

fn time((now, zone): (Timestamp, &TimeZone)) -> wit::Time {
    let local = zone.to_datetime(jiff::Timestamp::from_millisecond(now).unwrap_or_default());
    let parts = [local.month(), local.day(), local.weekday().to_monday_one_offset(), local.hour(), local.minute()];
    let [month, day, weekday, hour, minute] = parts.map(i8::cast_unsigned);
    wit::Time { now, year: local.year(), month, day, weekday, hour, minute }
}
