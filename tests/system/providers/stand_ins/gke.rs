//! The node pool calls of the Kubernetes Engine API and a token endpoint, on loopback.
//!
//! Paths, fields and enum values follow `google/container/v1beta1/cluster_service.proto`.

use std::collections::BTreeMap;
use std::path::{Path as FilePath, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::extract::{Path, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{INSTANCE_TYPE, NODES, SILENT, Server, StandIn, ZONE};

const LOCATION: &str = "/v1beta1/projects/demo/locations/us-east5";
const TOKEN: &str = "stand-in-token";
/// The fields of a `NodePool` that the stand-in accepts, by the JSON pointer of their message.
const FIELDS: [(&str, &str); 9] = [
    (
        "",
        "name config initialNodeCount locations networkConfig management maxPodsConstraint upgradeSettings placementPolicy",
    ),
    (
        "/config",
        "machineType serviceAccount oauthScopes labels tags diskType taints bootDiskKmsKey reservationAffinity \
         shieldedInstanceConfig spot enableConfidentialStorage secondaryBootDisks",
    ),
    ("/config/reservationAffinity", "consumeReservationType key values"),
    ("/config/shieldedInstanceConfig", "enableSecureBoot enableIntegrityMonitoring"),
    ("/networkConfig", "additionalNodeNetworkConfigs"),
    ("/management", "autoUpgrade autoRepair"),
    ("/maxPodsConstraint", "maxPodsPerNode"),
    ("/upgradeSettings", "maxSurge maxUnavailable"),
    ("/placementPolicy", "type tpuTopology policyName"),
];

type Shared = Arc<Mutex<Cloud>>;

#[derive(Default)]
pub(crate) struct Cloud {
    pub(crate) pools: BTreeMap<String, Value>,
    pub(crate) operations: Vec<Value>,
    /// How many of the coming deletions fail.
    pub(crate) failing_deletions: u32,
    /// Most clusters are on a release channel.
    pub(crate) has_no_channel: bool,
}

pub(crate) struct Gke {
    pub(crate) cloud: Shared,
    endpoint: String,
    key: PathBuf,
    _stand_in: StandIn,
}

impl Gke {
    /// The key file goes beside `kubeconfig`.
    pub(crate) fn start(kubeconfig: &FilePath) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        let (endpoint, key) =
            (format!("http://{address}"), kubeconfig.with_file_name(format!("gke-{}.json", address.port())));
        let private_key = Command::new("openssl").args(["genpkey", "-algorithm", "RSA"]).output().unwrap().stdout;
        let account = json!({
            "type": "service_account", "project_id": "demo", "client_email": "bayplan@demo.invalid",
            "private_key": String::from_utf8(private_key).unwrap(), "token_uri": format!("{endpoint}/token"),
        });
        std::fs::write(&key, account.to_string()).unwrap();

        let cloud = Shared::default();
        let (shared, unserved) = (cloud.clone(), Mutex::new(Some(listener)));
        let stand_in = StandIn::start(kubeconfig, async move |server| {
            if let Some(listener) = unserved.lock().unwrap().take() {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                tokio::spawn(axum::serve(listener, routes(shared.clone())).into_future());
            }
            operate(&shared, server).await
        });
        Self { cloud, endpoint, key, _stand_in: stand_in }
    }

    /// Both the endpoint and the key are named, so that nothing looks for default credentials.
    pub(crate) fn flags(&self) -> Vec<&str> {
        let cluster = ["--provider", "gke", "--gke-cluster", "demo/us-east5/training"];
        [cluster, ["--gke-endpoint", &self.endpoint, "--gke-credentials", self.key.to_str().unwrap()]].concat()
    }
}

fn routes(cloud: Shared) -> Router {
    let pools = format!("{LOCATION}/clusters/training/nodePools");
    let token = || async { Json(json!({"access_token": TOKEN, "expires_in": 3600})) };
    Router::new()
        .route(&pools, get(list_pools).post(create_pool))
        .route(&format!("{pools}/{{name}}"), delete(delete_pool))
        .route(&format!("{LOCATION}/operations/{{name}}"), get(get_operation))
        .layer(middleware::from_fn(authenticate))
        .route("/token", post(token))
        .with_state(cloud)
}

fn refuse(code: StatusCode, message: &str) -> Response {
    (code, Json(json!({"error": {"code": code.as_u16(), "message": message}}))).into_response()
}

async fn authenticate(request: Request, next: Next) -> Response {
    match request.headers().get(header::AUTHORIZATION) {
        Some(given) if *given == format!("Bearer {TOKEN}") => next.run(request).await,
        _ => refuse(StatusCode::UNAUTHORIZED, "Request had invalid authentication credentials."),
    }
}

async fn list_pools(State(cloud): State<Shared>) -> Json<Value> {
    let pools: Vec<_> = cloud.lock().unwrap().pools.values().cloned().collect();
    Json(if pools.is_empty() { json!({}) } else { json!({"nodePools": pools}) })
}

async fn get_operation(State(cloud): State<Shared>, Path(name): Path<String>) -> Response {
    let found = cloud.lock().unwrap().operations.iter().find(|operation| operation["name"] == name).cloned();
    found.map_or_else(|| refuse(StatusCode::NOT_FOUND, "Not found."), |operation| Json(operation).into_response())
}

async fn create_pool(State(cloud): State<Shared>, Json(mut body): Json<Value>) -> Response {
    let mut pool = body["nodePool"].take();
    for (pointer, known) in FIELDS {
        let mut fields = pool.pointer(pointer).and_then(Value::as_object).into_iter().flat_map(|fields| fields.keys());
        if let Some(field) = fields.find(|field| !known.split(' ').any(|known| known == *field)) {
            return refuse(StatusCode::BAD_REQUEST, &format!("Unknown name {field} at {pointer}"));
        }
    }
    let name = pool["name"].as_str().unwrap().to_owned();
    let mut cloud = cloud.lock().unwrap();
    if name.len() > 40 || !name.starts_with(char::is_alphabetic) {
        return refuse(StatusCode::BAD_REQUEST, "The node pool's name is invalid.");
    }
    if !cloud.has_no_channel && pool["management"]["autoUpgrade"] != true {
        return refuse(StatusCode::BAD_REQUEST, "Auto_upgrade cannot be false when release_channel REGULAR is set.");
    }
    if pool["initialNodeCount"] == 1 && !pool["placementPolicy"].is_null() {
        return refuse(StatusCode::BAD_REQUEST, "TPU topology can't be specified with single-host TPU slice pool.");
    }
    if cloud.pools.contains_key(&name) {
        return refuse(StatusCode::CONFLICT, "Already exists.");
    }
    pool["status"] = json!("PROVISIONING");
    cloud.begin("CREATE_NODE_POOL", &name, pool)
}

async fn delete_pool(State(cloud): State<Shared>, Path(name): Path<String>) -> Response {
    let mut cloud = cloud.lock().unwrap();
    let Some(mut pool) = cloud.pools.get(&name).cloned() else { return refuse(StatusCode::NOT_FOUND, "Not found.") };
    pool["status"] = json!("STOPPING");
    cloud.begin("DELETE_NODE_POOL", &name, pool)
}

impl Cloud {
    fn running(&mut self) -> Option<&mut Value> {
        self.operations.last_mut().filter(|operation| operation["status"] != "DONE")
    }

    fn begin(&mut self, kind: &str, name: &str, pool: Value) -> Response {
        if self.running().is_some() {
            return refuse(StatusCode::BAD_REQUEST, "Cluster is running incompatible operation.");
        }
        let operation = json!({
            "name": format!("operation-{}", self.operations.len()), "operationType": kind, "status": "RUNNING",
            "targetLink": format!("{LOCATION}/clusters/training/nodePools/{name}"),
        });
        self.pools.insert(name.into(), pool);
        self.operations.push(operation.clone());
        Json(operation).into_response()
    }

    /// Ends the running operation. `pool` is what it leaves behind.
    fn end(&mut self, name: &str, pool: Option<Value>, error: Option<Value>) {
        let operation = self.running().unwrap();
        operation["status"] = json!("DONE");
        if let Some(error) = error {
            operation["error"] = error;
        }
        self.pools.remove(name);
        self.pools.extend(pool.map(|pool| (name.to_owned(), pool)));
    }
}

async fn operate(cloud: &Shared, server: &Server) -> kube::Result<()> {
    let Some(operation) = cloud.lock().unwrap().running().cloned() else { return Ok(()) };
    let name = operation["targetLink"].as_str().unwrap().rsplit('/').next().unwrap();
    let mut pool = cloud.lock().unwrap().pools[name].clone();
    let hosts = (0..pool["initialNodeCount"].as_u64().unwrap()).map(|host| format!("gke-{name}-{host}"));
    let mut error = None;
    if operation["operationType"] == "CREATE_NODE_POOL" && pool["config"]["spot"] == true {
        pool["conditions"] = json!([{"code": "GCE_STOCKOUT", "message": "Instance creation failed."}]);
        error = Some(json!({"code": 8, "message": "Instance creation failed."}));
    } else if operation["operationType"] == "CREATE_NODE_POOL" {
        let mut labels = pool["config"]["labels"].clone();
        labels["cloud.google.com/gke-nodepool"] = json!(name);
        labels["cloud.google.com/gke-tpu-accelerator"] = json!("tpu-v6e-slice");
        labels["cloud.google.com/gke-tpu-topology"] =
            json!(pool["placementPolicy"]["tpuTopology"].as_str().unwrap_or("2x2"));
        (labels[INSTANCE_TYPE], labels[ZONE]) = (pool["config"]["machineType"].clone(), pool["locations"][0].clone());
        let size = json!({"cpu": "180", "memory": "720Gi", "google.com/tpu": "4", "pods": pool["maxPodsConstraint"]["maxPodsPerNode"]});
        for host in hosts.filter(|_| labels[ZONE] != SILENT) {
            server.register(&host, labels.clone(), Vec::new(), size.clone()).await?;
        }
    } else if cloud.lock().unwrap().failing_deletions > 0 {
        cloud.lock().unwrap().failing_deletions -= 1;
        error = Some(json!({"code": 13, "message": "An instance is protected."}));
    } else {
        for host in hosts {
            server.delete(&format!("{NODES}/{host}")).await?;
        }
        cloud.lock().unwrap().end(name, None, None);
        return Ok(());
    }
    pool["status"] = json!(if error.is_some() { "ERROR" } else { "RUNNING" });
    cloud.lock().unwrap().end(name, Some(pool), error);
    Ok(())
}
