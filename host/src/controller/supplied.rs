//! Takes in the pools and instance types that the provider supplies.

use bayplan_objects::{Kind, Object};
use tokio::time::Instant;

use super::Controller;
use crate::providers::Surroundings;

#[derive(Default)]
pub(super) struct Supplied {
    pub(super) pools: Vec<bayplan_objects::Pool>,
    pub(super) instance_types: Vec<bayplan_contract::InstanceType>,
}

impl Supplied {
    fn read(surroundings: &Surroundings) -> Self {
        let mut supplied = Self::default();
        for manifest in &surroundings.objects {
            let text = |key: &str| manifest[key].as_str().unwrap_or_default();
            match Kind::of(text("apiVersion"), text("kind")).map(|kind| Object::from_value(kind, manifest)) {
                Some(Ok(Object::Pool(pool))) => supplied.pools.push((*pool).clone()),
                Some(Ok(Object::InstanceType(listed))) => supplied.instance_types.push(listed.record()),
                Some(Err(error)) => {
                    let name = manifest["metadata"]["name"].as_str();
                    tracing::warn!(kind = text("kind"), name, "skipping a malformed object of the provider: {error}");
                }
                _ => {}
            }
        }
        supplied
    }
}

impl Controller {
    pub(super) fn take_surroundings(&mut self, surroundings: Surroundings) {
        if surroundings == self.surroundings {
            return;
        }
        if surroundings.objects != self.surroundings.objects {
            let supplied = Supplied::read(&surroundings);
            if supplied.instance_types != self.supplied.instance_types {
                self.catalog.invalidate();
            }
            self.supplied = supplied;
        }
        self.surroundings = surroundings;
        self.schedule.change(Instant::now());
    }
}
