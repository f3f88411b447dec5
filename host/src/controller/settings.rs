//! The loop's flags.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bayplan_contract::Timestamp;
use bayplan_objects::{Kind, Object, Scope, Selector, parse_duration};
use tokio::time::Instant;

use super::schedule::Schedule;
use super::watch::Source;
use crate::recording::Recorder;

/// The kinds that every cluster serves. Live pods have been through admission, so its kinds are not needed.
const BUILT_IN_KINDS: [Kind; 9] = [
    Kind::Pod,
    Kind::Node,
    Kind::Namespace,
    Kind::DaemonSet,
    Kind::PersistentVolumeClaim,
    Kind::PersistentVolume,
    Kind::StorageClass,
    Kind::CSINode,
    Kind::PodDisruptionBudget,
];

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Loop")]
pub(crate) struct LoopArgs {
    /// Plan and print, but change nothing; needs only read access and none of Bayplan's CRDs
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// For a dry run: Pools and InstanceTypes from a file, a folder or `-`; repeats
    #[arg(short = 'f', long = "filename", value_name = "PATH", requires = "dry_run")]
    files: Vec<PathBuf>,
    /// Serve only the pods of this namespace; repeats [default: all]
    #[arg(short = 'n', long = "namespace", value_name = "NAME", value_delimiter = ',')]
    namespaces: Vec<String>,
    /// Serve only the pods that match this label selector [default: all]
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<Selector>,
    /// Keep the snapshot and decisions of the latest passes here, for `bayplan plan -f`
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    /// How many recordings to keep
    #[arg(long, value_name = "COUNT", default_value = "100", requires = "record")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    record_keep: u32,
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
    /// Undo a drain whose pods have not all been evicted within this time
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = positive)]
    drain_timeout: Duration,
}

fn duration(text: &str) -> Result<Duration> {
    const YEAR: u64 = 365 * 24 * 3_600_000;
    match parse_duration(text).ok().and_then(|milliseconds| u64::try_from(milliseconds).ok()) {
        Some(milliseconds @ ..=YEAR) => Ok(Duration::from_millis(milliseconds)),
        _ => bail!("expected a duration of at most a year, such as 500ms, 30s or 1h30m"),
    }
}

fn positive(text: &str) -> Result<Duration> {
    Some(duration(text)?).filter(|duration| !duration.is_zero()).context("it must be longer than zero")
}

pub(crate) struct Settings {
    pub(super) dry_run: bool,
    /// The Pools and InstanceTypes of `-f`.
    pub(super) given: Vec<Object>,
    pub(super) scope: Scope,
    /// Whether the operator has turned the significance filter off.
    pub(super) unfiltered: bool,
    pub(super) recorder: Option<Recorder>,
    pub(super) join_timeout: Timestamp,
    pub(super) open_wait: Timestamp,
    pub(super) drain_timeout: Timestamp,
    batch_window: Duration,
    batch_max: Duration,
    pass_period: Duration,
}

impl Settings {
    pub(crate) fn new(args: LoopArgs) -> Result<Self> {
        let milliseconds = |duration: Duration| Timestamp::try_from(duration.as_millis());
        Ok(Self {
            dry_run: args.dry_run,
            given: read_catalog(&args.files)?,
            scope: Scope {
                namespaces: args.namespaces.into_iter().collect(),
                selector: args.selector.unwrap_or_default(),
            },
            unfiltered: std::env::var("ALL_POD_CHANGES_SIGNIFICANT").is_ok_and(|value| value == "true"),
            recorder: args.record.map(|folder| Recorder::open(&folder, args.record_keep as usize)).transpose()?,
            join_timeout: milliseconds(args.join_timeout)?,
            open_wait: milliseconds(args.open_wait)?,
            drain_timeout: milliseconds(args.drain_timeout)?,
            batch_window: args.batch_window,
            batch_max: args.batch_max,
            pass_period: args.pass_period,
        })
    }

    pub(super) fn schedule(&self) -> Schedule {
        Schedule::new(self.batch_window, self.batch_max, self.pass_period, Instant::now())
    }

    /// What to watch, each with the HTTP statuses on which to carry on without it.
    pub(super) fn sources(&self) -> Vec<(Source, &'static [u16])> {
        let (required, custom, optional): (&[u16], &[u16], &[u16]) = (&[], &[404], &[403, 404]);
        let mut kinds: Vec<_> = BUILT_IN_KINDS.iter().map(|kind| (*kind, required)).collect();
        kinds.push((Kind::JobSet, optional));
        let ours = if self.dry_run { optional } else { custom };
        let given = |kind: Kind| self.given.iter().any(|object| object.kind() == kind);
        kinds
            .extend([Kind::Pool, Kind::InstanceType].into_iter().filter(|kind| !given(*kind)).map(|kind| (kind, ours)));
        kinds.extend(self.dry_run.then_some((Kind::NodePool, optional)));
        let objects = kinds.into_iter().map(|(kind, absent_on)| (Source::Objects(kind), absent_on));
        objects.chain((!self.dry_run).then_some((Source::Launches, custom))).collect()
    }
}

fn read_catalog(files: &[PathBuf]) -> Result<Vec<Object>> {
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let mut input = crate::input::Input::default();
    input.read_paths(files, &mut |_| Ok(false))?;
    let read = input.cluster;
    let of_kind = |kind| read.keys(kind).into_iter().map(move |key| (kind, key));
    let kinds = [Kind::Pool, Kind::NodePool, Kind::InstanceType].into_iter();
    let given: Vec<_> = kinds.flat_map(of_kind).filter_map(|(kind, key)| read.get(kind, key)).collect();
    if given.is_empty() {
        bail!("the files of -f hold no Pool, NodePool or InstanceType; all else is read from the cluster");
    }
    Ok(given)
}
