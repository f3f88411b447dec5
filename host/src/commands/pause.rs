//! `bayplan pause` and `bayplan resume`.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use bayplan_objects::parse_duration;
use bayplan_reconcile::breakers::stored::{self, Changes, Data};
use bayplan_reconcile::breakers::{Action, Pause, Terms, Trips, in_force};
use jiff::{SignedDuration, Timestamp};
use kube::Api;

use crate::blocking::block_on;
use crate::kube::connect::ClusterArgs;
use crate::kube::crds::Pool;
use crate::kube::state::StateArgs;
use crate::output;

#[derive(Debug, clap::Args)]
struct Scope {
    /// Only launches [default: launches and removals]
    #[arg(long)]
    launches: bool,
    /// Only removals
    #[arg(long)]
    removals: bool,
    /// Only this pool; may be repeated [default: the whole cluster]
    #[arg(long, value_name = "NAME", value_parser = pool_name)]
    pool: Vec<String>,
}

#[derive(Debug, clap::Args)]
pub(super) struct PauseArgs {
    #[command(flatten)]
    scope: Scope,
    /// Resume by itself after this long, such as 30m [default: never]
    #[arg(long = "for", value_name = "DURATION", value_parser = length)]
    length: Option<SignedDuration>,
    /// Why, for whoever reads `bayplan status`
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    state: StateArgs,
}

#[derive(Debug, clap::Args)]
pub(super) struct ResumeArgs {
    #[command(flatten)]
    scope: Scope,
    /// Lift every pause, those of single pools too
    #[arg(long, conflicts_with = "Scope")]
    all: bool,
    /// Reset this breaker, as `bayplan status` names it, or `all`, and leave the pauses alone
    #[arg(long, value_name = "NAME", conflicts_with_all = ["Scope", "all"])]
    breaker: Vec<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    state: StateArgs,
}

pub(super) fn pause(args: PauseArgs) -> Result<ExitCode> {
    let now = Timestamp::now();
    let until = args.length.map(|length| now.checked_add(length)).transpose().context("--for is too long")?;
    let pauses = args.scope.pauses(&Terms { since: Some(now), until, reason: args.reason });
    block_on(async {
        let client = args.cluster.client().await?;
        let state = args.state.locate(&client).await?;
        if state.read().await?.is_none() {
            let namespace = &state.namespace;
            output::warn(format!("no controller has run yet; the pause binds one whose state is in {namespace}"));
        }
        state.write(pauses.iter().map(|pause| stored::change(&pause.key(), &pause.terms)).collect()).await?;
        for pool in &args.scope.pool {
            if matches!(Api::<Pool>::all(client.clone()).get_metadata_opt(pool).await, Ok(None)) {
                output::warn(format!("there is no Pool object named {pool}"));
            }
        }
        anyhow::Ok(())
    })??;
    say("paused", &pauses)?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn resume(args: ResumeArgs) -> Result<ExitCode> {
    block_on(async {
        let state = args.state.locate(&args.cluster.client().await?).await?;
        let data = state.read().await?.with_context(|| format!("there is nothing to resume: no {state}"))?;
        if !args.breaker.is_empty() {
            state.write(resets(&args.breaker, &data)?).await?;
            return Ok(say("reset breaker", &args.breaker)?);
        }
        let named: Vec<String> = args.scope.pauses(&Terms::default()).iter().map(Pause::key).collect();
        let (lifted, left): (Vec<_>, Vec<_>) =
            (in_force(&data, Timestamp::now()).into_iter()).partition(|pause| args.all || named.contains(&pause.key()));
        state.write(lifted.iter().map(Pause::key).chain(named).map(|key| (key, None)).collect()).await?;
        if lifted.is_empty() {
            output::note("there was no such pause");
        }
        left.iter().for_each(|pause| output::note(format!("still paused: {pause}")));
        anyhow::Ok(say("resumed", &lifted)?)
    })??;
    Ok(ExitCode::SUCCESS)
}

fn resets(names: &[String], data: &Data) -> Result<Changes> {
    let tripped = stored::value::<Trips>(data, stored::BREAKERS).tripped;
    if let Some(name) = names.iter().find(|name| *name != stored::ALL && !tripped.contains_key(*name)) {
        let tripped =
            if tripped.is_empty() { "none".to_owned() } else { Vec::from_iter(tripped.into_keys()).join(", ") };
        bail!("no breaker named {name} is tripped; those that are: {tripped}");
    }
    Ok(names.iter().map(|name| (format!("{}{:08x}", stored::RESET, fastrand::u32(..)), Some(name.clone()))).collect())
}

fn say(done: &str, things: &[impl ToString]) -> std::io::Result<()> {
    things.iter().try_for_each(|thing| output::print(format!("{done} {}\n", output::plain(&thing.to_string()))))
}

impl Scope {
    fn pauses(&self, terms: &Terms) -> Vec<Pause> {
        let actions: &[Action] = match (self.launches, self.removals) {
            (true, false) => &[Action::Launches],
            (false, true) => &[Action::Removals],
            _ => &Action::ALL,
        };
        let pools = self.pool.iter().cloned().map(Some).chain(self.pool.is_empty().then_some(None));
        let both = |pool: Option<String>| {
            actions.iter().map(move |&action| Pause { action, pool: pool.clone(), terms: terms.clone() })
        };
        pools.flat_map(both).collect()
    }
}

fn pool_name(text: &str) -> Result<String, &'static str> {
    let fits =
        (1..=63).contains(&text.len()) && text.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it));
    fits.then(|| text.to_owned()).ok_or("a pool's name has up to 63 letters, digits, dashes, dots and underscores")
}

fn length(text: &str) -> Result<SignedDuration, String> {
    match parse_duration(text)? {
        0 => Err("a pause of no length would do nothing".to_owned()),
        milliseconds => Ok(SignedDuration::from_millis(milliseconds)),
    }
}
