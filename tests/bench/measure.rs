//! Times Bayplan in this process, and runs it and the peer as whole processes.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use bayplan::contract::Context;
use bayplan::sandbox::{Limits, Policy, Sandbox};
use bayplan_objects::{Cluster, History, Kind, Object, Options};
use bayplan_pass::Prepared;
use bayplan_policy::DefaultPolicy;
use serde::Deserialize;

use crate::problem::{Problem, items};
use crate::validity::{self, Plan};

/// Makes this program run the rest of its arguments and report their CPU time and peak memory.
pub(crate) const WATCH_MEMORY: &str = "watch-memory";
const NOW: &str = "2030-01-01T00:00:00Z";

/// Seconds.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct Time {
    #[serde(rename = "seconds")]
    pub(crate) wall: f64,
    #[serde(rename = "cpuSeconds")]
    pub(crate) cpu: f64,
}

impl Time {
    fn of<T>(work: impl FnOnce() -> Result<T>) -> Result<(Self, T)> {
        let cpu = || cpu_seconds(libc::RUSAGE_SELF);
        let (started, cpu_at_start) = (Instant::now(), cpu());
        let result = work()?;
        Ok((Self { wall: started.elapsed().as_secs_f64(), cpu: cpu() - cpu_at_start }, result))
    }

    fn median(times: &[Self]) -> Self {
        let median = |of: fn(&Self) -> f64| {
            let mut values: Vec<f64> = times.iter().map(of).collect();
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        };
        Self { wall: median(|time| time.wall), cpu: median(|time| time.cpu) }
    }
}

fn cpu_seconds(of: libc::c_int) -> f64 {
    let libc::rusage { ru_utime: user, ru_stime: system, .. } = usage(of);
    (user.tv_sec + system.tv_sec) as f64 + (user.tv_usec + system.tv_usec) as f64 / 1e6
}

fn usage(of: libc::c_int) -> libc::rusage {
    // SAFETY: the struct is all integers, so zeroes are valid, and the call writes only within it.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(of, &mut usage);
        usage
    }
}

/// The same `plan` call on the same snapshot.
pub(crate) struct Calls {
    pub(crate) component: Time,
    pub(crate) native: Time,
}

/// What a whole process took.
pub(crate) struct Usage {
    pub(crate) time: Time,
    pub(crate) peak_bytes: u64,
}

/// A valid plan from a whole `bayplan plan` process.
pub(crate) struct Process {
    pub(crate) plan: Plan,
    pub(crate) seconds: f64,
    pub(crate) peak_bytes: u64,
}

pub(crate) struct PeerRun {
    pub(crate) time: Time,
    pub(crate) cost: f64,
    /// A claim may leave its zone open, so the zone that the driver picks can break an affinity.
    pub(crate) broken_rule: Option<String>,
}

pub(crate) struct Bench {
    policy: Policy,
    repeats: usize,
    scratch: PathBuf,
}

impl Bench {
    /// Compiling here also fills the cache that the `bayplan` processes load from.
    pub(crate) fn new(repeats: usize, scratch: &Path) -> Result<Self> {
        Ok(Self { policy: Sandbox::new(Limits::default())?.builtin()?, repeats, scratch: scratch.to_owned() })
    }

    fn prepare(policy: &Policy, cluster: &Cluster) -> Result<Prepared> {
        let now = NOW.parse::<jiff::Timestamp>()?.as_millisecond();
        let context = Context { now, settings: "{}".to_owned(), offline: true, ..Context::default() };
        let options = Options { now, group_by: policy.validate("{}")?.group_by, ..Options::default() };
        Ok(bayplan_pass::prepare(policy, cluster, context, &options, &History::default())?)
    }

    /// From parsed objects to guarded decisions, through the component.
    fn pass(policy: &Policy, cluster: &Cluster) -> Result<Time> {
        let pass = || {
            let plan_input = Self::prepare(policy, cluster)?.plan_input;
            let outcome = bayplan_pass::decide(policy, &plan_input.context, &plan_input.snapshot)?;
            ensure!(outcome.refused.is_empty(), "the guard refused a move: {}", outcome.refused[0].reason);
            Ok((plan_input, outcome))
        };
        Ok(Time::of(pass)?.0)
    }

    pub(crate) fn plan_time(&self, cluster: &Cluster) -> Result<Time> {
        Ok(Time::median(&(0..self.repeats).map(|_| Self::pass(&self.policy, cluster)).collect::<Result<Vec<_>>>()?))
    }

    /// The plan time without the rules in a file and with them, taking turns.
    pub(crate) fn with_rules(&self, cluster: &Cluster, rules: &Path) -> Result<[Time; 2]> {
        let ruled = bayplan::policy_with_rules(rules)?;
        let turn = |_| Ok((Self::pass(&self.policy, cluster)?, Self::pass(&ruled, cluster)?));
        let (plain, ruled): (Vec<_>, Vec<_>) = (0..self.repeats).map(turn).collect::<Result<_>>()?;
        Ok([Time::median(&plain), Time::median(&ruled)])
    }

