//! What EC2 says of an instance type, in the names that the AWS CLI prints.

use bayplan_objects::catalog::Ec2Machine;
use serde::Deserialize;

/// One entry of DescribeInstanceTypes.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct TypeDescription {
    pub(crate) instance_type: String,
    /// None on bare metal.
    hypervisor: Option<String>,
    supported_usage_classes: Option<Vec<String>>,
    processor_info: Processor,
    v_cpu_info: Cpus,
    memory_info: Memory,
    network_info: Network,
    #[serde(default)]
    ebs_info: Ebs,
    instance_storage_info: Option<Storage>,
    #[serde(default)]
    gpu_info: Devices,
    #[serde(default)]
    neuron_info: Devices,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Processor {
    supported_architectures: Vec<String>,
    #[serde(default)]
    manufacturer: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Cpus {
    default_v_cpus: u32,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Memory {
    size_in_mi_b: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Network {
    maximum_network_interfaces: u32,
    ipv4_addresses_per_interface: u32,
    #[serde(default)]
    default_network_card_index: u32,
    #[serde(default)]
    network_cards: Vec<NetworkCard>,
    efa_info: Option<Efa>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct NetworkCard {
    network_card_index: u32,
    maximum_network_interfaces: u32,
    #[serde(default)]
    baseline_bandwidth_in_gbps: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Efa {
    maximum_efa_interfaces: u32,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Ebs {
    maximum_ebs_attachments: Option<u32>,
    attachment_limit_type: Option<String>,
    ebs_optimized_support: Option<String>,
    ebs_optimized_info: Option<EbsSpeed>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct EbsSpeed {
    maximum_bandwidth_in_mbps: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Storage {
    total_size_in_g_b: u32,
    nvme_support: String,
}

#[derive(Default, Deserialize)]
struct Devices {
    #[serde(rename = "Gpus", alias = "NeuronDevices", default)]
    devices: Vec<Device>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Device {
    name: String,
    manufacturer: String,
    count: u32,
    memory_info: Memory,
    core_info: Cores,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Cores {
    count: u32,
}

impl Devices {
    fn count(&self, wanted: impl Fn(&Device) -> bool) -> u32 {
        self.devices.iter().filter(|each| wanted(each)).fold(0, |total, each| total.saturating_add(each.count))
    }
}

/// `Radeon Pro V520` as `radeon-pro-v520`.
fn as_label(name: &str) -> String {
    name.trim().to_lowercase().replace(' ', "-")
}

impl TypeDescription {
    /// Whether it can be bought as `on-demand` or as `spot`.
    pub(super) fn is_sold(&self, capacity_type: &str) -> bool {
        self.supported_usage_classes.as_ref().is_none_or(|classes| classes.iter().any(|each| each == capacity_type))
    }

    /// How many EBS volumes it can attach beside its root volume, if the API says.
    fn attachable_volumes(&self) -> Option<u32> {
        // Its first network interface takes a place under a shared limit. Its CSINodes show what further ones take.
        let is_shared = self.ebs_info.attachment_limit_type.as_deref() == Some("shared");
        self.ebs_info.maximum_ebs_attachments?.checked_sub(1 + u32::from(is_shared))
    }

    /// Its figures. Pod ENIs, which the API does not give, are the built-in catalog's. None if it cannot be a Linux node, like a Mac.
    pub(crate) fn machine(&self) -> Option<Ec2Machine> {
        let arch = self.processor_info.supported_architectures.iter().find_map(|arch| match arch.as_str() {
            "x86_64" => Some("amd64"),
            "arm64" => Some("arm64"),
            _ => None,
        })?;
        // Pods get addresses from the default network card only, and each interface keeps one for itself.
        let network = &self.network_info;
        let card =
            network.network_cards.iter().find(|card| card.network_card_index == network.default_network_card_index);
        let interfaces = card.map_or(network.maximum_network_interfaces, |card| card.maximum_network_interfaces);
        let addresses = interfaces.saturating_mul(network.ipv4_addresses_per_interface.saturating_sub(1));
        let gpus = |maker: &str| self.gpu_info.count(|gpu| gpu.manufacturer.eq_ignore_ascii_case(maker));
        let gpu = self.gpu_info.devices.first();
        let (known, ebs) = (Ec2Machine::named(&self.instance_type), &self.ebs_info);
        let ebs_speed =
            ebs.ebs_optimized_info.as_ref().filter(|_| ebs.ebs_optimized_support.as_deref() == Some("default"));
        let local = self.instance_storage_info.as_ref().filter(|storage| storage.nvme_support != "unsupported");
        let cores = self.neuron_info.devices.iter().map(|each| each.count.saturating_mul(each.core_info.count));
        let gbps: f64 = network.network_cards.iter().map(|card| card.baseline_bandwidth_in_gbps).sum();
        Some(Ec2Machine {
            name: self.instance_type.clone(),
            arch: arch.to_owned(),
            cpu_manufacturer: as_label(&self.processor_info.manufacturer),
            hypervisor: self.hypervisor.as_deref().map(as_label).unwrap_or_default(),
            vcpus: self.v_cpu_info.default_v_cpus,
            memory_mib: self.memory_info.size_in_mi_b,
            // Two pods on the host's network need no address.
            max_pods: addresses.saturating_add(2),
            gpu_name: gpu.map(|gpu| as_label(&gpu.name)).unwrap_or_default(),
            gpu_memory_mib: gpu.map_or(0, |gpu| gpu.memory_info.size_in_mi_b),
            nvidia_gpus: gpus("NVIDIA"),
            amd_gpus: gpus("AMD"),
            neurons: self.neuron_info.count(|_| true),
            neuron_cores: cores.fold(0, u32::saturating_add),
            local_nvme_gb: local.map_or(0, |storage| storage.total_size_in_g_b),
            // Karpenter labels nodes from a table of its own, which the built-in catalog repeats.
            network_mbps: known.map_or((gbps * 1000.0).round() as u32, |known| known.network_mbps),
            ebs_mbps: ebs_speed.map_or(0, |speed| speed.maximum_bandwidth_in_mbps),
            ipv4_per_interface: network.ipv4_addresses_per_interface,
            attachable_volumes: self.attachable_volumes().unwrap_or(0),
            pod_enis: known.map_or(0, |known| known.pod_enis),
            efas: network.efa_info.as_ref().map_or(0, |efa| efa.maximum_efa_interfaces),
        })
    }
}
