//! The instance types that are listed, and the pools and types that the provider supplies.

use std::collections::BTreeMap;
use std::sync::Arc;

use bayplan_contract::{Choice, InstanceType, Offering};
use bayplan_objects::catalog::RegionalCatalog;
use bayplan_objects::{Cluster, History, Kind, Lessons, Object, Options, Pool};

#[derive(Default)]
pub(crate) struct Catalog {
    /// By name.
    types: BTreeMap<String, InstanceType>,
    is_read: bool,
    pub(crate) provider_pools: Vec<Pool>,
    pub(crate) provider_types: Vec<InstanceType>,
    pub(crate) regional: Option<Arc<RegionalCatalog>>,
    /// As of the start of this round.
    pub(crate) lessons: Arc<Lessons>,
}

impl Catalog {
    pub(super) fn invalidate(&mut self) {
        self.is_read = false;
    }

    pub(crate) fn take_regional(&mut self, regional: Arc<RegionalCatalog>) {
        (self.regional, self.is_read) = (Some(regional), false);
    }

    /// Reads the listed types if they have changed.
    pub(crate) fn refresh(&mut self, objects: &Cluster, options: &Options) {
        if std::mem::replace(&mut self.is_read, true) {
            return;
        }
        let history = History {
            instance_types: self.provider_types.clone(),
            regional: self.regional.clone(),
            ..History::default()
        };
        let types = objects.catalog(options, &history);
        self.types = types.into_iter().map(|each| (each.name.clone(), each)).collect();
    }

    pub(crate) fn choices(&self) -> impl Iterator<Item = Choice> {
        self.types.values().flat_map(|listed| {
            listed.offerings.iter().map(|offering| Choice {
                instance_type: listed.name.clone(),
                zone: offering.zone.clone(),
                capacity_type: offering.capacity_type.clone(),
            })
        })
    }

    pub(crate) fn get(&self, name: &str) -> Option<&InstanceType> {
        self.types.get(name)
    }

    fn offering(&self, choice: &Choice) -> Option<&Offering> {
        let mut offerings = self.get(&choice.instance_type)?.offerings.iter();
        offerings.find(|each| each.zone == choice.zone && each.capacity_type == choice.capacity_type)
    }

    pub(crate) fn price(&self, choice: &Choice) -> Option<f64> {
        self.offering(choice)?.price
    }

    /// How many nodes of it there can be at once, if that is limited.
    pub(crate) fn count(&self, choice: &Choice) -> Option<u32> {
        self.get(&choice.instance_type)?.count(self.offering(choice)?)
    }

    pub(super) fn take_provider_objects(&mut self, manifests: &[serde_json::Value]) {
        let (mut pools, mut types) = (Vec::new(), Vec::new());
        for manifest in manifests {
            let text = |key: &str| manifest[key].as_str().unwrap_or_default();
            match Kind::of(text("apiVersion"), text("kind")).map(|kind| Object::from_value(kind, manifest)) {
                Some(Ok(Object::Pool(pool))) => pools.push((*pool).clone()),
                Some(Ok(Object::InstanceType(listed))) => types.push(listed.record()),
                Some(Err(error)) => {
                    let name = manifest["metadata"]["name"].as_str();
                    tracing::warn!(kind = text("kind"), name, "skipping a malformed object of the provider: {error}");
                }
                _ => {}
            }
        }
        self.is_read &= types == self.provider_types;
        (self.provider_pools, self.provider_types) = (pools, types);
    }
}
