use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Run, items, run};

/// An entry of `describe-instance-types`, with network interfaces as (count, addresses on each).
fn described(name: &str, arch: &str, maker: &str, vcpus: u32, mib: u32, interfaces: (u32, u32)) -> Value {
    json!({
        "InstanceType": name,
        "CurrentGeneration": true,
        "SupportedUsageClasses": ["on-demand", "spot"],
        "Hypervisor": "nitro",
        "ProcessorInfo": {"SupportedArchitectures": [arch], "Manufacturer": maker},
        "VCpuInfo": {"DefaultVCpus": vcpus},
        "MemoryInfo": {"SizeInMiB": mib},
        "NetworkInfo": {
            "MaximumNetworkInterfaces": interfaces.0,
            "DefaultNetworkCardIndex": 0,
            "NetworkCards": [{"NetworkCardIndex": 0, "MaximumNetworkInterfaces": interfaces.0}],
            "Ipv4AddressesPerInterface": interfaces.1,
        },
    })
}

fn instance_types() -> Vec<Value> {
    let mut gpu = described("p5.48xlarge", "x86_64", "AMD", 192, 2_097_152, (2, 50));
    // It has 32 network cards, and pods get addresses from one.
    gpu["NetworkInfo"]["MaximumNetworkInterfaces"] = json!(64);
    gpu["NetworkInfo"]["EfaInfo"] = json!({"MaximumEfaInterfaces": 32});
    gpu["GpuInfo"] =
        json!({"Gpus": [{"Name": "H100", "Manufacturer": "NVIDIA", "Count": 8, "MemoryInfo": {"SizeInMiB": 81920}}]});
    gpu["InstanceStorageInfo"] = json!({"TotalSizeInGB": 30400, "NvmeSupport": "required"});
    let mut neuron = described("inf2.24xlarge", "x86_64", "AMD", 96, 393_216, (15, 50));
    neuron["NeuronInfo"] = json!({"NeuronDevices": [{"Name": "Inferentia2", "Count": 6, "CoreInfo": {"Count": 2}}]});
    let mut types = vec![
        described("m5.large", "x86_64", "Intel", 2, 8192, (3, 10)),
        described("a1.xlarge", "arm64", "AWS", 4, 8192, (4, 15)),
        described("mac2.metal", "arm64_mac", "Apple", 8, 16384, (8, 30)),
        gpu,
        neuron,
    ];
    for (each, mbps) in types.iter_mut().zip([4750, 3500, 10_000, 80_000, 30_000]) {
        each["EbsInfo"] =
            json!({"EbsOptimizedSupport": "default", "EbsOptimizedInfo": {"MaximumBandwidthInMbps": mbps}});
    }
    types
}

fn quote(zone: &str, product: &str, price: &str, time: &str) -> Value {
    json!({"InstanceType": "m5.large", "AvailabilityZone": zone, "ProductDescription": product, "SpotPrice": price, "Timestamp": time})
}

struct Files(TempDir);

impl Files {
    fn new() -> Self {
        let files = Self(tempfile::tempdir().unwrap());
        files.write("types.json", json!({"InstanceTypes": instance_types()}).to_string());
        files.write(
            "prices.csv",
            "name,price\nm5.large,0.096\na1.xlarge,0.102\np5.48xlarge,55.04\ninf2.24xlarge,6.49063\n",
        );
        let quotes = [
            quote("eu-west-1a", "Linux/UNIX", "0.040000", "2026-07-20T10:00:00+00:00"),
            quote("eu-west-1a", "Linux/UNIX", "0.035000", "2026-07-19T10:00:00+00:00"),
            quote("eu-west-1a", "Windows", "0.130000", "2026-07-21T10:00:00+00:00"),
            quote("eu-west-1b", "Linux/UNIX (Amazon VPC)", "0.030000", "2026-07-20T09:00:00.000Z"),
        ];
        files.write("spot.json", json!({"SpotPriceHistory": quotes}).to_string());
        files
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), content).unwrap();
    }

    fn import(&self, arguments: &str) -> Run {
        run(self.0.path(), &format!("catalog import --instance-types types.json {arguments}"))
    }
}

fn spec_of(outcome: &Run, name: &str) -> Value {
    items(outcome).into_iter().find(|item| item["metadata"]["name"] == name).unwrap()["spec"].take()
}

#[test]
fn importing_the_built_in_region_reproduces_the_built_in_types() {
    let files = Files::new();
    let imported = files.import("--prices prices.csv --zone us-east-1a,us-east-1b,us-east-1c -o json");
    let builtin = run(files.0.path(), "catalog list a1.xlarge inf2.24xlarge m5.large p5.48xlarge -o json");
    assert_eq!(items(&imported), items(&builtin));
    assert!(imported.stderr.contains("not offered for Linux in those zones: mac2.metal"), "{}", imported.stderr);
    let spec = spec_of(&imported, "m5.large");
    assert_eq!(spec["capacity"]["memory"], "7577Mi");
    assert_eq!(spec["overhead"], json!({"cpu": "70m", "memory": "674Mi", "ephemeral-storage": "3Gi"}));
}

#[test]
fn spot_takes_the_latest_linux_price_and_only_on_demand_is_discounted() {
    let outcome = Files::new().import("--prices prices.csv --spot-prices spot.json --discount 25% -o json");
    let offering = |zone, way, price| json!({"zone": zone, "capacityType": way, "price": price});
    assert_eq!(
        spec_of(&outcome, "m5.large")["offerings"],
        json!([
            offering("eu-west-1a", "on-demand", 0.072),
            offering("eu-west-1a", "spot", 0.04),
            offering("eu-west-1b", "on-demand", 0.072),
            offering("eu-west-1b", "spot", 0.03),
        ])
    );
}

