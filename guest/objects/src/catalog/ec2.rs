//! What an EC2 machine offers as a Kubernetes node.
//!
//! The figures of `ec2-us-east-1.csv` are those that aws/karpenter-provider-aws publishes, with the
//! on-demand list prices of 2026-07-20.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bayplan_contract::{InstanceType, Pairs, Resources, keys};

/// The size of the root volume that Karpenter gives a node unless told otherwise.
pub const DEFAULT_DISK_GIB: u32 = 20;

const MIB: i64 = 1 << 20;
const GIB: i64 = 1 << 30;

/// The figures of one EC2 instance type.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ec2Machine {
    /// Such as `m5.large`.
    pub name: String,
    /// `amd64` or `arm64`.
    pub arch: String,
    /// `intel`, `amd` or `aws`.
    pub cpu_manufacturer: String,
    /// `nitro`, `xen`, or empty for bare metal.
    pub hypervisor: String,
    /// Its virtual CPUs.
    pub vcpus: u32,
    /// Its memory as advertised.
    pub memory_mib: u32,
    /// How many pods its network interfaces have addresses for.
    pub max_pods: u32,
    /// Such as `a10g`; empty if it has no GPU.
    pub gpu_name: String,
    /// The memory of one GPU.
    pub gpu_memory_mib: u32,
    /// Its whole NVIDIA GPUs.
    pub nvidia_gpus: u32,
    /// Its AMD GPUs.
    pub amd_gpus: u32,
    /// Its Inferentia or Trainium devices.
    pub neurons: u32,
    /// Its branch interfaces for pods with security groups.
    pub pod_enis: u32,
    /// Its Elastic Fabric Adapters.
    pub efas: u32,
    /// The cores of all its Inferentia or Trainium devices.
    pub neuron_cores: u32,
    /// All its local NVMe disks together.
    pub local_nvme_gb: u32,
    /// The baseline bandwidth of its network. 0 if that is not known.
    pub network_mbps: u32,
    /// The most bandwidth that it has to EBS. 0 if that is not known.
    pub ebs_mbps: u32,
    /// The addresses of one network interface.
    pub ipv4_per_interface: u32,
    /// How many EBS volumes it can attach beside its root volume. 0 if that is not known.
    pub attachable_volumes: u32,
}

/// The built-in machines, each with its on-demand price.
pub(super) fn listed() -> impl Iterator<Item = (Ec2Machine, f64)> {
    include_str!("ec2-us-east-1.csv").lines().skip(1).filter_map(|row| {
        let cells: Vec<&str> = row.split(',').collect();
        let [name, _, _, arch, maker, hypervisor, vcpus, memory, pods, _, _, gpu, ref counts @ .., price] = cells[..]
        else {
            return None;
        };
        let count = |cell: &str| cell.parse().unwrap_or(0);
        let (devices, others) = counts.split_first_chunk()?;
        let [gpu_memory_mib, nvidia_gpus, amd_gpus, neurons, pod_enis, efas] = devices.map(count);
        let [neuron_cores, local_nvme_gb, network_mbps, ebs_mbps, ipv4_per_interface] =
            <[_; 5]>::try_from(others).ok()?.map(count);
        let machine = Ec2Machine {
            name: name.to_owned(),
            arch: arch.to_owned(),
            cpu_manufacturer: maker.to_owned(),
            hypervisor: hypervisor.to_owned(),
            vcpus: count(vcpus),
            memory_mib: count(memory),
            max_pods: count(pods),
            gpu_name: gpu.to_owned(),
            gpu_memory_mib,
            nvidia_gpus,
            amd_gpus,
            neurons,
            pod_enis,
            efas,
            neuron_cores,
            local_nvme_gb,
            network_mbps,
            ebs_mbps,
            ipv4_per_interface,
            attachable_volumes: 0,
        };
        Some((machine, price.parse().ok()?))
    })
}

/// The millicores that the kubelet keeps: a share of each band of cores.
pub(super) fn reserved_cpu(cores: u32) -> i64 {
    let bands = [(0, 1, 600), (1, 2, 100), (2, 4, 50), (4, u32::MAX, 25)];
    let share = |(first, end, basis_points): (u32, u32, i64)| {
        i64::from(cores.min(end).saturating_sub(first)) * basis_points / 10
    };
    bands.into_iter().map(share).sum()
}

/// A sorted list of the resources that are above zero.
pub(super) fn resources<const N: usize>(amounts: [(&str, i64); N]) -> Resources {
    let present = amounts.into_iter().filter(|(_, amount)| *amount > 0);
    let mut resources: Resources = present.map(|(name, amount)| (name.to_owned(), amount)).collect();
    resources.sort_unstable();
    resources
}

