//! What a pod's volumes demand of its node.

use std::cell::OnceCell;

use bayplan_contract::words::source;
use bayplan_contract::{NodeRule, Requirement, Shape, add_resources, keys};
use rustc_hash::FxHashSet;

use super::free_volumes;
use super::node_rules::{sorted, terms};
use crate::catalog::REGION_LABEL;
use crate::model::pod_spec::PodVolume;
use crate::model::storage::{Claim, ClaimSpec, StorageClass};
use crate::selector::equals;
use crate::warning::Absences;
use crate::{Cluster, Kind, Meta};

/// The pod whose volumes are resolved.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct VolumeUser<'a> {
    pub(super) namespace: &'a str,
    /// Its name, if claims have been made for its ephemeral volumes and it will use them.
    pub(super) claims_named_after: Option<&'a str>,
    pub(super) is_waiting: bool,
}

#[derive(Default)]
struct Demand<'a> {
    /// The terms of each rule.
    rules: Vec<Vec<Vec<Requirement>>>,
    driver: Option<&'a str>,
    /// The class of the local volume that it takes.
    local: Option<&'a str>,
}

/// Why a volume cannot be modelled, as words that follow its name.
type Obstacle = &'static str;

pub(super) struct Volumes<'a> {
    pub(super) cluster: &'a Cluster,
    /// The namespace and name of each claim that a bound pod uses.
    in_use: OnceCell<FxHashSet<(&'a str, &'a str)>>,
    pub(super) absences: Absences,
}

