//! `bayplan simulate`.

mod progress;
mod setup;
mod versus;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use bayplan_contract::Duration;
use bayplan_objects::Options;
use bayplan_simulator::Scenario;
use jiff::Timestamp;

use self::progress::Progress;
pub(super) use self::setup::{DEFAULT_SEED, Setup, parse_length};
use self::versus::VersusArgs;
use super::catalog::BuiltinArgs;
use super::plan::{Gaps, Stages, read_input};
use super::tuning::{BreakerArgs, TuningArgs};
use crate::kube::connect::ClusterArgs;
use crate::output;
use crate::policy::source::{Loaded, PolicyArgs};
use crate::report::simulation::{Run, SimulationReport};

const EXAMPLES: &str = "Examples:
  bayplan simulate -f manifests/ -f day.yaml --for 24h           What a day costs and evicts
  bayplan simulate --from-cluster --for 6h --versus outage.yaml  With and without an outage
  bayplan simulate -f dump/ --for 1d --versus-policy spot.wasm   Two policies on one seed
  bayplan simulate -f dump/ --for 1d -o html > day.html          Plot it

A Timeline among the files says what happens:
  apiVersion: bayplan.dev/v1alpha1
  kind: Timeline
  metadata: {name: day}
  spec:
    steps:
    - {at: 10m, scale: {workload: default/web, replicas: 40}}
    - {at: 2h, zoneOutage: {zone: us-east-1a, for: 30m}}

Exit codes: 0 the run ended; 1 it failed --strict; 2 bad input or usage; 3 the policy failed.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A YAML or JSON file of objects and Timelines, a folder of them, or - for stdin; repeats
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1.., required_unless_present = "from_cluster")]
    paths: Vec<PathBuf>,
    /// Read the objects of the current context too, read-only
    #[arg(long)]
    from_cluster: bool,
    /// How long to simulate, such as 90m, 24h or 7d
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_length)]
    duration: Duration,
    /// The source of all chance
    #[arg(long, value_name = "N", default_value_t = DEFAULT_SEED)]
    seed: u64,
    /// The time at which the run starts, such as 2026-01-01T12:00:00Z [default: now]
    #[arg(long, value_name = "RFC3339")]
    now: Option<Timestamp>,
    /// How to print the result
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,
    /// Exit with 1 if an invariant is broken, or a pod still waits at the end
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    catalog: BuiltinArgs,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    versus: VersusArgs,
    #[command(flatten)]
    tuning: TuningArgs,
    #[command(flatten)]
    breakers: BreakerArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Table,
    Json,
    Html,
}

/// One of the runs to make.
struct Side {
    /// What sets it apart, in the user's words.
    label: String,
    setup: Setup,
    loaded: Loaded,
}

pub(super) fn execute(args: Args) -> Result<ExitCode> {
    let (sides, gaps) = args.prepare()?;
    let mut runs = run_together(&sides, args.duration)?;
    let starts_with_nodes = sides.iter().any(|side| side.setup.starts_with_nodes());
    let (warnings, advice) = gaps.warnings(starts_with_nodes && runs.iter().any(|run| run.evictions() > 0));
    runs.iter_mut().for_each(|run| run.warn_of(&warnings));

    let report = SimulationReport::new(runs.remove(0), runs.pop());
    report.warnings().iter().for_each(output::warn);
    advice.filter(|_| !args.from_cluster).iter().for_each(output::note);
    match args.print(&report) {
        // A reader that has seen enough must not turn a failed check into a passed one.
        Err(error) if !output::is_closed(&error) => Err(error),
        _ if args.strict && report.ended_badly() => Ok(ExitCode::FAILURE),
        _ => Ok(ExitCode::SUCCESS),
    }
}

impl Args {
    /// Reads and checks everything, and loads the policies last, since that is slow.
    fn prepare(&self) -> Result<(Vec<Side>, Gaps)> {
        let mut stages = Stages::start();
        let mut input = read_input(&self.paths, self.from_cluster, &self.cluster, &mut |_| Ok(false), &mut stages)?;
        ensure!(input.recording.is_none(), "a recording is one pass, not a cluster; replay it with `bayplan plan`");
        let mut timelines = input.take_timelines()?;
        let mut notes = input.notes();
        let mut scenario = self.scenario()?;
        scenario.cluster = input.cluster.clone();

        let first = Setup::new(scenario.clone(), &timelines, &[&input])?;
        let second = match self.versus.read()? {
            Some(mut other) => {
                notes.push(versus::overlay(&mut other, &mut scenario.cluster, &mut timelines)?);
                Some(Setup::new(scenario, &timelines, &[&other, &input])?)
            }
            None => self.versus.is_given().then(|| first.clone()),
        };

        stages.begin("Loading the policy");
        let [first_label, second_label] = self.versus.labels(&self.policy);
        let mut sides = vec![Side { label: first_label, setup: first, loaded: self.policy.load()? }];
        if let Some(setup) = second {
            let loaded = self.versus.load(&self.policy, &sides[0].loaded)?;
            sides.push(Side { label: second_label, setup, loaded });
        }
        drop(stages);
        notes.iter().for_each(output::note);
        Ok((sides, Gaps::new(&input, Vec::new(), self.from_cluster)))
    }

    /// All of it but the cluster and the timeline.
    fn scenario(&self) -> Result<Scenario> {
        // A whole second, so that the start which the report prints replays the run.
        let now = self.now.map_or_else(|| Timestamp::from_second(Timestamp::now().as_second()), Ok)?;
        Ok(Scenario {
            options: Options { now: now.as_millisecond(), adopt_karpenter_nodes: true, ..self.catalog.options() },
            duration: self.duration,
            seed: self.seed,
            settings: self.tuning.settings(&self.breakers),
            ..Scenario::default()
        })
    }

    fn print(&self, report: &SimulationReport) -> Result<()> {
        match self.output {
            Format::Table => output::print(report.table()),
            Format::Json => output::print_json(report),
            Format::Html => output::print(report.html()),
        }
        .context("cannot print the result")
    }
}

/// Gives each side a thread.
fn run_together(sides: &[Side], duration: Duration) -> Result<Vec<Run>> {
    let progress = Progress::start(duration, sides.len());
    let run = |Side { label, setup, loaded }: &Side| {
        let run = setup.run(loaded, progress.reporter()).map(|run| run.labelled(label));
        if sides.len() > 1 { run.with_context(|| format!("with {label}")) } else { run }
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = sides.iter().map(|side| scope.spawn(|| run(side))).collect();
        threads.into_iter().map(|each| each.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}
