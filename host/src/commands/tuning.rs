//! The flags that tune the controller, whether it runs in a cluster or in the simulator.

use anyhow::{Context, Result, bail};
use bayplan_contract::Duration;
use bayplan_objects::parse_duration;
use bayplan_reconcile::Settings;
use bayplan_reconcile::breakers::Caps;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Loop")]
pub(super) struct TuningArgs {
    /// Plan once no new pod has asked for a node for this long
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = positive)]
    batch_window: Duration,
    /// Plan after this long even if new pods keep coming
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = positive)]
    batch_max: Duration,
    /// Plan this often even if nothing significant has changed
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = positive)]
    pass_period: Duration,
    /// Give a machine back if its node has not registered, or then become Ready, within this time
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = positive)]
    join_timeout: Duration,
    /// Keep a Ready node closed for at most this long, for the rest of its batch or for recreated pods
    #[arg(long, value_name = "DURATION", default_value = "20s", value_parser = duration)]
    open_wait: Duration,
    /// Undo a drain that could evict none of its remaining pods for this long
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = positive)]
    drain_timeout: Duration,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Breakers")]
pub(super) struct BreakerArgs {
    /// The most nodes of ours, in all pools, launches in flight included
    #[arg(long, value_name = "COUNT", default_value_t = 1000)]
    max_nodes: usize,
    /// The most that those nodes may cost an hour [default: no cap]
    #[arg(long, value_name = "PRICE", value_parser = price)]
    max_hourly_cost: Option<f64>,
    /// What a node of unknown price counts as under the cost cap [default: launch none]
    #[arg(long, value_name = "PRICE", value_parser = price, requires = "max_hourly_cost")]
    unpriced_cost: Option<f64>,
    /// The most nodes to launch in any one minute
    #[arg(long, value_name = "COUNT", default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    max_launches_per_minute: u32,
    /// How many times an hour, and in a row, a workload's pods may be moved or a pool's nodes replaced
    #[arg(long, value_name = "COUNT", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    max_churn: u32,
}

fn price(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|price: &f64| price.is_finite() && *price >= 0.0).ok_or("expected a number, 0 or more")
}

fn duration(text: &str) -> Result<Duration> {
    const YEAR: Duration = 365 * 24 * 3_600_000;
    match parse_duration(text) {
        Ok(milliseconds @ 0..=YEAR) => Ok(milliseconds),
        _ => bail!("expected a duration of at most a year, such as 500ms, 30s or 1h30m"),
    }
}

fn positive(text: &str) -> Result<Duration> {
    Some(duration(text)?).filter(|duration| *duration > 0).context("it must be longer than zero")
}

impl TuningArgs {
    pub(super) fn settings(&self, breakers: &BreakerArgs) -> Settings {
        let BreakerArgs { max_nodes, max_hourly_cost, unpriced_cost, max_launches_per_minute, max_churn } = *breakers;
        Settings {
            batch_window: self.batch_window,
            batch_max: self.batch_max,
            pass_period: self.pass_period,
            join_timeout: self.join_timeout,
            open_wait: self.open_wait,
            drain_timeout: self.drain_timeout,
            caps: Caps { max_nodes, max_hourly_cost, unpriced_cost, max_launches_per_minute, max_churn },
            ..Settings::default()
        }
    }
}
