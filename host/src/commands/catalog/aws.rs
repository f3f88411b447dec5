//! The JSON that the AWS CLI prints, as far as a catalog needs it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use bayplan_objects::catalog::Ec2Machine;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::error::Category;

use super::{parse_price, read_text};
use crate::output;

/// One page of any of the commands. A file may hold several, one after another.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page<T> {
    #[serde(rename = "InstanceTypes", alias = "SpotPriceHistory", alias = "InstanceTypeOfferings")]
    items: Option<Vec<T>>,
    next_token: Option<String>,
}

fn read_items<T: DeserializeOwned>(path: &Path, command: &str) -> Result<Vec<T>> {
    let text = read_text(path)?;
    let fault =
        |cause: String| anyhow!("{}: {cause}; expected what `aws ec2 {command} --output json` prints", path.display());
    let (mut json, mut items) = (serde_json::Deserializer::from_str(&text), Vec::new());
    loop {
        let page: Page<T> = serde_path_to_error::deserialize(&mut json).map_err(|error| {
            fault(match error.inner().classify() {
                Category::Eof => "it is empty or cut short".to_owned(),
                Category::Syntax => format!("not valid JSON: {}", error.inner()),
                _ => error.to_string().trim_start_matches(".: ").to_owned(),
            })
        })?;
        items.extend(page.items.ok_or_else(|| fault("it has no list of results".to_owned()))?);
        if json.end().is_ok() {
            if page.next_token.is_some_and(|token| !token.is_empty()) {
                output::warn(format_args!("{} ends with a NextToken, so results are missing", path.display()));
            }
            return Ok(items);
        }
    }
}

/// One entry of `describe-instance-types`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct TypeDescription {
    instance_type: String,
    /// None on bare metal.
    hypervisor: Option<String>,
    supported_usage_classes: Option<Vec<String>>,
    processor_info: Processor,
    v_cpu_info: Cpus,
    memory_info: Memory,
    network_info: Network,
    #[serde(default)]
    ebs_info: Ebs,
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
    pub(super) fn attachable_volumes(&self) -> Option<u32> {
        self.ebs_info.maximum_ebs_attachments?.checked_sub(1)
    }

    /// Its figures, but for pod ENIs, which the API does not give. None if it cannot be a Linux node, like a Mac.
    pub(super) fn machine(&self) -> Option<Ec2Machine> {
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
            pod_enis: 0,
            efas: network.efa_info.as_ref().map_or(0, |efa| efa.maximum_efa_interfaces),
        })
    }
}

/// The instance types by name.
pub(super) fn read_instance_types(path: &Path) -> Result<BTreeMap<String, TypeDescription>> {
    let described: Vec<TypeDescription> = read_items(path, "describe-instance-types")?;
    ensure!(!described.is_empty(), "{} lists no instance type", path.display());
    Ok(described.into_iter().map(|each| (each.instance_type.clone(), each)).collect())
}

/// An instance type's name and a zone.
pub(super) type Place = (String, String);

/// Where each type is offered.
pub(super) fn read_offerings(path: &Path) -> Result<BTreeSet<Place>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Offered {
        instance_type: String,
        location_type: String,
        location: String,
    }

    let offered: Vec<Offered> = read_items(path, "describe-instance-type-offerings")?;
    ensure!(
        offered.iter().all(|each| each.location_type == "availability-zone"),
        "{} does not list zones; make it with `--location-type availability-zone`",
        path.display()
    );
    Ok(offered.into_iter().map(|each| (each.instance_type, each.location)).collect())
}

/// The latest Linux spot price of each type in each zone.
pub(super) fn read_spot_prices(path: &Path) -> Result<BTreeMap<Place, f64>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Quote {
        instance_type: String,
        availability_zone: String,
        product_description: String,
        spot_price: Price,
        timestamp: Timestamp,
    }

    #[derive(Deserialize)]
    #[serde(try_from = "String")]
    struct Price(f64);

    impl TryFrom<String> for Price {
        type Error = String;

        fn try_from(text: String) -> Result<Self, String> {
            parse_price(&text).map(Self)
        }
    }

    let mut quotes: Vec<Quote> = read_items(path, "describe-spot-price-history")?;
    quotes.retain(|quote| quote.product_description.starts_with("Linux/UNIX"));
    ensure!(!quotes.is_empty(), "{} has no price for the product Linux/UNIX", path.display());
    quotes.sort_by_key(|quote| quote.timestamp);
    let mut latest = BTreeMap::new();
    latest.extend(quotes.into_iter().map(|quote| ((quote.instance_type, quote.availability_zone), quote.spot_price.0)));
    Ok(latest)
}
