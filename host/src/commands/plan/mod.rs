//! `bayplan plan`.

mod gaps;
mod saving;
mod stages;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use bayplan_objects::{History, Options};
use bayplan_pass::{Outcome, Plan, PlanInput};
use jiff::Timestamp;

pub(super) use self::gaps::Gaps;
pub(super) use self::stages::Stages;
use super::catalog::BuiltinArgs;
use crate::blocking::block_on;
use crate::explain::Questions;
use crate::input::{Extra, Input};
use crate::karmada::Federation;
use crate::kube::connect::ClusterArgs;
use crate::output;
use crate::policy::source::{Loaded, PolicyArgs};
use crate::recording::Recording;
use crate::report::{FleetTotals, PriceBasis, Report, count};

const EXAMPLES: &str = "Examples:
  bayplan plan -f manifests/ -f pools.yaml        The cheapest nodes for these workloads
  helm template shop ./chart | bayplan plan -f -  The same for a chart
  bayplan plan --from-cluster -f bigger-web.yaml  This cluster, with a change applied on paper
  bayplan plan -f dump/ --explain shop/web-0      Why that type, or why no node at all
  bayplan plan -f dump/ -o html > plan.html       Draw the bay plan

Exit codes: 0 a plan was made; 1 it failed --strict; 2 bad input or usage; 3 the policy failed.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A YAML or JSON file, a folder of them, a recording, or - for stdin; repeats
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1.., required_unless_present = "from_cluster")]
    paths: Vec<PathBuf>,
    /// Read the objects of the current context too, read-only
    #[arg(long)]
    from_cluster: bool,
    /// How to print the plan
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,
    /// Say why a pod, a workload's first pod, a node or a launch fares as it does; repeats
    #[arg(long, value_name = "POD|NODE")]
    explain: Vec<String>,
    /// Add to JSON or YAML what consolidation saves in the end, which takes further passes
    #[arg(long)]
    saving: bool,
    /// Exit with 1 if a pod is unplaced, an object may make pods that are not planned, or a pool matches no type
    #[arg(long)]
    strict: bool,
    /// The time to plan for, such as 2026-01-01T12:00:00Z [default: now]
    #[arg(long, value_name = "RFC3339")]
    now: Option<Timestamp>,
    #[command(flatten)]
    catalog: BuiltinArgs,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Table,
    Json,
    Yaml,
    Html,
}

/// One pass, from objects or from a recording.
struct Pass {
    plan_input: PlanInput,
    outcome: Outcome,
    prices: PriceBasis,
    gaps: Gaps,
    questions: Questions,
}

