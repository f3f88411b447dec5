//! A stand-in for what moto lacks of AWS, on loopback: the price list, spot prices that move, pages, throttling and outages.
//!
//! Every page has one entry, and every call is throttled the first time that it is made.
#![allow(dead_code, reason = "each test binary uses some of it")]

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub(crate) const REGION: &str = "eu-west-1";
/// By name: CPUs, the price on demand, and the zones that offer it.
const TYPES: [(&str, u32, &str, &str); 3] =
    [("c5.large", 2, "0.0960", "ab"), ("m5.large", 2, "0.1070", "a"), ("m5.metal", 96, "5.1360", "b")];

#[derive(Default)]
pub(crate) struct Cloud {
    /// By type, in the region's first zone.
    pub(crate) spot: BTreeMap<&'static str, f64>,
    /// The status and the error code with which every call is answered.
    pub(crate) fault: Option<(StatusCode, &'static str)>,
    throttled: BTreeSet<String>,
}

/// Stops when dropped.
pub(crate) struct Aws {
    pub(crate) endpoint: String,
    cloud: Arc<Mutex<Cloud>>,
    _runtime: Runtime,
}

impl Aws {
    pub(crate) fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let cloud =
            Arc::new(Mutex::new(Cloud { spot: [("c5.large", 0.03), ("m5.large", 0.04)].into(), ..Cloud::default() }));
        let routes = axum::Router::new().route("/", axum::routing::post(answer)).with_state(cloud.clone());
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self { endpoint, cloud, _runtime: runtime }
    }

    pub(crate) fn cloud(&self) -> MutexGuard<'_, Cloud> {
        self.cloud.lock().unwrap()
    }

    /// Names the endpoints and the credentials, so that nothing looks for others.
    pub(crate) fn direct<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.envs([("AWS_ACCESS_KEY_ID", "stand-in"), ("AWS_SECRET_ACCESS_KEY", "stand-in")]);
        command.envs(["AWS_ENDPOINT_URL_EC2", "AWS_ENDPOINT_URL_PRICING"].map(|name| (name, &self.endpoint)))
    }
}

async fn answer(State(cloud): State<Arc<Mutex<Cloud>>>, headers: HeaderMap, body: String) -> (StatusCode, String) {
    let (mut cloud, is_pricing) = (cloud.lock().unwrap(), headers.contains_key("x-amz-target"));
    let refuse = |(status, code): (StatusCode, &str)| match is_pricing {
        true => (status, json!({"__type": code, "message": "No."}).to_string()),
        false => (
            status,
            format!("<Response><Errors><Error><Code>{code}</Code><Message>No.</Message></Error></Errors></Response>"),
        ),
    };
    let scope =
        if is_pricing { "/us-east-1/pricing/aws4_request".into() } else { format!("/{REGION}/ec2/aws4_request") };
    if !headers.get("authorization").is_some_and(|given| given.to_str().unwrap().contains(&scope)) {
        return refuse((StatusCode::UNAUTHORIZED, "AuthFailure"));
    }
    if let Some(fault) = cloud.fault {
        return refuse(fault);
    }
    match (cloud.throttled.insert(body.clone()), is_pricing) {
        (true, true) => refuse((StatusCode::BAD_REQUEST, "ThrottlingException")),
        (true, false) => refuse((StatusCode::SERVICE_UNAVAILABLE, "RequestLimitExceeded")),
        (false, true) => (StatusCode::OK, products(&serde_json::from_str(&body).unwrap()).to_string()),
        (false, false) => (StatusCode::OK, describe(&cloud, &body)),
    }
}

/// The entry that a token names, and the next token.
fn page(entries: &[String], token: Option<&str>) -> (Option<String>, Option<String>) {
    let index = token.map_or(0, |token| token.parse().unwrap());
    (entries.get(index).cloned(), (index + 1 < entries.len()).then(|| (index + 1).to_string()))
}

fn products(request: &Value) -> Value {
    let asks = |value: &str| request["Filters"].as_array().unwrap().iter().any(|filter| filter["Value"] == value);
    let listed = TYPES
        .iter()
        .filter(|(name, ..)| asks(REGION) && name.ends_with("metal") == asks("Compute Instance (bare metal)"));
    let entries = Vec::from_iter(listed.map(|(name, _, price, _)| {
        let terms = json!({"OnDemand": {"A.B": {"priceDimensions": {"A.B.C": {"pricePerUnit": {"USD": price}}}}}});
        json!({"product": {"attributes": {"instanceType": name}}, "terms": terms}).to_string()
    }));
    let (entry, token) = page(&entries, request["NextToken"].as_str());
    json!({"PriceList": Vec::from_iter(entry), "NextToken": token})
}

fn describe(cloud: &Cloud, form: &str) -> String {
    let field = |name: &str| form.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    let (list, entries): (_, Vec<String>) = match field("Action").unwrap() {
        "DescribeInstanceTypes" => ("instanceTypeSet", TYPES.map(|(name, cpus, ..)| described(name, cpus)).into()),
        "DescribeInstanceTypeOfferings" => {
            let places = TYPES.iter().flat_map(|(name, .., zones)| zones.chars().map(move |zone| (name, zone)));
            let entry = |(name, zone)| {
                format!(
                    "<instanceType>{name}</instanceType><locationType>availability-zone</locationType><location>{REGION}{zone}</location>"
                )
            };
            ("instanceTypeOfferingSet", places.map(entry).collect())
        }
        "DescribeSpotPriceHistory" => {
            let entry = |(name, price)| {
                format!(
                    "<instanceType>{name}</instanceType><productDescription>Linux/UNIX</productDescription><spotPrice>{price}</spotPrice>\
                     <timestamp>2026-07-20T10:00:00.000Z</timestamp><availabilityZone>{REGION}a</availabilityZone>"
                )
            };
            ("spotPriceHistorySet", cloud.spot.iter().map(entry).collect())
        }
        "DescribeCapacityReservations" => {
            let entry = "<capacityReservationId>cr-1</capacityReservationId><totalInstanceCount>1</totalInstanceCount>";
            ("capacityReservationSet", vec![entry.to_owned()])
        }
        other => panic!("{other} is no call that a catalog needs"),
    };
    let (entry, token) = page(&entries, field("NextToken"));
    let (entry, token) =
        (entry.map(|entry| format!("<item>{entry}</item>")).unwrap_or_default(), token.unwrap_or_default());
    format!(
        "<Response xmlns='http://ec2.amazonaws.com/doc/2016-11-15/'><{list}>{entry}</{list}><nextToken>{token}</nextToken></Response>"
    )
}

fn described(name: &str, cpus: u32) -> String {
    format!(
        "<instanceType>{name}</instanceType><hypervisor>nitro</hypervisor>\
         <processorInfo><supportedArchitectures><item>x86_64</item></supportedArchitectures></processorInfo>\
         <vCpuInfo><defaultVCpus>{cpus}</defaultVCpus></vCpuInfo><memoryInfo><sizeInMiB>{}</sizeInMiB></memoryInfo>\
         <networkInfo><maximumNetworkInterfaces>3</maximumNetworkInterfaces>\
         <ipv4AddressesPerInterface>10</ipv4AddressesPerInterface></networkInfo>",
        cpus * 4096
    )
}
