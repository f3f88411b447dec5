//! The hosts of TPU slices on GKE. They have no price.

use bayplan_contract::{InstanceType, keys};

use super::ec2::{reserved_cpu, resources};

/// Machine type, accelerator, chips, vCPUs and GiB of memory.
const HOSTS: [(&str, &str, i64, u32, i64); 9] = [
    ("ct4p-hightpu-4t", "tpu-v4-podslice", 4, 240, 407),
    ("ct5lp-hightpu-1t", "tpu-v5-lite-podslice", 1, 24, 48),
    ("ct5lp-hightpu-4t", "tpu-v5-lite-podslice", 4, 112, 192),
    ("ct5lp-hightpu-8t", "tpu-v5-lite-podslice", 8, 224, 384),
    ("ct5p-hightpu-4t", "tpu-v5p-slice", 4, 208, 448),
    ("ct6e-standard-1t", "tpu-v6e-slice", 1, 44, 176),
    ("ct6e-standard-4t", "tpu-v6e-slice", 4, 180, 720),
    ("ct6e-standard-8t", "tpu-v6e-slice", 8, 360, 1440),
    ("tpu7x-standard-4t", "tpu7x", 4, 224, 960),
];

/// What the slices' node pools are created with.
const POD_SLOTS: i64 = 15;

/// GKE's default boot disk, and about what it leaves to pods.
const DISK_GIB: (i64, i64) = (100, 43);

/// The bytes that GKE keeps: a share of each band of GiB, and 100 MiB for eviction.
fn reserved_memory(gib: i64) -> i64 {
    let bands = [(0, 4, 25), (4, 8, 20), (8, 16, 10), (16, 128, 6), (128, i64::MAX, 2)];
    let percents: i64 = bands.into_iter().map(|(first, end, percent)| (gib.min(end) - first).max(0) * percent).sum();
    (percents * 1024 / 100 + 100) << 20
}

pub(super) fn hosts() -> impl Iterator<Item = InstanceType> {
    HOSTS.into_iter().map(|(name, accelerator, chips, vcpus, gib)| {
        let with = |cpu, memory, disk_gib: i64| {
            resources([
                (keys::CPU, cpu),
                (keys::MEMORY, memory),
                (keys::EPHEMERAL_STORAGE, disk_gib << 30),
                (keys::PODS, POD_SLOTS),
                (keys::TPU, chips),
            ])
        };
        let (cpu, memory) = (i64::from(vcpus) * 1000, gib << 30);
        let labels = [
            ("cloud.google.com/gke-accelerator-count", chips.to_string().as_str()),
            (keys::TPU_ACCELERATOR, accelerator),
            (keys::ARCH, "amd64"),
            (keys::OS, "linux"),
            (keys::INSTANCE_TYPE, name),
        ]
        .map(|(key, value)| (key.to_owned(), value.to_owned()));
        InstanceType {
            name: name.to_owned(),
            labels: labels.into(),
            capacity: with(cpu, memory, DISK_GIB.0),
            allocatable: with(cpu - reserved_cpu(vcpus), memory - reserved_memory(gib), DISK_GIB.1),
            offerings: Vec::new(),
            extensions: Vec::new(),
        }
    })
}
