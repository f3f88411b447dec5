//! Resource claims, and what nodes and types offer them.

use bayplan_contract::{amount, keys};
use bayplan_objects::Built;
use serde_json::json;

use crate::support::*;

const CLASS: &str = "DeviceClass card: spec: {selectors: [{cel: {expression: 'device.driver == \"d.io\"'}}]}";
const POD: &str = "Pod p: spec: {resourceClaims: [{name: c, resourceClaimTemplateName: t}]}";
const X: &str = "attributes: {model: {string: X1}, socket: {int: 0}, fast: {bool: true}, api: {version: 8.6.0},
    other.io/rack: {string: r}}, capacity: {memory: {value: 24Gi}}";
const Y: &str = "attributes: {model: {string: Y2}, socket: {int: 1}}";

fn slice(devices: &[&str]) -> String {
    let devices = Vec::from_iter(devices.iter().enumerate().map(|(index, rest)| format!("{{name: d{index}, {rest}}}")));
    let pool = "{name: one, generation: 1, resourceSliceCount: 1}";
    format!("ResourceSlice s: spec: {{driver: d.io, nodeName: one, pool: {pool}, devices: [{}]}}", devices.join(", "))
}

fn request(expression: &str, more: &str) -> String {
    format!("deviceClassName: card, selectors: [{{cel: {{expression: {}}}}}], {more}", json!(expression))
}

fn claiming(wish: &str, devices: &[&str], more: &[&str]) -> Built {
    let template = format!("ResourceClaimTemplate t: spec: {{spec: {{devices: {{{wish}}}}}}}");
    live(&[&["Node one", CLASS, POD, &template, &slice(devices)], more].concat())
}

fn exactly(expression: &str, more: &str) -> String {
    format!("requests: [{{name: a, exactly: {{{}}}}}]", request(expression, more))
}

/// How many such pods the node has the devices for.
#[track_caller]
fn room(built: &Built) -> i64 {
    let (shape, node) = (built.shape("p"), built.node("one"));
    assert_eq!(shape.unmodelled, [""; 0]);
    let counted = shape.requests.iter().filter(|(name, _)| name != keys::PODS);
    let room = counted.map(|(name, need)| amount(&node.allocatable, name) / need).min();
    if shape.may_run_on(|key| node.label(key), &[]) { room.unwrap_or(i64::MAX) } else { 0 }
}

#[test]
fn selectors_see_what_the_scheduler_shows_them() {
    for (expression, selects) in [
        ("device.attributes['d.io'].model == 'X1'", true),
        ("device.attributes['d.io'].model.lowerAscii().matches('^y')", false),
        ("device.attributes['other.io'].rack == 'r' && device.attributes['d.io'].fast", true),
        ("has(device.attributes['absent.io'].model)", false),
        ("device.attributes['d.io'].?colour.orValue('red') == 'red'", true),
        ("device.capacity['d.io'].memory.compareTo(quantity('24576Mi')) == 0", true),
        ("device.capacity['d.io'].memory.isGreaterThan(quantity('26G'))", false),
        ("cel.bind(it, device.attributes['d.io'], it.api.isLessThan(semver('10.0.0')) && it.api.minor() == 6)", true),
    ] {
        assert_eq!(room(&claiming(&exactly(expression, ""), &[X], &[])), i64::from(selects), "{expression}");
    }
}

#[test]
fn counts_options_and_constraints_decide_how_many_pods_fit() {
    let [x, y] = ["X1", "Y2"].map(|model| format!("device.attributes['d.io'].model == '{model}'"));
    let either = |more| {
        let [first, second] = [&x, &y].map(|it| request(it, more));
        format!("requests: [{{name: a, firstAvailable: [{{name: first, {first}}}, {{name: second, {second}}}]}}]")
    };
    let one_socket = format!("{}, constraints: [{{matchAttribute: d.io/socket}}]", exactly("true", "count: 2"));
    for (wish, devices, expected) in [
        (exactly("true", "count: 2"), &[X, X, Y, Y, Y][..], 2),
        (exactly(&y, ""), &[X, Y, Y], 2),
        (exactly(&y, "allocationMode: All"), &[X, Y, Y], 1),
        (exactly(&y, "allocationMode: All"), &[X], 0),
        (exactly(&x, "adminAccess: true"), &[X], i64::MAX),
        (either(""), &[X, Y], 2),
        (either("count: 2"), &[X, Y], 0),
        (either("count: 2"), &[X, Y, Y], 1),
        (either("count: 2"), &[X, X, X, Y, Y, Y], 2),
        (one_socket.clone(), &[X, Y], 0),
        (one_socket, &[X, X, X, Y], 1),
    ] {
        assert_eq!(room(&claiming(&wish, devices, &[])), expected, "{wish} on {} devices", devices.len());
    }
}