impl<'a> Volumes<'a> {
    pub(super) fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, in_use: OnceCell::new(), absences: Absences::default() }
    }

    /// Adds node rules, attachments and unmodelled volumes to a shape. Its text names volumes as
    /// the pod does, not their claims, so that the pods of a StatefulSet stay alike.
    pub(super) fn apply(&mut self, volumes: &[PodVolume], user: VolumeUser<'_>, shape: &mut Shape) {
        let mut claims = FxHashSet::default();
        for volume in volumes {
            if volume.persistent_volume_claim.as_ref().is_some_and(|claim| !claims.insert(&claim.claim_name)) {
                continue;
            }
            let title = format!("{} {}", source::VOLUME, volume.name);
            match self.demand(volume, user) {
                Err(obstacle) => shape.unmodelled.push(format!("{title}, {obstacle}")),
                Ok(Demand { rules, driver, local }) => {
                    let rules = sorted(rules.into_iter().map(without_implied_regions)).into_iter();
                    shape.node_rules.extend(rules.map(|terms| NodeRule { source: title.clone(), terms, weight: 0 }));
                    for (prefix, name) in [(keys::ATTACHABLE_VOLUMES, driver), (keys::LOCAL_VOLUMES, local)] {
                        add_resources(&mut shape.requests, name.map(|name| ([prefix, name].concat(), 1)).as_slice(), 1);
                    }
                }
            }
        }
    }

    fn demand(&mut self, volume: &PodVolume, user: VolumeUser<'_>) -> Result<Demand<'a>, Obstacle> {
        let claims = &self.cluster.claims;
        if let Some(reference) = &volume.persistent_volume_claim {
            let key = format!("{}/{}", user.namespace, reference.claim_name);
            let Some(claim) = claims.get(&key) else {
                self.absences.note(Kind::PersistentVolumeClaim, &key);
                return Err("whose claim is missing");
            };
            return self.of_claim(claim, user);
        }
        let template = &volume.ephemeral.as_ref().ok_or("which is an inline disk")?.volume_claim_template;
        match user.claims_named_after.and_then(|pod| claims.named(user.namespace, &format!("{pod}-{}", volume.name))) {
            Some(claim) => self.of_claim(claim, user),
            None => self
                .class(&template.spec)?
                .map_or(Ok(Demand::default()), |it| self.made_by(it, &template.spec, None, user)),
        }
    }

    fn of_claim(&mut self, claim: &Claim, user: VolumeUser<'_>) -> Result<Demand<'a>, Obstacle> {
        if user.is_waiting && claim.meta.deleted_at.is_some() {
            return Err("whose claim is being deleted");
        }
        if user.is_waiting
            && claim.spec.access_modes.iter().any(|mode| mode == "ReadWriteOncePod")
            && self.is_used(claim)
        {
            return Err("whose claim another pod holds");
        }
        if !claim.spec.volume_name.is_empty() {
            return self.of_volume(&claim.spec.volume_name);
        }
        let mut demand = match self.class(&claim.spec)? {
            Some(class) if !class.waits_for_pod() => return Err("whose claim is not bound yet"),
            Some(class) => self.made_by(class, &claim.spec, Some(&claim.meta), user)?,
            None => Demand::default(),
        };
        let selected = claim.meta.annotation("volume.kubernetes.io/selected-node");
        demand.rules.extend(selected.map(|node| vec![vec![equals(keys::NODE_NAME, node)]]));
        Ok(demand)
    }

    fn of_volume(&mut self, name: &str) -> Result<Demand<'a>, Obstacle> {
        let Some(volume) = self.cluster.volumes.get(name) else {
            self.absences.note(Kind::PersistentVolume, name);
            return Err("whose PersistentVolume is missing");
        };
        let mut rules = Vec::from_iter(volume.spec.node_affinity.required.as_ref().map(|each| terms(&each.terms)));
        let values = sorted(volume.labelled_zones().map(str::to_owned));
        if !values.is_empty() {
            rules.push(vec![vec![Requirement { key: keys::ZONE.to_owned(), operator: "In".to_owned(), values }]]);
        }
        Ok(Demand { rules, driver: volume.driver(), local: None })
    }

    /// The class of a claim that has no volume. None if manifests leave it to their cluster.
    fn class(&mut self, claim: &ClaimSpec) -> Result<Option<&'a StorageClass>, Obstacle> {
        let classes = &self.cluster.storage_classes;
        let class = match claim.storage_class_name.as_deref() {
            Some("") => return Err("whose claim is not bound yet"),
            Some(name) => classes.get(name).or_else(|| {
                self.absences.note(Kind::StorageClass, name);
                None
            }),
            None => classes.values().filter(|class| class.is_default()).max_by_key(|class| class.meta.created_at),
        };
        match class {
            None if !self.cluster.is_offline => Err("whose storage class is missing"),
            class => Ok(class.map(|class| &**class)),
        }
    }

    fn made_by(
        &self,
        class: &'a StorageClass,
        claim: &ClaimSpec,
        named: Option<&Meta>,
        user: VolumeUser<'_>,
    ) -> Result<Demand<'a>, Obstacle> {
        if let Some(driver) = class.driver() {
            let allowed = (!class.allowed_topologies.is_empty()).then(|| terms(&class.allowed_topologies));
            return Ok(Demand { rules: allowed.into_iter().collect(), driver: Some(driver), local: None });
        }
        let free =
            user.is_waiting.then(|| free_volumes::places(self.cluster, &class.meta.name, claim, named)).flatten();
        let (terms, is_local) =
            free.ok_or("whose storage class makes no volumes, and has no free one that would do")?;
        Ok(Demand { rules: vec![terms], driver: None, local: is_local.then_some(&class.meta.name) })
    }

    /// The driver of a claim's volume, and whether it is a disk that one node holds at a time. File systems are often
    /// claimed as ReadWriteOnce too, but they belong to no zone.
    pub(super) fn attachment(&mut self, namespace: &str, name: &str) -> (Option<&'a str>, bool) {
        let Some(claim) = self.cluster.claims.named(namespace, name) else { return (None, false) };
        let is_for_one = |modes: &[String]| modes == ["ReadWriteOnce"];
        if let Some(volume) = self.cluster.volumes.get(&claim.spec.volume_name) {
            let has_place = volume.spec.node_affinity.required.is_some() || volume.labelled_zones().next().is_some();
            let is_attached =
                |driver| self.cluster.csi_nodes.values().flat_map(|it| it.limits()).any(|it| it.0 == driver);
            let is_for_many = volume.spec.access_modes.iter().any(|mode| mode.ends_with("Many"));
            let is_disk = has_place || volume.driver().is_some_and(is_attached);
            return (volume.driver(), is_disk && !is_for_many && is_for_one(&claim.spec.access_modes));
        }
        let class = self.class(&claim.spec).ok().flatten();
        (class.and_then(StorageClass::driver), is_for_one(&claim.spec.access_modes))
    }

    fn is_used(&self, claim: &Claim) -> bool {
        let in_use = self.in_use.get_or_init(|| {
            let bound = self.cluster.pods.values().filter(|pod| !pod.node.is_empty() && !pod.is_done());
            bound.flat_map(|pod| super::shared_claims::claims(pod)).collect()
        });
        in_use.contains(&(claim.meta.namespace.as_str(), claim.meta.name.as_str()))
    }
}

/// A zone implies its region, and a catalog need not label regions.
fn without_implied_regions(mut terms: Vec<Vec<Requirement>>) -> Vec<Vec<Requirement>> {
    for term in &mut terms {
        if term.iter().any(|each| each.key == keys::ZONE && each.operator == "In") {
            term.retain(|each| each.key != REGION_LABEL);
        }
    }
    terms
}
