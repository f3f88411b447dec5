//! The devices of an instance type: those that it lists or, for NVIDIA's GPUs, those that its labels imply.

use bayplan_contract::{InstanceType, amount, keys, lookup, set_pair};

use crate::model::device::{Attribute, Capacity, MOST_ALIKE};
use crate::{Device, Quantity};

/// The extension that holds them, as JSON.
const DEVICES: &str = "devices";
pub(crate) const NVIDIA_DRIVER: &str = "gpu.nvidia.com";
pub(crate) const NVIDIA_RESOURCE: &str = "nvidia.com/gpu";

/// By EC2's name for the GPU: the product's name, its architecture and its compute capability.
const NVIDIA_PRODUCTS: [(&str, &str, &str, &str); 11] = [
    ("v100", "Tesla V100-SXM2-32GB", "Volta", "7.0.0"),
    ("t4", "Tesla T4", "Turing", "7.5.0"),
    ("t4g", "NVIDIA T4G", "Turing", "7.5.0"),
    ("a10g", "NVIDIA A10G", "Ampere", "8.6.0"),
    ("a100", "NVIDIA A100-SXM4-{}GB", "Ampere", "8.0.0"),
    ("l4", "NVIDIA L4", "Ada Lovelace", "8.9.0"),
    ("l40s", "NVIDIA L40S", "Ada Lovelace", "8.9.0"),
    ("h100", "NVIDIA H100 80GB HBM3", "Hopper", "9.0.0"),
    ("h200", "NVIDIA H200", "Hopper", "9.0.0"),
    ("b200", "NVIDIA B200", "Blackwell", "10.0.0"),
    ("rtx-pro-server-6000", "NVIDIA RTX PRO 6000 Blackwell Server Edition", "Blackwell", "12.0.0"),
];

pub(crate) fn list(record: &mut InstanceType, devices: &[Device]) {
    if !devices.is_empty() {
        set_pair(&mut record.extensions, DEVICES, &serde_json::json!(devices).to_string());
    }
}

/// The devices that a type lists. With `implied`, also those that NVIDIA's driver would publish, if it lists none such.
pub fn devices_of(record: &InstanceType, implied: bool) -> Vec<Device> {
    let listed = lookup(&record.extensions, DEVICES).and_then(|json| serde_json::from_str(json).ok());
    let mut devices: Vec<Device> = listed.unwrap_or_default();
    let count = amount(&record.capacity, NVIDIA_RESOURCE).min(MOST_ALIKE.into()) as u32;
    if implied && count > 0 && devices.iter().all(|device| device.driver != NVIDIA_DRIVER) {
        devices.push(Device { count, ..nvidia_gpu(record) });
    }
    devices
}

fn nvidia_gpu(record: &InstanceType) -> Device {
    let label = |name: &str| lookup(&record.labels, &["karpenter.k8s.aws/instance-gpu-", name].concat());
    let text = |text: &str| Attribute { string: Some(text.to_owned()), ..Attribute::default() };
    let mut device = Device { driver: NVIDIA_DRIVER.to_owned(), ..Device::default() };
    device.attributes.insert("type".to_owned(), text("gpu"));
    let mib = label("memory").and_then(|mib| mib.parse::<u32>().ok()).map(i64::from);
    let memory = mib.map(|mib| Capacity { value: Quantity::from_amount(keys::MEMORY, mib << 20) });
    device.capacity.extend(memory.map(|memory| ("memory".to_owned(), memory)));
    if let Some((_, product, architecture, capability)) = NVIDIA_PRODUCTS.iter().find(|it| Some(it.0) == label("name"))
    {
        let product = product.replace("{}", &(mib.unwrap_or(0) >> 10).to_string());
        let capability = Attribute { version: Some((*capability).to_owned()), ..Attribute::default() };
        let known = [
            ("productName", text(&product)),
            ("architecture", text(architecture)),
            ("cudaComputeCapability", capability),
        ];
        device.attributes.extend(known.map(|(name, value)| (name.to_owned(), value)));
    }
    device
}
