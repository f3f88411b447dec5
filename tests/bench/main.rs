//! `make bench`: what Bayplan's plans cost and how long they take. docs/benchmarks.md has the method.

mod bound;
mod chart;
mod claims;
mod day;
mod fleet;
mod measure;
mod problem;
mod report;
mod tenants;
mod validity;
mod workloads;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use fastrand::Rng;

use measure::{Bench, Calls, PeerRun, Time};
use problem::{Kinded, Problem};
use workloads::Pod;

type Generator = fn(&mut Rng, usize) -> Vec<Pod>;

const SERVICES: (&str, Generator) = ("services", workloads::services);
const MIXED: (&str, Generator) = ("mixed", workloads::mixed);
const FAMILIES: [(&str, Generator); 4] =
    [SERVICES, MIXED, ("gpu-tasks", workloads::gpu_tasks), ("inference", workloads::inference)];
const FAMILY_PODS: usize = 5_000;
const SCALE_PODS: [usize; 2] = [15_000, 150_000];
const DIFFERENT_PODS: usize = 10_000;
const FLEET_NODES: usize = 5_000;
const FLEET_PODS: usize = 150_000;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Cost over the lower bound
    Cost,
    /// Cost and time against Karpenter
    Peer,
    /// The component against the native planner
    Native,
    /// GPUs through resource claims against plain requests
    Claims,
    /// Time and memory at ten times the pods
    Scale,
    /// All-different pods, and consolidation of a large cluster
    Hard,
    /// Many pools, and pods past a limit
    Tenants,
}

/// Measures Bayplan's planner and prints the figures as Markdown.
#[derive(Parser)]
struct Args {
    /// Further workloads: JSON Lists of InstanceTypes, Pools, DaemonSets and waiting Pods
    inputs: Vec<PathBuf>,
    /// Measure only these parts
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    /// Measure only these workloads; a file goes by its file name
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    workloads: Vec<String>,
    /// The seed of the generated workloads
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many runs each of Bayplan's times is the median of
    #[arg(long, default_value = "3")]
    repeats: NonZeroUsize,
    /// The driver built from tests/peer; without it Karpenter is not measured
    #[arg(long, value_name = "FILE")]
    peer: Option<PathBuf>,
    /// Compare with Karpenter on at most this many of a workload's pods
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    peer_pods: usize,
    /// Keep the generated inputs and the chart in this folder
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Rewrite the figures in docs/benchmarks.md, and its chart
    #[arg(long, conflicts_with_all = ["only", "workloads"])]
    publish: bool,
    /// Only time a simulated day of this many pods
    #[arg(long, value_name = "PODS", num_args = 0..=1, default_missing_value = "1000")]
    #[arg(conflicts_with_all = ["inputs", "only", "workloads", "publish"])]
    day: Option<usize>,
    /// Only time each workload with and without the rules in this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["day", "only", "publish"])]
    rules: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// One input, planned by a whole process and in this one.
#[derive(Clone)]
struct Run {
    pods: usize,
    launches: usize,
    removals: usize,
    cost: f64,
    plan_time: Time,
    process_seconds: f64,
    peak_bytes: u64,
}

struct Workload {
    name: String,
    run: Run,
    bound: Option<f64>,
    calls: Option<Calls>,
    with_claims: Option<claims::Run>,
    /// Both planners on the same pods, which may be fewer than all.
    against_peer: Option<(Run, PeerRun)>,
}

#[derive(Default)]
struct Figures {
    workloads: Vec<Workload>,
    /// A family at its smaller and its larger size.
    scale: Vec<(&'static str, Run, Run)>,
    hard: Option<Hard>,
    tenants: Vec<(String, tenants::Run)>,
}

struct Hard {
    all_different: Run,
    consolidation: Run,
    afresh: Run,
}

struct Suite {
    args: Args,
    bench: Bench,
    inputs: PathBuf,
    cache: PathBuf,
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|first| first == measure::WATCH_MEMORY) {
        return measure::watch_memory(&arguments[2..]);
    }
    let args = Args::parse();
    // Cargo starts a benchmark in its crate's folder, and paths are given from the root.
    std::env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))?;
    let scratch = tempfile::tempdir()?;
    let inputs = args.keep.clone().unwrap_or_else(|| scratch.path().to_owned());
    let cache = dirs::cache_dir().context("there is no cache folder")?.join("bayplan/bench");
    [&inputs, &cache].into_iter().try_for_each(std::fs::create_dir_all)?;

    let suite = Suite { bench: Bench::new(args.repeats.get(), scratch.path())?, args, inputs, cache };
    if let Some(pods) = suite.args.day {
        println!("{}", day::measure(&suite.inputs, pods, suite.args.seed)?);
        return Ok(());
    }
    if let Some(rules) = &suite.args.rules {
        println!("| Workload | Plan, s | With the rules, s | Ratio |\n|---|---|---|---|");
        for (name, path) in suite.workload_files()? {
            let [plain, ruled] = suite.bench.with_rules(&measure::parse(&path)?, rules)?.map(|time| time.wall);
            println!("| {name} | {plain:.3} | {ruled:.3} | {:.2} |", ruled / plain);
        }
        return Ok(());
    }
    let figures = suite.measure()?;
    let text = report::markdown(&figures, suite.args.seed);
    println!("{text}");
    let chart = chart::svg(&figures.workloads);
    std::fs::write(suite.inputs.join("chart.svg"), &chart)?;
    if suite.args.publish {
        report::publish(&text, &chart)?;
    }
    Ok(())
}

impl Suite {
    fn wants(&self, part: Part) -> bool {
        self.args.only.is_empty() || self.args.only.contains(&part)
    }