impl Ec2Machine {
    /// The figures of the built-in type of this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        static ALL: LazyLock<BTreeMap<String, Ec2Machine>> =
            LazyLock::new(|| listed().map(|(machine, _)| (machine.name.clone(), machine)).collect());
        ALL.get(name)
    }

    /// The type without offerings, for nodes with a root volume of `disk_gib`.
    pub fn record(&self, disk_gib: u32) -> InstanceType {
        // Graviton keeps 64 MiB for itself, and the hypervisor and kernel take about 7.5% of the rest.
        let installed = i64::from(self.memory_mib) - if self.arch == "arm64" { 64 } else { 0 };
        let memory_mib = installed * 925 / 1000;
        let (cpu, pods, disk) = (i64::from(self.vcpus) * 1000, i64::from(self.max_pods), i64::from(disk_gib) * GIB);
        let with = |cpu, memory, disk| {
            resources([
                (keys::CPU, cpu),
                (keys::MEMORY, memory),
                (keys::EPHEMERAL_STORAGE, disk),
                (keys::PODS, pods),
                ("nvidia.com/gpu", self.nvidia_gpus.into()),
                ("amd.com/gpu", self.amd_gpus.into()),
                ("aws.amazon.com/neuron", self.neurons.into()),
                ("aws.amazon.com/neuroncore", self.neuron_cores.into()),
                ("attachable-volumes/ebs.csi.aws.com", self.attachable_volumes.into()),
                ("vpc.amazonaws.com/pod-eni", self.pod_enis.into()),
                ("vpc.amazonaws.com/efa", self.efas.into()),
            ])
        };
        // The kubelet's reservation, then its eviction threshold.
        let free_memory_mib = memory_mib - (11 * pods + 255) - 100;
        let free_disk = disk - GIB - disk / 10;
        InstanceType {
            name: self.name.clone(),
            labels: self.labels(),
            capacity: with(cpu, memory_mib * MIB, disk),
            allocatable: with(cpu - reserved_cpu(self.vcpus), free_memory_mib * MIB, free_disk),
            offerings: Vec::new(),
            extensions: Vec::new(),
        }
    }

    fn labels(&self) -> Pairs {
        let (family, size) = self.name.split_once('.').unwrap_or((&self.name, ""));
        let (category, rest) = family.split_at(family.find(|each: char| !each.is_ascii_alphabetic()).unwrap_or(0));
        // `u-6tb1` puts its memory before its generation.
        let rest = rest.split_once("tb").filter(|_| rest.starts_with('-')).map_or(rest, |(_, generation)| generation);
        let generation: String = rest.chars().take_while(char::is_ascii_digit).collect();
        let mut figures = vec![
            ("category", category.to_owned()),
            ("generation", generation),
            ("family", family.to_owned()),
            ("size", size.to_owned()),
            ("capability-flex", family.contains("-flex").to_string()),
            ("cpu", self.vcpus.to_string()),
            ("cpu-manufacturer", self.cpu_manufacturer.clone()),
            ("memory", self.memory_mib.to_string()),
        ];
        if !self.gpu_name.is_empty() {
            figures.extend([
                ("gpu-name", self.gpu_name.clone()),
                ("gpu-manufacturer", if self.amd_gpus > 0 { "amd" } else { "nvidia" }.to_owned()),
                ("gpu-count", self.nvidia_gpus.saturating_add(self.amd_gpus).to_string()),
                ("gpu-memory", self.gpu_memory_mib.to_string()),
            ]);
        }
        if self.neurons > 0 {
            let chip = if category == "trn" { "trainium" } else { "inferentia" };
            let version = rest.chars().next().filter(|version| *version != '1');
            figures.extend([
                ("accelerator-name", chip.chars().chain(version).collect()),
                ("accelerator-manufacturer", "aws".to_owned()),
                ("accelerator-count", self.neurons.to_string()),
            ]);
        }
        let amounts = [
            ("local-nvme", self.local_nvme_gb),
            ("network-bandwidth", self.network_mbps),
            ("ebs-bandwidth", self.ebs_mbps),
        ];
        figures.extend(amounts.into_iter().filter(|(_, amount)| *amount > 0).map(|(name, it)| (name, it.to_string())));
        figures.retain(|(_, value)| !value.is_empty());
        figures.push(("hypervisor", self.hypervisor.clone()));
        let standard = [(keys::ARCH, self.arch.as_str()), (keys::OS, "linux"), (keys::INSTANCE_TYPE, &self.name)];
        let figures = figures.into_iter().map(|(name, value)| (["karpenter.k8s.aws/instance-", name].concat(), value));
        let mut labels: Pairs =
            figures.chain(standard.map(|(key, value)| (key.to_owned(), value.to_owned()))).collect();
        labels.sort_unstable();
        labels
    }
}

#[cfg(test)]
mod tests {
    use bayplan_contract::{amount, lookup};

    use super::*;

    #[test]
    fn the_formulas_reproduce_every_published_row() {
        let rows: Vec<&str> = include_str!("ec2-us-east-1.csv").lines().skip(1).collect();
        assert_eq!((rows.len(), listed().count()), (1345, 1345));
        for (row, (machine, _)) in rows.into_iter().zip(listed()) {
            let (cells, record): (Vec<&str>, _) = (row.split(',').collect(), machine.record(DEFAULT_DISK_GIB));
            let label = |name| lookup(&record.labels, &format!("karpenter.k8s.aws/instance-{name}")).unwrap();
            let cpu = amount(&record.allocatable, keys::CPU).to_string();
            let memory = (amount(&record.allocatable, keys::MEMORY) / MIB).to_string();
            assert_eq!(
                [label("category"), label("generation"), &cpu, &memory],
                [cells[1], cells[2], cells[9], cells[10]],
                "{row}"
            );
            assert_eq!(amount(&record.allocatable, keys::EPHEMERAL_STORAGE), 17 * GIB);
        }
    }
}
