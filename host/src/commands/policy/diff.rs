//! `bayplan policy diff`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use bayplan_pass::{Plan, PlannedLaunch};
use comfy_table::{CellAlignment, Table, presets};
use jiff::Timestamp;
use serde::Serialize;

use super::Format;
use super::subject::Subject;
use crate::output::{self, plain};
use crate::policy::source::{SandboxArgs, Source};

/// The most rows of one section of the table. JSON has them all.
const MAX_ROWS: usize = 20;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The first policy: `builtin`, a .wasm file, or oci://REGISTRY/NAME:TAG
    a: Source,
    /// The second policy, which may be the same one under other settings or rules
    b: Source,
    /// A YAML or JSON file, a folder of them, a recording, or - for stdin; repeats
    #[arg(short = 'f', long = "filename", value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Settings for both policies
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Settings for A alone
    #[arg(long, value_name = "FILE")]
    settings_a: Option<PathBuf>,
    /// Settings for B alone
    #[arg(long, value_name = "FILE")]
    settings_b: Option<PathBuf>,
    /// Rules for both policies
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Rules for A alone
    #[arg(long, value_name = "FILE")]
    rules_a: Option<PathBuf>,
    /// Rules for B alone
    #[arg(long, value_name = "FILE")]
    rules_b: Option<PathBuf>,
    /// The time to plan for [default: now, or a recording's own]
    #[arg(long, value_name = "RFC3339")]
    now: Option<Timestamp>,
    /// How to print
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,
    /// Exit with 1 if the decisions differ
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Diff {
    a: Side,
    b: Side,
    /// Whether the decisions are the same, wording and launch names aside.
    same: bool,
    /// The offerings that they launch in different numbers.
    launches: Vec<Row<usize>>,
    /// The nodes that only one removes, or that they remove for different causes.
    removals: Vec<Row<Option<String>>>,
    /// The pods that fare differently.
    pods: Vec<Row<Option<String>>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Side {
    source: String,
    digest: String,
    hourly_cost: f64,
    removed_hourly_cost: f64,
    launches: usize,
    unpriced: usize,
    removals: usize,
    unplaced: usize,
    ignored: usize,
    refused: usize,
}

#[derive(Serialize)]
struct Row<T> {
    name: String,
    a: T,
    b: T,
}

pub(super) fn execute(args: Args) -> Result<ExitCode> {
    let (subject, sandbox) = (Subject::read(&args.paths, &[])?, args.sandbox.build()?);
    ensure!(args.now.is_none() || !subject.is_recording(), "a recording carries its own time; leave --now out");
    let now = args.now.unwrap_or_else(Timestamp::now);
    let plan = |source: &Source, settings: &Option<PathBuf>, rules: &Option<PathBuf>| -> Result<Plan> {
        let (settings, rules) =
            (settings.as_deref().or(args.settings.as_deref()), rules.as_deref().or(args.rules.as_deref()));
        let loaded = args.sandbox.load(&sandbox, source, settings, rules)?;
        subject.blind_spot(&loaded).map_or(Ok(()), |why| Err(anyhow!("cannot be compared here: {why}")))?;
        Ok(subject.plan(&loaded, settings.is_some(), now)?)
    };
    let a = plan(&args.a, &args.settings_a, &args.rules_a).context("policy A")?;
    let b = plan(&args.b, &args.settings_b, &args.rules_b).context("policy B")?;

    let (removals, pods) = (differences(&a, &b, removals), differences(&a, &b, fates));
    let diff = Diff {
        same: removals.is_empty() && pods.is_empty() && purchases(&a) == purchases(&b),
        launches: differences(&a, &b, offerings),
        a: Side::new(&args.a, &a),
        b: Side::new(&args.b, &b),
        removals,
        pods,
    };
    let printed = match args.output {
        Format::Table => output::print(&diff),
        Format::Json => output::print_json(&diff),
    };
    if args.exit_code && !diff.same {
        return Ok(ExitCode::FAILURE);
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}

/// A row for each name whose value in `view` differs between the plans.
fn differences<T: Default + PartialEq>(a: &Plan, b: &Plan, view: fn(&Plan) -> BTreeMap<String, T>) -> Vec<Row<T>> {
    let (mut a, mut b) = (view(a), view(b));
    let names: BTreeSet<_> = a.keys().chain(b.keys()).cloned().collect();
    let row = |name| Row { a: a.remove(&name).unwrap_or_default(), b: b.remove(&name).unwrap_or_default(), name };
    names.into_iter().map(row).filter(|row| row.a != row.b).collect()
}

fn offering(launch: &PlannedLaunch) -> String {
    format!("{}/{} {} {}", launch.pool, launch.instance_type, launch.capacity_type, launch.zone)
}

fn offerings(plan: &Plan) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    plan.launches.iter().for_each(|launch| *counts.entry(offering(launch)).or_default() += 1);
    counts
}

/// Each launch without its name and reason, in an order of its own.
fn purchases(plan: &Plan) -> Vec<impl Ord> {
    let mut purchases = Vec::new();
    for launch in &plan.launches {
        let alternatives =
            launch.alternatives.iter().map(|each| (&each.instance_type, &each.zone, &each.capacity_type));
        purchases.push((offering(launch), &launch.pods, &launch.labels, alternatives.collect::<Vec<_>>()));
    }
    purchases.sort_unstable();
    purchases
}

fn removals(plan: &Plan) -> BTreeMap<String, Option<String>> {
    plan.removals.iter().map(|removal| (removal.node.clone(), Some(removal.cause.clone()))).collect()
}

fn fates(plan: &Plan) -> BTreeMap<String, Option<String>> {
    let launched = plan.launches.iter().map(|launch| (&launch.pods[..], offering(launch)));
    let placed = plan.placements.iter().map(|placement| (&placement.pods[..], format!("node {}", placement.node)));
    let noted = [(&plan.unplaced, "unplaced"), (&plan.ignored, "ignored")]
        .into_iter()
        .flat_map(|(notes, fate)| notes.iter().map(move |note| (std::slice::from_ref(&note.pod), fate.to_owned())));
    let groups = launched.chain(placed).chain(noted);
    groups.flat_map(|(pods, fate)| pods.iter().map(move |pod| (pod.clone(), Some(fate.clone())))).collect()
}

impl Side {
    fn new(source: &Source, plan: &Plan) -> Self {
        Self {
            source: source.to_string(),
            digest: plan.policy.digest.clone(),
            hourly_cost: plan.hourly_cost,
            removed_hourly_cost: plan.removed_hourly_cost(),
            launches: plan.launches.len(),
            unpriced: plan.launches.iter().filter(|launch| launch.price.is_none()).count(),
            removals: plan.removals.len(),
            unplaced: plan.unplaced.len(),
            ignored: plan.ignored.len(),
            refused: plan.refused.len(),
        }
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (a, b) = (&self.a, &self.b);
        writeln!(f, "A  {}  {:.19}\nB  {}  {:.19}", plain(&a.source), a.digest, plain(&b.source), b.digest)?;
        let costs =
            |name: &str, a: f64, b: f64| [name.into(), format!("{a:.4}"), format!("{b:.4}"), format!("{:+.4}", b - a)];
        let counts = |name: &str, a: usize, b: usize| {
            [name.into(), a.to_string(), b.to_string(), format!("{:+}", b as i64 - a as i64)]
        };
        let mut totals = vec![
            costs("Hourly cost launched", a.hourly_cost, b.hourly_cost),
            costs("Hourly cost removed", a.removed_hourly_cost, b.removed_hourly_cost),
            counts("Launches", a.launches, b.launches),
            counts("Removals", a.removals, b.removals),
            counts("Pods unplaced", a.unplaced, b.unplaced),
            counts("Pods ignored", a.ignored, b.ignored),
            counts("Moves refused", a.refused, b.refused),
        ];
        totals.extend((a.unpriced + b.unpriced > 0).then(|| counts("Launches with no price", a.unpriced, b.unpriced)));
        section(f, ["", "A", "B", "B-A"], CellAlignment::Right, totals)?;

        let changed = self.launches.iter().map(|row| counts(&row.name, row.a, row.b));
        section(f, ["LAUNCHES", "A", "B", "B-A"], CellAlignment::Right, changed.collect())?;
        for (title, prefix, rows) in [("NODE", "removed: ", &self.removals), ("POD", "", &self.pods)] {
            let fate =
                |fate: &Option<String>| fate.as_ref().map_or_else(|| "stays".into(), |fate| format!("{prefix}{fate}"));
            let rows = rows.iter().map(|row| [row.name.clone(), fate(&row.a), fate(&row.b)]);
            section(f, [title, "A", "B"], CellAlignment::Left, rows.collect())?;
        }
        match (self.same, self.pods.is_empty() && self.removals.is_empty()) {
            (true, _) => writeln!(f, "\nThe decisions are the same."),
            (false, true) => {
                writeln!(f, "\nEach pod gets the same kind of node, but packing, labels or alternatives differ.")
            }
            (false, false) => Ok(()),
        }
    }
}

/// Prints nothing without rows. `alignment` is that of every column but the first.
fn section<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    header: [&str; N],
    alignment: CellAlignment,
    rows: Vec<[String; N]>,
) -> fmt::Result {
    if rows.is_empty() {
        return Ok(());
    }
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header);
    table.add_rows(rows.iter().take(MAX_ROWS).map(|row| row.iter().map(|cell| plain(cell))));
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2)).set_cell_alignment(if index == 0 { CellAlignment::Left } else { alignment });
    }
    writeln!(f, "\n{}", table.trim_fmt())?;
    match rows.len().saturating_sub(MAX_ROWS) {
        0 => Ok(()),
        more => writeln!(f, "and {more} more; -o json lists them all"),
    }
}