pub(super) fn execute(args: Args) -> Result<ExitCode> {
    let mut stages = Stages::start();
    let mut federation = Federation::default();
    // The policy compiles while the input is read.
    let (input, loaded) = std::thread::scope(|scope| {
        let loading = scope.spawn(|| args.policy.load());
        let offer: Extra<'_> = &mut |object| federation.offer(object.api_version, object.kind, object.json);
        let input = read_input(&args.paths, args.from_cluster, &args.cluster, offer, &mut stages);
        stages.begin("Loading the policy");
        (input, loading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let (mut input, loaded) = (input?, loaded?);
    stages.end("policy");

    stages.begin("Planning");
    let mut notes = input.notes();
    let Pass { mut plan_input, outcome, prices, gaps, questions } = match input.recording.take() {
        Some(recording) => args.replay(recording, &loaded)?,
        None => args.plan(input, &loaded, &mut stages)?,
    };
    let karmada = federation.plan(&loaded.policy, &plan_input.context)?;
    let mut plan = Plan::new(&plan_input, &outcome, loaded.policy.digest());
    questions.answer(&loaded.policy, &mut plan_input, &outcome, &mut plan)?;
    stages.end("plan");

    stages.begin("Letting consolidation run its course");
    let consolidated =
        if args.shows_saving() { saving::work_out(&loaded.policy, &plan_input, &outcome, &prices)? } else { None };
    if consolidated.is_some() {
        stages.end("consolidation");
    }
    let fleet = FleetTotals::new(&plan_input.snapshot, &plan, &prices, consolidated);
    let fails_strict = gaps.fails_strict || !plan.unplaced.is_empty();
    let (mut warnings, advice) = gaps.warnings(!plan.removals.is_empty() || fleet.saving().is_some());
    warnings.extend_from_slice(&outcome.notices);
    if args.from_cluster && !args.explain.is_empty() {
        warnings.push(
            "this plan lacks a running controller's policy, settings and history; `bayplan explain` asks it".into(),
        );
    }
    notes.extend(advice.filter(|_| !args.from_cluster));
    notes.push(stages.finish());

    warnings.iter().for_each(output::warn);
    notes.iter().for_each(output::note);
    let report = Report {
        plan: &plan,
        karmada,
        rules: loaded.policy.rules().iter().map(Into::into).collect(),
        fleet,
        prices: &prices,
        warnings: &warnings,
        plan_input: &plan_input,
        moves: &outcome.accepted,
    };
    match args.print(&report) {
        // A reader that has seen enough must not turn a failed check into a passed one.
        Err(error) if !output::is_closed(&error) => Err(error),
        _ if args.strict && fails_strict => Ok(ExitCode::FAILURE),
        _ => Ok(ExitCode::SUCCESS),
    }
}

impl Args {
    fn plan(&self, mut input: Input, loaded: &Loaded, stages: &mut Stages) -> Result<Pass> {
        let mut warnings = input.prepare()?;
        let now = self.now.unwrap_or_else(Timestamp::now).as_millisecond();
        let options = Options {
            now,
            group_by: loaded.needs.group_by.clone(),
            adopt_karpenter_nodes: true,
            ..self.catalog.options()
        };
        let context = loaded.context(now, true);
        let prepared = bayplan_pass::prepare(&loaded.policy, &input.cluster, context, &options, &History::default())?;
        warnings.extend(prepared.warnings);
        let (prices, mut plan_input) = (PriceBasis::new(&prepared.prices, &warnings), prepared.plan_input);
        let gaps = Gaps::new(&input, warnings, self.from_cluster);
        // The objects are freed before the policy takes its memory.
        drop((input, prepared.pods));
        stages.end("snapshot");

        let questions = Questions::ask("--explain", &mut plan_input, &self.explain)?;
        let outcome = bayplan_pass::decide(&loaded.policy, &plan_input.context, &plan_input.snapshot)?;
        Ok(Pass { plan_input, outcome, prices, gaps, questions })
    }

    fn replay(&self, mut recording: Recording, loaded: &Loaded) -> Result<Pass> {
        ensure!(self.now.is_none(), "a recording carries its own time; leave --now out");
        let questions = Questions::ask("--explain", &mut recording.plan_input, &self.explain)?;
        let (plan_input, outcome) = recording.replay(loaded, self.policy.settings.is_some())?;
        Ok(Pass { plan_input, outcome, prices: PriceBasis::recorded(), gaps: Gaps::default(), questions })
    }

    fn shows_saving(&self) -> bool {
        match self.output {
            Format::Table => self.explain.is_empty(),
            Format::Json | Format::Yaml => self.saving,
            Format::Html => true,
        }
    }

    fn print(&self, report: &Report<'_>) -> Result<()> {
        match self.output {
            Format::Table if self.explain.is_empty() => output::print(report.table()),
            Format::Table => output::print(report.explanations()),
            Format::Json => output::print_json(report),
            Format::Yaml => output::print(serde_saphyr::to_string(report)?),
            Format::Html => output::print(report.html()),
        }
        .context("cannot print the plan")
    }
}

/// Reads the files and, if asked to, the cluster, and prints the warnings about them.
pub(super) fn read_input(
    paths: &[PathBuf],
    from_cluster: bool,
    cluster: &ClusterArgs,
    extra: Extra<'_>,
    stages: &mut Stages,
) -> Result<Input> {
    let names_a_cluster = cluster.kubeconfig.is_some() || cluster.context.is_some();
    ensure!(from_cluster || !names_a_cluster, "--kubeconfig and --context need --from-cluster");
    stages.begin("Reading");
    let mut input = Input::showing(stages.progress());
    input.read_paths(paths, extra)?;
    if from_cluster {
        block_on(async { input.read_cluster(&cluster.client().await?).await })??;
    }
    stages.progress().suspend(|| input.warnings().iter().for_each(output::warn));
    match input.recording {
        Some(_) => ensure!(input.objects() == 0, "a recording is replayed by itself; leave the other input out"),
        None => {
            ensure!(input.objects() > 0, "the input holds no Kubernetes object; did the command that made it fail?")
        }
    }
    stages.end(&format!("read {}", count(input.objects(), "object")));
    Ok(input)
}
