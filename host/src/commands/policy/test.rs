//! `bayplan policy test`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bayplan_objects::Options;
use bayplan_pass::Plan;
use bayplan_simulator::Scenario;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::expectation::mismatches;
use super::subject::Subject;
use crate::commands::simulate::{DEFAULT_SEED, Setup, parse_length};
use crate::input::{Input, is_input_extension};
use crate::output::{self, plain};
use crate::policy::source::{Loaded, PolicyArgs, parse_yaml};
use crate::sandbox::Policy;

const SPEC_SUFFIX: &str = ".test.yaml";
const MAX_FAULTS_SHOWN: usize = 10;

const CASES: &str = "Each NAME.yaml or NAME.json in FOLDER is one case: objects, or a recording. It fails if the policy
does, if the guard refuses a move, if a second run differs, or if the plan is not as NAME.test.yaml expects:

  now: 2026-01-05T10:00:00Z       # optional
  settings: {}                    # optional; replaces --settings
  expect:                         # any part of `bayplan plan -o json`
    launches: [{instanceType: m5.large, capacityType: spot}]
    unplaced: 0                   # a number in place of a list is its length

With `simulate`, the case runs in the simulator, through any Timeline in its input, and must break no invariant:

  simulate: {for: 2h, seed: 1}
  expect:                         # any part of `bayplan simulate -o json`
    evictions: {atMost: 10}
    final: {pendingPods: 0, fleet: [{instanceType: m5.large}]}

Exit codes: 0 every case passed; 1 a case failed; 2 bad input or usage; 3 the policy did not load.";

#[derive(Debug, clap::Args)]
#[command(after_help = CASES)]
pub(super) struct Args {
    /// A folder of cases, or the input file of one
    #[arg(value_name = "FOLDER")]
    cases: PathBuf,
    /// Objects that every case includes, such as pools and instance types; repeats
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    shared: Vec<PathBuf>,
    /// The time to plan for, where a case gives none
    #[arg(long, value_name = "RFC3339", default_value = "2026-01-01T12:00:00Z")]
    now: Timestamp,
    /// Rewrite the `expect` of each case that lacks or fails one, from what the policy decides
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    policy: PolicyArgs,
}

