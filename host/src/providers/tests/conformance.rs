//! What the loop relies on, and so what every provider must do.

use bayplan_contract::words::capacity::{ON_DEMAND, SPOT};
use serde_json::json;

use super::stand_ins::{NODES, Server};
use super::{Leader, SILENT, until};
use crate::providers::{MACHINE_LABEL, MachineState, ProviderError, Request};

/// What lies behind one provider. Its spot capacity is sold out, and nothing joins in the zone [`SILENT`].
pub(super) trait Cloud {
    fn flags(&self) -> Vec<&str>;

    fn request(&self, id: &str, zone: &str, capacity_type: &str) -> Request;

    /// How many machines are being paid for, by the cloud's own account.
    async fn bought(&self) -> usize;
}

pub(super) async fn check(server: &Server, cloud: &impl Cloud) {
    let restart = async |crashed: Option<Leader>| {
        drop(crashed);
        Leader::start(server, &cloud.flags()).await
    };
    let id = |name: &str| format!("{}-{name}", cloud.flags()[1]);
    let [first, second, sold_out, silent] =
        [("first", "a", ON_DEMAND), ("second", "a", ON_DEMAND), ("sold-out", "a", SPOT), ("silent", SILENT, ON_DEMAND)]
            .map(|(name, zone, capacity_type)| cloud.request(&id(name), zone, capacity_type));

    // Launch: the machine is listed at once, and its Nodes come.
    let mut provider = restart(None).await;
    assert_eq!(provider.list().await, Ok(Vec::new()));
    provider.buy(&first).await.unwrap();
    assert!(provider.machine(&first.id).await.is_some());
    let machine = provider.joined(&first.id).await;
    assert_eq!((&machine.pool, machine.choice.as_ref()), (&first.pool, Some(&first.offer.choice)));
    assert_eq!((machine.hosts, machine.slice.as_ref()), (first.hosts(), first.slice.as_ref().map(|slice| &slice.name)));

    // Launch again: not while it boots, not after a crash, and not once it runs.
    provider.buy(&second).await.unwrap();
    provider.buy(&second).await.unwrap();
    provider = restart(Some(provider)).await;
    provider.buy(&second).await.unwrap();
    provider.buy(&first).await.unwrap();
    let other = provider.joined(&second.id).await;
    assert_eq!(cloud.bought().await, 2);
    assert!(other.nodes.iter().all(|node| !machine.nodes.contains(node)));

    // List after a restart, even once an uninstall has stripped the Nodes' labels.
    for node in &machine.nodes {
        server
            .patch(&format!("{NODES}/{node}"), &json!({"metadata": {"labels": {MACHINE_LABEL: null}}}))
            .await
            .unwrap();
    }
    provider = restart(Some(provider)).await;
    let listed = provider.list().await.unwrap();
    assert!(listed.len() == 2 && listed.contains(&machine) && listed.contains(&other), "{listed:?}");

    // Stock-out: told at once, shown in the list, or shown by vanishing. A restart does not hide it.
    match provider.buy(&sold_out).await {
        Err(ProviderError::NoCapacity(_)) => {}
        Err(error) => panic!("a stock-out came as {error:?}"),
        Ok(()) => {
            for _ in 0..2 {
                let shown = async || {
                    provider
                        .machine(&sold_out.id)
                        .await
                        .is_none_or(|it| matches!(it.state, MachineState::NoCapacity(_)))
                };
                until("the stock-out shows", shown).await;
                provider = restart(Some(provider)).await;
            }
        }
    }
    provider.give_back(&sold_out.id).await;

    // Never joins: the machine stays listed, so that it can be given back.
    provider.buy(&silent).await.unwrap();
    until("the silent machine runs", async || {
        provider.machine(&silent.id).await.unwrap().state == MachineState::Running
    })
    .await;
    assert_eq!(provider.machine(&silent.id).await.unwrap().nodes, Vec::<String>::new());
    assert_eq!(cloud.bought().await, 3);
    provider.give_back(&silent.id).await;

    // Remove: that machine and no other, however often it is asked, and across a crash.
    super::past_retries(async || provider.remove(&second.id).await).await.unwrap();
    assert!(provider.machine(&second.id).await.is_none_or(|machine| machine.state == MachineState::Leaving));
    provider = restart(Some(provider)).await;
    provider.give_back(&second.id).await;
    for node in &other.nodes {
        assert!(server.get(&format!("{NODES}/{node}")).await.is_err(), "{node} outlived its machine");
    }
    for node in &machine.nodes {
        server.get(&format!("{NODES}/{node}")).await.unwrap();
    }
    assert_eq!((provider.list().await, cloud.bought().await), (Ok(vec![machine]), 1));
    assert_eq!(provider.remove(&id("unknown")).await, Err(ProviderError::NotFound));
    provider.give_back(&first.id).await;
    assert_eq!(cloud.bought().await, 0);
}