#[test]
fn offerings_confine_types_to_their_zones_and_missing_prices_are_reported() {
    let files = Files::new();
    let mut types = instance_types();
    types[0]["EbsInfo"] = json!({"MaximumEbsAttachments": 27});
    files.write("types.json", json!({"InstanceTypes": types}).to_string());
    let offered = json!({"InstanceType": "m5.large", "LocationType": "availability-zone", "Location": "eu-west-1c"});
    files.write("offerings.json", json!({"InstanceTypeOfferings": [offered]}).to_string());
    let outcome = files.import("--offerings offerings.json --max-pods 110 --disk-size 100 -o json");
    assert_eq!(items(&outcome).len(), 1);
    let spec = spec_of(&outcome, "m5.large");
    assert_eq!(spec["offerings"], json!([{"zone": "eu-west-1c", "capacityType": "on-demand"}]));
    assert_eq!([&spec["capacity"]["pods"], &spec["capacity"]["ephemeral-storage"]], ["110", "100Gi"]);
    assert_eq!(spec["capacity"]["attachable-volumes/ebs.csi.aws.com"], "26");
    assert!(outcome.stderr.contains("no on-demand price is known (see --prices) for m5.large"), "{}", outcome.stderr);
}

#[test]
fn pages_and_files_saved_on_windows_import_alike() {
    let files = Files::new();
    let expected = files.import("--prices prices.csv --zone a").stdout;
    let pages: String =
        instance_types().iter().map(|each| format!("{:#}\r\n", json!({"InstanceTypes": [each]}))).collect();
    files.write("types.json", format!("\u{feff}{pages}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let table = "\u{feff}Notes,Instance Type,USD per hour\r\n,m5.large,$0.096\r\n\"a, b\",a1.xlarge, 0.102\r\n\
                 ,p5.48xlarge,55.04\r\n,inf2.24xlarge,6.49063\r\n,mac2.metal,\r\n";
    files.write("prices.csv", table);
    assert_eq!(files.import("--prices prices.csv --zone a").succeeded(), expected);
}

#[test]
fn a_price_table_is_read_however_a_spreadsheet_saved_it() {
    let files = Files::new();
    for table in [
        "name,price\nm5.large,0.096\n  \n,\n",
        "name\tprice\nm5.large\t0.096\n",
        "sep=;\r\nname;price\r\nm5.large;0,096\r\n",
        "Prices of July\n\nname,price\nm5.large,\"0,096\"\n",
    ] {
        files.write("prices.csv", table);
        let spec = spec_of(&files.import("--prices prices.csv --zone a -o json"), "m5.large");
        assert_eq!(spec["offerings"][0]["price"], 0.096, "{table}");
    }
}

#[test]
fn plan_buys_from_an_imported_catalog_at_its_real_spot_price() {
    let files = Files::new();
    files.write("catalog.yaml", files.import("--prices prices.csv --spot-prices spot.json").succeeded());
    let pod =
        "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{resources: {requests: {cpu: 1}}}]}}";
    files.write("pod.yaml", pod);
    let plan = run(files.0.path(), "plan -f catalog.yaml -f pod.yaml -o json").json();
    let launch = &plan["launches"][0];
    assert_eq!([&launch["instanceType"], &launch["zone"], &launch["capacityType"]], ["m5.large", "eu-west-1b", "spot"]);
    assert_eq!(plan["hourlyCost"], 0.03);
}

#[test]
fn bad_input_is_refused_with_the_place_and_the_cause() {
    let files = Files::new();
    files.import("").assert_fails(2, "no zone is known; give --zone");
    files.import("--zone a --prices nowhere.csv").assert_fails(2, "cannot read nowhere.csv");
    files.import("--zone a --prices prices.csv --discount 25").assert_fails(2, "such as 0.6 or 60%");
    files.import("--spot-prices types.json").assert_fails(2, "aws ec2 describe-spot-price-history");
    for (table, message) in [
        ("m5.large,0.1\n", "bad.csv: no row names both a `name` and a `price` column"),
        ("name,price\r\nm5.large,0.1\r\na1.xlarge,cheap\r\n", "bad.csv:3: `cheap` is not a price"),
        ("name,price\nm5.large,0.1\nm5.large,0.2\n", "bad.csv:3: m5.large has a second price"),
        ("name,price\n\n\nm5.large,0,096\n", "bad.csv:4: the header has 2 cells, and this row 3"),
        ("name;price\nm5.large;1.000,5\n", "bad.csv:2: `1.000,5` is not a price"),
        ("name,price\nm5.large,-1\n", "bad.csv:2: `-1` is not a price"),
    ] {
        files.write("bad.csv", table);
        files.import("--zone a --prices bad.csv").assert_fails(2, message);
    }
    for (text, message) in [
        ("", "types.json: it is empty or cut short"),
        ("INSTANCETYPES\tTrue", "types.json: not valid JSON"),
        ("{}", "types.json: it has no list of results"),
        (r#"{"InstanceTypes": []}"#, "types.json lists no instance type"),
        (r#"{"InstanceTypes": [{"InstanceType": "x"}]}"#, "InstanceTypes[0]: missing field `ProcessorInfo`"),
    ] {
        files.write("types.json", text);
        files.import("--zone a").assert_fails(2, message);
    }
}
