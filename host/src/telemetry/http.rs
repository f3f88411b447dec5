//! `/healthz`, `/readyz`, `/metrics` and `/debug/dump`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{ConnectInfo, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use tokio::net::TcpListener;

use super::dump::Dumper;
use super::health::Health;
use super::metrics::Metrics;

pub(crate) const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 8080);

pub(crate) async fn bind(address: SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
    tracing::info!(address = %listener.local_addr()?, "listening");
    Ok(listener)
}

pub(crate) async fn serve(
    listener: TcpListener,
    health: Health,
    registry: Arc<Metrics>,
    dumper: Dumper,
    expose_debug: bool,
) {
    let routes = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready).with_state(health))
        .route("/metrics", get(metrics).with_state(registry))
        .route("/debug/dump", get(dump).with_state((dumper, expose_debug)));
    if let Err(error) = axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>()).await {
        tracing::error!(%error, "the HTTP server has stopped");
    }
}

async fn ready(State(health): State<Health>) -> (StatusCode, String) {
    match health.readiness() {
        Ok(role) => (StatusCode::OK, format!("{role}\n")),
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}\n")),
    }
}

async fn metrics(State(metrics): State<Arc<Metrics>>) -> Response {
    const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    match metrics.encode() {
        Ok(text) => ([(header::CONTENT_TYPE, OPEN_METRICS)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

#[derive(Deserialize)]
struct DumpQuery {
    format: Option<Format>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Text,
    Json,
}

async fn dump(
    State((dumper, expose_debug)): State<(Dumper, bool)>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Query(query): Query<DumpQuery>,
) -> Response {
    if !expose_debug && !is_local(peer.ip()) {
        return (StatusCode::FORBIDDEN, "only localhost may ask for a dump, unless --expose-debug\n").into_response();
    }
    match (dumper.dump().await, query.format) {
        (Ok(dump), Some(Format::Json)) => Json(dump).into_response(),
        (Ok(dump), Some(Format::Text) | None) => dump.to_string().into_response(),
        (Err(error), _) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}\n")).into_response(),
    }
}

/// Narrower than loopback, because a service mesh may forward outside traffic from elsewhere in 127.0.0.0/8.
fn is_local(peer: IpAddr) -> bool {
    peer.to_canonical() == Ipv4Addr::LOCALHOST || peer == Ipv6Addr::LOCALHOST
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_localhost_is_local() {
        for (peer, local) in [("127.0.0.1", true), ("::1", true), ("::ffff:127.0.0.1", true), ("127.0.0.6", false)] {
            assert_eq!(super::is_local(peer.parse().unwrap()), local, "{peer}");
        }
    }
}
