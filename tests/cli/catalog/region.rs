//! `catalog import --region`, against moto and a stand-in for what that lacks.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::items;
use crate::plan::{self, Run};
use crate::support::aws::{Aws, REGION};
use crate::support::bayplan;

fn import(aws: &Aws, more: &[&str]) -> Run {
    plan::run(aws.direct(&mut bayplan()).args(["catalog", "import", "--region", REGION, "-o", "json"]).args(more), "")
}

fn named(types: &[Value], name: &str) -> Value {
    types.iter().find(|each| each["metadata"]["name"] == name).unwrap().clone()
}

/// Killed when dropped.
struct Moto(Child);

impl Moto {
    fn start() -> (Self, String) {
        let mut server = Command::new("moto_server");
        server.args(["--host", "127.0.0.1", "--port", "0"]).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut moto = Self(server.spawn().expect("moto_server is missing: run `make tools`"));
        let mut lines = BufReader::new(moto.0.stderr.take().unwrap()).lines().map_while(Result::ok);
        let endpoint = lines.find_map(|line| Some(line.split_once("Running on ")?.1.to_owned())).unwrap();
        std::thread::spawn(move || lines.count());
        (moto, endpoint)
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[test]
fn every_page_is_read_although_each_call_is_throttled() {
    let types = items(&import(&Aws::start(), &["--discount", "50%"]));
    let offerings = |name| named(&types, name)["spec"]["offerings"].take();
    let offering = |zone: &str, kind: &str, price: f64| json!({"zone": format!("{REGION}{zone}"), "capacityType": kind, "price": price});
    assert_eq!(types.len(), 3);
    assert_eq!(offerings("m5.large"), json!([offering("a", "on-demand", 0.0535), offering("a", "spot", 0.04)]));
    assert_eq!(offerings("m5.metal"), json!([offering("b", "on-demand", 2.568)]));
}

#[test]
fn a_refusal_names_the_call_and_the_cause() {
    let aws = Aws::start();
    aws.cloud().fault = Some((StatusCode::FORBIDDEN, "UnauthorizedOperation"));
    import(&aws, &[]).assert_fails(2, "DescribeInstanceTypes in eu-west-1 fails: 403 Forbidden: UnauthorizedOperation");
    assert!(import(&aws, &["--aws-ec2-endpoint", "http://ec2.invalid"]).stderr.contains("only on loopback"));
}

#[test]
fn the_types_that_moto_describes_agree_with_the_built_in_ones() {
    let (_moto, endpoint) = Moto::start();
    let imported = items(&import(&Aws::start(), &["--aws-ec2-endpoint", &endpoint]));
    let built_in = items(&plan::run(bayplan().args(["catalog", "list", "-o", "json"]), ""));
    assert!(imported.len() > 500, "{}", imported.len());
    for name in ["m5.large", "c6gd.4xlarge", "g5.12xlarge", "inf2.24xlarge", "i3.large"] {
        let [mut one, other] = [&imported, &built_in].map(|types| named(types, name));
        one["metadata"]["labels"]["topology.kubernetes.io/region"] = json!("us-east-1");
        one["spec"]["capacity"].as_object_mut().unwrap().remove("attachable-volumes/ebs.csi.aws.com");
        for pointer in ["/metadata/labels", "/spec/capacity", "/spec/overhead"] {
            assert_eq!(one.pointer(pointer), other.pointer(pointer), "{name}");
        }
    }
}