#[test]
fn allocated_devices_and_older_generations_are_not_free() {
    let held =
        "ResourceClaim held: status: {allocation: {devices: {results: [{driver: d.io, pool: one, device: d0}]}}}";
    assert_eq!(room(&claiming(&exactly("true", ""), &[X, X, X], &[held])), 2);
    let newer = slice(&[X]).replace("Slice s", "Slice newer").replace("generation: 1", "generation: 2");
    assert_eq!(room(&claiming(&exactly("true", ""), &[X, X, X], &[&newer])), 1);
}

#[test]
fn what_cannot_be_modelled_says_why() {
    let shared = format!("{X}, allowMultipleAllocations: true");
    for (wish, device, words) in [
        (exactly("device.", ""), X, "with a selector that is not CEL at 1:"),
        (exactly("device.driver", ""), X, "gives neither true nor false"),
        (exactly("device.attributes['d.io'].colour == 'red'", ""), X, "with a selector that fails"),
        (exactly(&"true && ".repeat(2000), ""), X, "is longer than 10240 bytes"),
        (exactly("true", "allocationMode: Some"), X, "whose allocationMode is Some"),
        (exactly("true", "capacity: {requests: {memory: 1Gi}}"), X, "part of a device's capacity"),
        (exactly("true", "").replace("card", "other"), X, "whose DeviceClass other is missing"),
        (exactly("true", "") + ", constraints: [{distinctAttribute: d.io/socket}]", X, "other than matchAttribute"),
        (exactly("true", ""), &shared, "partitioned or shared"),
    ] {
        let built = claiming(&wish, &[device], &[]);
        let unmodelled = built.shape("p").unmodelled.join("; ");
        assert!(unmodelled.starts_with("resource claim c, ") && unmodelled.contains(words), "{unmodelled}");
    }
}

/// Any tenant may write a selector, and a stack that overflows ends the process.
#[test]
fn no_selector_is_too_deep_to_refuse() {
    let chain = |start: &str, link: &str| format!("{start}{}", link.repeat(10_000 / link.len()));
    let nested = |open: &str, close: &str| format!("{}1{}", open.repeat(2000), close.repeat(2000));
    for expression in [
        chain("1", "+1"),
        chain("device", ".a"),
        chain("device", "[0]"),
        chain("device", ".f()"),
        chain("1", "<1"),
        chain("", "!") + "1",
        chain("", "1?1:") + "1",
        nested("(", ")"),
        nested("[", "]"),
    ] {
        let built = claiming(&exactly(&expression, ""), &[X], &[]);
        assert!(built.shape("p").unmodelled[0].contains("selector"), "{expression:.20}");
    }
    assert_eq!(room(&claiming(&exactly(&chain("true", "||1==2"), ""), &[X], &[])), 1);
}

#[test]
fn the_built_in_catalog_knows_its_nvidia_gpus() {
    let wish = exactly("device.attributes['gpu.nvidia.com'].productName == 'NVIDIA L4'", "");
    let template = format!("ResourceClaimTemplate t: spec: {{spec: {{devices: {{{wish}}}}}}}");
    let built = prepared(bare_cluster(&[&CLASS.replace("d.io", "gpu.nvidia.com"), POD, &template]));
    let offered = |name: &str| {
        let listed = built.snapshot.instance_types.iter().find(|each| each.name == name).unwrap();
        amount(&listed.allocatable, "devices/gpu.nvidia.com")
    };
    assert_eq!(["g6.xlarge", "g6.12xlarge", "g5.xlarge", "m5.large"].map(offered), [1, 4, 0, 0]);
}

#[test]
fn a_claim_that_any_device_suits_counts_against_those_that_a_waiting_one_needs() {
    let choosy = exactly("device.attributes['d.io'].model == 'Y2'", "count: 2");
    let template = format!("ResourceClaimTemplate u: spec: {{spec: {{devices: {{{choosy}}}}}}}");
    let pod = "Pod q: spec: {resourceClaims: [{name: c, resourceClaimTemplateName: u}]}";
    for (devices, fit_together) in [(&[X, Y, Y][..], false), (&[X, Y, Y, Y], true), (&[Y, Y, Y], true)] {
        let built = claiming(&exactly("true", ""), devices, &[&template, pod]);
        let [lax, choosy] = ["p", "q"].map(|pod| &built.shape(pod).requests);
        let offered = &built.node("one").allocatable;
        let mut counts = choosy.iter().filter(|(name, _)| name != keys::PODS);
        assert_eq!(counts.all(|(name, need)| need + amount(lax, name) <= amount(offered, name)), fit_together);
        assert!(room(&built) > 0);
    }
    assert_eq!(room(&claiming(&exactly("true", "count: 3"), &[X, Y, Y], &[&template, pod])), 1);
}