    fn wants_workload(&self, name: &str) -> bool {
        self.args.workloads.is_empty() || self.args.workloads.iter().any(|wanted| wanted == name)
    }

    fn workload_files(&self) -> Result<Vec<(String, PathBuf)>> {
        let mut inputs = Vec::new();
        for (name, generator) in FAMILIES.into_iter().filter(|(name, _)| self.wants_workload(name)) {
            inputs.push((name.to_owned(), self.generate(name, generator, FAMILY_PODS)?));
        }
        let named = |path: &PathBuf| (path.file_name().unwrap_or_default().display().to_string(), path.clone());
        inputs.extend(self.args.inputs.iter().map(named).filter(|(name, _)| self.wants_workload(name)));
        ensure!(!inputs.is_empty(), "no workload has one of those names");
        Ok(inputs)
    }

    fn measure(&self) -> Result<Figures> {
        let mut figures = Figures::default();
        if [Part::Cost, Part::Peer, Part::Native, Part::Claims].into_iter().any(|part| self.wants(part)) {
            for (name, path) in self.workload_files()? {
                figures.workloads.push(self.workload(name, &path).with_context(|| path.display().to_string())?);
            }
        }
        for (name, generator) in [MIXED, SERVICES] {
            if self.wants(Part::Scale) && self.wants_workload(name) {
                let [small, large] = SCALE_PODS.map(|pods| self.run(&self.generate(name, generator, pods)?));
                figures.scale.push((name, small?, large?));
            }
        }
        if self.wants(Part::Hard) && self.args.workloads.is_empty() {
            figures.hard = Some(self.hard()?);
        }
        if self.wants(Part::Tenants) && self.args.workloads.is_empty() {
            figures.tenants = tenants::measure(&self.bench, &self.inputs, self.args.seed)?;
        }
        Ok(figures)
    }

    fn generate(&self, name: &str, generator: Generator, pods: usize) -> Result<PathBuf> {
        let path = self.inputs.join(format!("{name}-{pods}.json"));
        workloads::write_waiting(&path, &generator(&mut Rng::with_seed(self.args.seed), pods))?;
        Ok(path)
    }

    fn run(&self, input: &Path) -> Result<Run> {
        let name = input.file_name().unwrap_or_default().display();
        let measure = || -> Result<Run> {
            let problem = Problem::read(input)?;
            let process = self.bench.process(input, &problem)?;
            Ok(Run {
                pods: problem.pods.values().filter(|pod| !pod.is_daemon()).count(),
                launches: process.plan.launches.len(),
                removals: process.plan.removals.len(),
                cost: process.plan.hourly_cost,
                plan_time: self.bench.plan_time(&measure::parse(input)?)?,
                process_seconds: process.seconds,
                peak_bytes: process.peak_bytes,
            })
        };
        let run = measure().with_context(|| format!("planning {name}"))?;
        eprintln!("{name}: ${:.2} an hour, planned in {:.3} s", run.cost, run.plan_time.wall);
        Ok(run)
    }

    fn workload(&self, name: String, input: &Path) -> Result<Workload> {
        let (run, problem) = (self.run(input)?, Problem::read(input)?);
        // Anti-affinity then sets the number of nodes, and a bound that ignores it says nothing.
        let apart = problem.pods.values().filter(|pod| !pod.spec.affinity.pod_anti_affinity.required.is_empty());
        let has_bound = self.wants(Part::Cost) && apart.count() * 6 < run.pods;
        let peer = self.args.peer.as_ref().filter(|_| self.wants(Part::Peer));
        let with_claims = self.wants(Part::Claims).then(|| claims::measure(&self.bench, input, &self.inputs));
        Ok(Workload {
            with_claims: with_claims.transpose()?.flatten(),
            bound: has_bound.then(|| bound::lower_bound(&problem, &self.cache)).transpose()?,
            calls: self.wants(Part::Native).then(|| self.bench.calls(&measure::parse(input)?)).transpose()?,
            against_peer: peer.map(|peer| self.against_peer(peer, input, &run)).transpose()?,
            name,
            run,
        })
    }

    fn against_peer(&self, peer: &Path, input: &Path, whole: &Run) -> Result<(Run, PeerRun)> {
        let shortened = self.inputs.join("first-pods.json");
        let (input, ours) = if whole.pods <= self.args.peer_pods {
            (input, whole.clone())
        } else {
            let (text, mut pods) = (std::fs::read_to_string(input)?, 0);
            let kept = problem::items(&text)?.into_iter().filter(|item| {
                let is_pod = serde_json::from_str::<Kinded>(item.get()).is_ok_and(|item| item.kind == "Pod");
                pods += usize::from(is_pod);
                !is_pod || pods <= self.args.peer_pods
            });
            workloads::write_list(&shortened, kept)?;
            (shortened.as_path(), self.run(&shortened)?)
        };
        let theirs = measure::run_peer(peer, input, &Problem::read(input)?)?;
        eprintln!("  Karpenter: ${:.2} an hour, solved in {:.1} s", theirs.cost, theirs.time.wall);
        Ok((ours, theirs))
    }

    fn hard(&self) -> Result<Hard> {
        let all_different = self.run(&self.generate("all-different", workloads::all_different, DIFFERENT_PODS)?)?;
        let mut rng = Rng::with_seed(self.args.seed);
        let pods = workloads::services(&mut rng, FLEET_PODS);
        let (running, waiting) = (self.inputs.join("fleet-running.json"), self.inputs.join("fleet-afresh.json"));
        fleet::write_running(&running, &mut rng, &pods, FLEET_NODES)?;
        workloads::write_waiting(&waiting, &pods)?;
        Ok(Hard { all_different, consolidation: self.run(&running)?, afresh: self.run(&waiting)? })
    }
}