    /// The two take turns, so that a busy spell slows both.
    pub(crate) fn calls(&self, cluster: &Cluster) -> Result<Calls> {
        let plan_input = Self::prepare(&self.policy, cluster)?.plan_input;
        let natively = || bayplan_policy::native::plan::<DefaultPolicy>(&plan_input.context, &plan_input.snapshot);
        let (mut component, mut native) = (Vec::new(), Vec::new());
        for _ in 0..self.repeats {
            let (time, decisions) = Time::of(|| Ok(self.policy.plan(&plan_input.context, &plan_input.snapshot)?))?;
            component.push(time);
            let (time, native_decisions) = Time::of(|| natively().map_err(|error| anyhow!(error)))?;
            native.push(time);
            ensure!(decisions == native_decisions, "the component is older than its source: run `make policies`");
        }
        Ok(Calls { component: Time::median(&component), native: Time::median(&native) })
    }

    /// One `bayplan plan`: what it took, and what it printed.
    pub(crate) fn plan(&self, input: &Path) -> Result<(Usage, Vec<u8>)> {
        // A child's peak memory starts from its parent's, so a small process stands between.
        let mut command = Command::new(std::env::current_exe()?);
        let output = self.scratch.join("plan.json");
        command.arg(WATCH_MEMORY).arg(&output).arg(env!("CARGO_BIN_EXE_bayplan"));
        command.args(["plan", "-o", "json", "--now", NOW, "-f"]).arg(input);
        let (Time { wall, .. }, usage) = Time::of(|| stdout_of(&mut command))?;
        let (cpu, peak_bytes) = serde_json::from_slice(&usage)?;
        Ok((Usage { time: Time { wall, cpu }, peak_bytes }, std::fs::read(output)?))
    }

    /// The median of several.
    pub(crate) fn typical_plan(&self, input: &Path) -> Result<(Usage, Vec<u8>)> {
        let mut runs = (0..self.repeats).map(|_| self.plan(input)).collect::<Result<Vec<_>>>()?;
        runs.sort_by(|(a, _), (b, _)| a.time.cpu.total_cmp(&b.time.cpu));
        Ok(runs.swap_remove(self.repeats / 2))
    }

    pub(crate) fn process(&self, input: &Path, problem: &Problem) -> Result<Process> {
        let (Usage { time, peak_bytes }, printed) = self.plan(input)?;
        let plan = serde_json::from_slice(&printed)?;
        if let Some(rule) = validity::broken_rule(problem, &plan).context("Bayplan's plan is not valid")? {
            bail!("in Bayplan's plan, {rule}");
        }
        Ok(Process { plan, seconds: time.wall, peak_bytes })
    }
}

/// `arguments` are a file for the standard output, and a command.
pub(crate) fn watch_memory(arguments: &[OsString]) -> Result<()> {
    let [output, program, arguments @ ..] = arguments else { return Err(anyhow!("{WATCH_MEMORY} FILE COMMAND...")) };
    stdout_of(Command::new(program).args(arguments).stdout(File::create(output)?))?;
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    println!("[{}, {}]", cpu_seconds(libc::RUSAGE_CHILDREN), usage(libc::RUSAGE_CHILDREN).ru_maxrss * unit);
    Ok(())
}

/// The objects as `bayplan plan` holds them once it has read its input.
pub(crate) fn parse(input: &Path) -> Result<Cluster> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Head<'a> {
        api_version: &'a str,
        kind: &'a str,
    }
    let mut cluster = Cluster::default();
    for item in items(&std::fs::read_to_string(input)?)? {
        let head: Head<'_> = serde_json::from_str(item.get())?;
        let kind = Kind::of(head.api_version, head.kind).with_context(|| format!("unknown kind {}", head.kind))?;
        cluster.insert(Object::from_json(kind, item.get())?);
    }
    cluster.prepare()?;
    Ok(cluster)
}

pub(crate) fn run_peer(peer: &Path, input: &Path, problem: &Problem) -> Result<PeerRun> {
    let output = stdout_of(Command::new(peer).arg(input))?;
    let plan: Plan = serde_json::from_slice(&output)?;
    let broken_rule = validity::broken_rule(problem, &plan).context("Karpenter's plan is not valid")?;
    Ok(PeerRun { time: serde_json::from_slice(&output)?, cost: plan.hourly_cost, broken_rule })
}

pub(crate) fn stdout_of(command: &mut Command) -> Result<Vec<u8>> {
    let program = Path::new(command.get_program()).display().to_string();
    let output = command.stderr(Stdio::piped()).output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}