/// The content of `NAME.test.yaml`.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
struct Spec {
    #[serde(skip_serializing_if = "Option::is_none")]
    now: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    settings: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    simulate: Option<Simulate>,
    expect: Option<Map<String, Value>>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Simulate {
    r#for: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    seed: Option<u64>,
}

/// What a policy made of a case.
struct Observed {
    /// What `expect` is held against.
    output: Value,
    /// The part of it that `--update` writes.
    essence: Value,
    /// What fails the case, and `--update` never accepts.
    faults: Vec<String>,
}

enum Verdict {
    Passed(&'static str),
    Failed(Vec<String>),
}

impl Verdict {
    fn lines(&self, case: &str) -> String {
        match self {
            Self::Passed(remark) => format!("ok    {case}{remark}\n"),
            Self::Failed(faults) => {
                let mut lines = format!("FAIL  {case}\n");
                lines.extend(faults.iter().take(MAX_FAULTS_SHOWN).map(|fault| format!("      {}\n", plain(fault))));
                let more = faults.len().saturating_sub(MAX_FAULTS_SHOWN);
                lines.extend((more > 0).then(|| format!("      and {more} more\n")));
                lines
            }
        }
    }
}

pub(super) fn execute(args: Args) -> Result<ExitCode> {
    let cases = args.find_cases()?;
    let (flags, sandbox) = (&args.policy.sandbox, args.policy.sandbox()?);
    let rules = flags.rules(&sandbox, args.policy.rules.as_deref())?;
    let (policy, settings) = (flags.compile(&sandbox, &args.policy.policy)?.with_rules(rules), args.policy.settings()?);
    let mut report = Vec::new();
    let mut failed = 0;
    for (name, input) in &cases {
        let spec = input.with_file_name(format!("{name}{SPEC_SUFFIX}"));
        let name = plain(name);
        let verdict = args.run_case(&policy, &settings, input, &spec).with_context(|| format!("in the case {name}"))?;
        failed += usize::from(matches!(verdict, Verdict::Failed(_)));
        report.push(output::print(verdict.lines(&name)));
    }
    report.push(output::print(format_args!("\n{} passed, {failed} failed\n", cases.len() - failed)));
    // A reader that has seen enough must not turn a failure into a pass.
    if failed > 0 {
        return Ok(ExitCode::FAILURE);
    }
    report.into_iter().collect::<Result<(), _>>()?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// Each case's input file, by the case's name.
    fn find_cases(&self) -> Result<BTreeMap<String, PathBuf>> {
        let place = self.cases.display();
        let files = if self.cases.is_file() {
            ensure!(
                !place.to_string().ends_with(SPEC_SUFFIX),
                "{place} is what a case expects; name its input instead"
            );
            vec![self.cases.clone()]
        } else {
            let entries =
                fs::read_dir(&self.cases).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
            entries.with_context(|| format!("cannot read the cases in {place}"))?
        };
        let others = self.shared.iter().chain(&self.policy.settings).chain(&self.policy.rules);
        let others: Vec<_> = others.filter_map(|path| path.canonicalize().ok()).collect();

        let (mut cases, mut specs) = (BTreeMap::new(), Vec::new());
        for path in files {
            let file_name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let Some((name, extension)) = file_name.rsplit_once('.') else { continue };
            if name.starts_with('.') || !is_input_extension(extension.as_ref()) {
                continue;
            }
            if let Some(name) = name.strip_suffix(".test") {
                ensure!(file_name.ends_with(SPEC_SUFFIX), "rename {} to {name}{SPEC_SUFFIX}", path.display());
                specs.push((name.to_owned(), path));
            } else if !path.canonicalize().is_ok_and(|path| others.contains(&path))
                && cases.insert(name.to_owned(), path).is_some()
            {
                bail!("two files in {place} are the input of the case {name}");
            }
        }
        if let Some((name, spec)) = specs.iter().find(|(name, _)| !cases.contains_key(name)) {
            bail!("{} has no input: add {name}.yaml beside it", spec.display());
        }
        ensure!(!cases.is_empty(), "{place} holds no case; see `bayplan policy test --help`");
        Ok(cases)
    }

    fn run_case(&self, policy: &Policy, settings: &str, input: &Path, spec_path: &Path) -> Result<Verdict> {
        let mut spec = read_spec(spec_path).with_context(|| format!("cannot read {}", spec_path.display()))?;
        let settings_given = spec.settings.is_some() || self.policy.settings.is_some();
        let settings = spec.settings.as_ref().map_or_else(|| settings.to_owned(), |own| json!(own).to_string());
        let now = spec.now.unwrap_or(self.now);
        let load =
            || Ok(Loaded { has_rule_list: self.policy.rules.is_some(), ..Loaded::new(policy.clone(), settings)? });
        let observed = if let Some(simulate) = &spec.simulate {
            let setup = self.set_up(input, simulate, now, spec_path)?;
            let expects_violations = spec.expect.as_ref().is_some_and(|expect| expect.contains_key("violations"));
            load().and_then(|loaded| observe_run(&setup, &loaded, expects_violations))
        } else {
            let subject = Subject::read(&[input.to_owned()], &self.shared)?;
            ensure!(
                spec.now.is_none() || !subject.is_recording(),
                "a recording carries its own time; take `now` out of {}",
                spec_path.display()
            );
            load().and_then(|loaded| observe_plan(&subject, &loaded, settings_given, now))
        };
        let Observed { output, essence, mut faults } = match observed {
            Ok(observed) => observed,
            Err(error) => return Ok(Verdict::Failed(vec![format!("{error:#}")])),
        };

        let expect = spec.expect.as_ref().filter(|expect| !expect.is_empty());
        let unmet = expect.map(|expect| mismatches("", &json!(expect), &output));
        if self.update && faults.is_empty() && unmet.as_ref().is_none_or(|unmet| !unmet.is_empty()) {
            spec.expect = serde_json::from_value(essence)?;
            let text = serde_saphyr::to_string(&spec)?;
            fs::write(spec_path, text).with_context(|| format!("cannot write {}", spec_path.display()))?;
            return Ok(Verdict::Passed(" (updated)"));
        }
        let remark = if unmet.is_some() { "" } else { " (expects nothing; --update would fill that in)" };
        faults.extend(unmet.into_iter().flatten());
        Ok(if faults.is_empty() { Verdict::Passed(remark) } else { Verdict::Failed(faults) })
    }

    fn set_up(&self, case: &Path, simulate: &Simulate, now: Timestamp, spec_path: &Path) -> Result<Setup> {
        let place = spec_path.display();
        let duration = parse_length(&simulate.r#for).map_err(|cause| anyhow!("{place}: simulate.for: {cause}"))?;
        let mut input = Input::default();
        input.read_paths(&[&[case.to_owned()], &self.shared[..]].concat(), &mut |_| Ok(false))?;
        input.warnings().iter().for_each(output::warn);
        ensure!(input.recording.is_none(), "a recording is one pass; take `simulate` out of {place}");
        ensure!(input.objects() > 0, "the input holds no Kubernetes object");
        let scenario = Scenario {
            cluster: input.cluster.clone(),
            options: Options { now: now.as_millisecond(), adopt_karpenter_nodes: true, ..Options::default() },
            duration,
            seed: simulate.seed.unwrap_or(DEFAULT_SEED),
            ..Scenario::default()
        };
        Setup::new(scenario, &input.take_timelines()?, &[&input])
    }
}

fn observe_plan(subject: &Subject, loaded: &Loaded, settings_given: bool, now: Timestamp) -> Result<Observed> {
    subject
        .blind_spot(loaded)
        .iter()
        .for_each(|why| output::warn(format_args!("the case may not test the policy: {why}")));
    let (plan, again) = (subject.plan(loaded, settings_given, now)?, subject.plan(loaded, settings_given, now)?);
    let mut faults: Vec<_> =
        plan.refused.iter().map(|each| format!("the guard refused a move: {}", each.reason)).collect();
    faults.extend((plan != again).then(|| "a second run on the same input gave another plan".to_owned()));
    Ok(Observed { output: json!(plan), essence: essence(&plan), faults })
}

/// A policy may break an invariant by design, as by leaving pods to wait. Its case then lists the violations.
fn observe_run(setup: &Setup, loaded: &Loaded, expects_violations: bool) -> Result<Observed> {
    let (run, again) = (setup.run(loaded, |_| ())?, setup.run(loaded, |_| ())?);
    run.warnings().iter().for_each(output::warn);
    let output = json!(run);
    let mut faults: Vec<_> = run.breaches().filter(|_| !expects_violations).collect();
    faults.extend((output != json!(again)).then(|| "a second run on the same seed went another way".to_owned()));

    let pick = |from: &Value, keys: &[&str]| -> Value { keys.iter().map(|&key| (key, from[key].clone())).collect() };
    let each =
        |list: &Value, keys| -> Value { list.as_array().into_iter().flatten().map(|item| pick(item, keys)).collect() };
    let mut essence = pick(&output, &["cost", "evictions", "launches"]);
    essence["final"] = pick(&output["final"], &["hourlyCost", "pendingPods"]);
    essence["final"]["fleet"] = each(&output["final"]["fleet"], &["pool", "instanceType", "zone", "capacityType"]);
    if expects_violations {
        essence["violations"] = each(&output["violations"], &["invariant"]);
    }
    Ok(Observed { output, essence, faults })
}

fn read_spec(path: &Path) -> Result<Spec> {
    if !path.exists() {
        return Ok(Spec::default());
    }
    Ok(parse_yaml::<Option<Spec>>(&fs::read(path)?)?.unwrap_or_default())
}

/// What was decided, without the wording and the digest, which change with every build.
fn essence(plan: &Plan) -> Value {
    let launches = plan.launches.iter().map(|launch| {
        json!({"pool": launch.pool, "instanceType": launch.instance_type, "zone": launch.zone,
               "capacityType": launch.capacity_type, "pods": launch.pods})
    });
    json!({
        "launches": launches.collect::<Value>(),
        "placements": plan.placements,
        "unplaced": plan.unplaced.iter().map(|each| json!({"pod": each.pod})).collect::<Value>(),
        "ignored": plan.ignored.iter().map(|each| json!({"pod": each.pod})).collect::<Value>(),
        "removals": plan.removals.iter().map(|each| json!({"node": each.node, "cause": each.cause})).collect::<Value>(),
        "hourlyCost": plan.hourly_cost,
    })
}
