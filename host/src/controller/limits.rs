//! Checks a pool's limits again when a Launch moves on to an alternative.
//!
//! The guard has checked each alternative by itself, but not several launches that all fall back on larger types.

use bayplan_contract::{add_resources, amount};
use bayplan_objects::Pool;

use super::catalog::Catalog;
use super::launch::{Launch, Offer, Phase};
use super::records::Records;

/// Whether the limits of `pool` would hold if `launch` bought `offer` instead.
pub(super) fn would_hold(pool: &Pool, records: &Records, catalog: &Catalog, launch: &Launch, offer: &Offer) -> bool {
    let mut total = Vec::new();
    for other in records.launches().filter(|other| other.spec.pool == pool.meta.name && other.phase() < Phase::Removing)
    {
        let bought = if other.name() == launch.name() { Some(offer) } else { other.offering() };
        if let Some(listed) = bought.and_then(|offer| catalog.get(&offer.instance_type)) {
            add_resources(&mut total, &listed.capacity, other.spec.hosts.into());
        }
    }
    pool.spec.limits.iter().all(|(resource, most)| amount(&total, resource) <= most.amount(resource))
}

#[cfg(test)]
mod tests {
    use bayplan_contract::InstanceType;
    use bayplan_objects::{Cluster, Kind, Object};

    use super::*;
    use crate::controller::launch::LaunchSpec;

    fn offer(cpus: i64) -> Offer {
        Offer { instance_type: format!("c{cpus}"), ..Offer::default() }
    }

    fn launch(name: &str, pool: &str, cpus: i64, phase: Phase) -> Launch {
        let spec = LaunchSpec { pool: pool.into(), offerings: vec![offer(cpus)], hosts: 1, ..LaunchSpec::default() };
        Launch::start(name, spec, phase, 0)
    }

    #[test]
    fn a_second_launch_cannot_fall_back_on_room_that_the_first_has_taken() {
        let manifest = r#"{"metadata": {"name": "ours"}, "spec": {"limits": {"cpu": "6"}}}"#;
        let Object::Pool(pool) = Object::from_json(Kind::Pool, manifest).unwrap() else { panic!("not a Pool") };
        let mut catalog = Catalog::default();
        let listed = [2, 4].map(|cpus| InstanceType {
            name: format!("c{cpus}"),
            capacity: vec![("cpu".into(), cpus * 1000)],
            ..InstanceType::default()
        });
        catalog.refresh(&Cluster::default(), &listed);

        let sold_out = launch("sold-out", "ours", 2, Phase::Requested);
        for (neighbour, holds) in [
            (launch("small", "ours", 2, Phase::Ready), true),
            (launch("fell-back", "ours", 4, Phase::Recorded), false),
            (launch("given-back", "ours", 4, Phase::Removing), true),
            (launch("elsewhere", "theirs", 4, Phase::Ready), true),
        ] {
            let mut records = Records::default();
            records.add(sold_out.clone());
            records.add(neighbour.clone());
            assert_eq!(would_hold(&pool, &records, &catalog, &sold_out, &offer(4)), holds, "{}", neighbour.name());
        }
    }
}
