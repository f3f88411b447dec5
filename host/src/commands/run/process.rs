//! The flags of the process around the controller.

use std::net::SocketAddr;
use std::time::Duration;

use bayplan_objects::parse_duration;

use crate::kube::state::StateArgs;
use crate::telemetry::http::DEFAULT_ADDRESS;
use crate::telemetry::logging::Format;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Operations")]
pub(super) struct ProcessArgs {
    /// Where to serve /healthz, /readyz, /metrics and /debug/dump
    #[arg(long, value_name = "ADDR", default_value_t = DEFAULT_ADDRESS, value_parser = listen_address)]
    pub(super) listen: SocketAddr,
    /// Answer /debug/dump from other hosts too. It names every pod and node, and has no authentication
    #[arg(long)]
    pub(super) expose_debug: bool,
    #[command(flatten)]
    pub(super) state: StateArgs,
    /// Act at once, without the Lease. Only for when no second controller can be running
    #[arg(long)]
    pub(super) no_leader_election: bool,
    /// How long a silent leader keeps the Lease
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = lease_duration)]
    pub(super) lease_duration: Duration,
    /// The form of the log on stderr. RUST_LOG sets its level
    #[arg(long, value_enum, value_name = "FORMAT", default_value_t = Format::Text)]
    pub(super) log_format: Format,
}

fn listen_address(text: &str) -> Result<SocketAddr, String> {
    let whole = match text.rsplit_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.to_owned(),
    };
    whole.parse().map_err(|_| "expected an address and a port, such as 127.0.0.1:8080".to_owned())
}

/// A Lease states its duration in seconds.
fn lease_duration(text: &str) -> Result<Duration, &'static str> {
    let milliseconds = parse_duration(text).ok().and_then(|milliseconds| u64::try_from(milliseconds).ok());
    (milliseconds.map(Duration::from_millis))
        .filter(|duration| duration.subsec_millis() == 0 && (2..=3600).contains(&duration.as_secs()))
        .ok_or("expected whole seconds from 2s to 1h, such as 15s")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_lasts_whole_seconds() {
        assert_eq!(lease_duration("1m30s"), Ok(Duration::from_secs(90)));
        for text in ["15", "1s", "2500ms", "2h"] {
            assert!(lease_duration(text).is_err(), "{text}");
        }
    }
}
