//! What a node of a type offers under a node class, by Karpenter's formulas.

use std::collections::BTreeMap;

use bayplan_contract::internal::set_amount;
use bayplan_contract::{InstanceType, Resources, amount, keys, lookup};
use serde_json::Value;

use crate::Quantity;
use crate::catalog::{DEFAULT_DISK_GIB, Ec2Machine};
use crate::model::node_class::{Family, NodeClass};

const MIB: i64 = 1 << 20;
const GIB: i64 = 1 << 30;
const WINDOWS_PODS: i64 = 110;
const WINDOWS_DISK_GIB: i64 = 50;
/// Each Windows pod is given a request for one.
const WINDOWS_ADDRESS: &str = "vpc.amazonaws.com/PrivateIPv4Address";

fn figure(value: &Value, resource: &str) -> Option<i64> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    text.parse::<Quantity>().ok().map(|quantity| quantity.amount(resource).max(0))
}

fn percent(value: &Value) -> Option<f64> {
    value.as_str()?.strip_suffix('%')?.parse().ok().filter(|percent| (0.0..=100.0).contains(percent))
}

impl NodeClass {
    /// The first of the kubelet's figures that is no quantity.
    pub(super) fn unread_field(&self) -> Option<String> {
        let kubelet = &self.spec.kubelet;
        let is_unread = |value: &Value| !value.is_null() && figure(value, "").is_none() && percent(value).is_none();
        let among = |(field, figures): (&str, &BTreeMap<String, Value>)| {
            figures.iter().find(|(_, value)| is_unread(value)).map(|(name, _)| format!("{field}.{name}"))
        };
        let maps = [
            ("kubeReserved", &kubelet.kube_reserved),
            ("systemReserved", &kubelet.system_reserved),
            ("evictionHard", &kubelet.eviction_hard),
        ];
        is_unread(&kubelet.max_pods).then(|| "maxPods".to_owned()).or_else(|| maps.into_iter().find_map(among))
    }

    /// The resources on which it has a say. `assumes_disk` tells that the type's own disk is only an assumption.
    pub(super) fn offered(&self, listed: &InstanceType, assumes_disk: bool) -> Resources {
        let (kubelet, family, free) = (&self.spec.kubelet, self.family(), listed.listed_allocatable());
        let is_windows = matches!(family, Family::Windows(_));
        let left = |name: &str, whole: i64, usually_reserved: i64, (signal, usually_kept): (&str, i64)| {
            let of = |figures: &BTreeMap<String, Value>, key: &str| figure(figures.get(key)?, name);
            let share =
                kubelet.eviction_hard.get(signal).and_then(percent).map(|it| (whole as f64 * it / 100.0).ceil() as i64);
            let taken = [
                of(&kubelet.kube_reserved, name).unwrap_or(usually_reserved),
                of(&kubelet.system_reserved, name).unwrap_or(0),
                share.or_else(|| of(&kubelet.eviction_hard, signal)).unwrap_or(usually_kept),
            ];
            taken.into_iter().fold(whole, i64::saturating_sub).max(0)
        };
        let (cpu, listed_pods) = (amount(&listed.capacity, keys::CPU), amount(&free, keys::PODS));
        let mut pods =
            figure(&kubelet.max_pods, keys::PODS).unwrap_or(if is_windows { WINDOWS_PODS } else { listed_pods });
        if kubelet.pods_per_core > 0 && family != Family::Bottlerocket {
            pods = pods.min((cpu / 1000).saturating_mul(kubelet.pods_per_core.into()));
        }

        let huge = free
            .iter()
            .filter(|(name, _)| name.starts_with("hugepages-"))
            .fold(0, |sum: i64, it| sum.saturating_add(it.1));
        let memory = amount(&listed.capacity, keys::MEMORY).saturating_sub(huge);
        let overhead = memory.saturating_sub(amount(&free, keys::MEMORY)).max(0);
        let (threshold, machine) = (overhead.min(100 * MIB), Ec2Machine::named(&listed.name));
        // The other families reserve for as many pods as the type has addresses, whatever the kubelet allows.
        let reserves_by_pods = (is_windows || family == Family::Bottlerocket) && machine.is_some();
        let reserved = if reserves_by_pods {
            pods.saturating_mul(11).saturating_add(255).saturating_mul(MIB)
        } else {
            overhead - threshold
        };

        let mut offered = Resources::new();
        set_amount(&mut offered, keys::PODS, pods);
        set_amount(
            &mut offered,
            keys::CPU,
            left(keys::CPU, cpu, cpu.saturating_sub(amount(&free, keys::CPU)), ("", 0)),
        );
        set_amount(&mut offered, keys::MEMORY, left(keys::MEMORY, memory, reserved, ("memory.available", threshold)));
        let local =
            lookup(&listed.labels, "karpenter.k8s.aws/instance-local-nvme").and_then(|gb| gb.parse::<u32>().ok());
        let local =
            local.filter(|_| self.spec.instance_store_policy == "RAID0").map(|gb| i64::from(gb) * 1_000_000_000);
        let usual = assumes_disk.then_some(if is_windows { WINDOWS_DISK_GIB } else { DEFAULT_DISK_GIB.into() } * GIB);
        if let Some(disk) = local.or(self.disk()).or(usual) {
            let name = keys::EPHEMERAL_STORAGE;
            set_amount(&mut offered, name, left(name, disk, GIB, ("nodefs.available", disk / 10)));
        }
        if let Some(machine) = machine.filter(|_| is_windows) {
            set_amount(&mut offered, WINDOWS_ADDRESS, machine.ipv4_per_interface.saturating_sub(1).into());
        }
        offered
    }
}
