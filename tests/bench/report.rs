//! The figures as Markdown.

use anyhow::{Context, Result};

use crate::measure::Time;
use crate::{Figures, Hard, Run, Workload, claims, tenants};

const PAGE: &str = "docs/benchmarks.md";
const CHART: &str = "docs/benchmarks.svg";
const START: &str = "<!-- figures: written by the benchmark -->";
const END: &str = "<!-- end of figures -->";
const MIB: f64 = (1 << 20) as f64;

pub(crate) fn markdown(figures: &Figures, seed: u64) -> String {
    let Figures { workloads, scale, hard, tenants } = figures;
    let sections = [
        table("Goals", "Measure | Goal | Worst result | On | Met", goals(figures)),
        table(
            "Cost, in dollars an hour",
            "Workload | Pods | Nodes | Cost | Lower bound | Over the bound | Plan time",
            workloads.iter().map(cost_row),
        ),
        table(
            "Against Karpenter",
            "Workload | Pods | Bayplan's cost | Karpenter's | Ratio | Bayplan's time | Karpenter's | Times faster",
            workloads.iter().filter_map(peer_row),
        ),
        workloads.iter().filter_map(peer_caveat).collect(),
        table(
            "The component against native code",
            "Workload | Component | Native | Times slower",
            workloads.iter().filter_map(native_row),
        ),
        table(
            "GPUs through resource claims",
            "Workload | Cost | Over plain requests | Plan time | Over plain requests",
            workloads.iter().filter_map(claims_row),
        ),
        table(
            "Large and hard inputs",
            "Input | Pods | Launches | Removals | Plan time | Whole process | Peak memory",
            large_runs(scale, hard.as_ref()).map(large_row),
        ),
        table(
            "Many pools, and pods past a limit",
            "Input | Launches | Unplaced | Whole process | Peak memory",
            tenants.iter().map(tenants_row),
        ),
    ];
    let machine = machine();
    format!("Seed {seed}, on {machine}. CPU time is in brackets.\n{}", sections.concat())
}

fn machine() -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim()));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    format!("{cores} cores of {}", model.unwrap_or(std::env::consts::ARCH))
}

/// Nothing, if there is no row.
fn table(title: &str, header: &str, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: String = rows.into_iter().map(|cells| format!("| {} |\n", cells.join(" | "))).collect();
    let rule = "---|".repeat(header.split('|').count());
    if rows.is_empty() { rows } else { format!("\n### {title}\n\n| {header} |\n|{rule}\n{rows}") }
}

#[derive(Clone, Copy)]
enum Goal {
    AtMost(f64),
    AtLeast(f64),
}

/// The row for the worst of some named results, if there are any.
fn goal<'a>(measure: &str, goal: Goal, results: impl IntoIterator<Item = (&'a str, f64)>) -> Option<Vec<String>> {
    let (words, limit, sign) = match goal {
        Goal::AtMost(limit) => ("at most", limit, 1.0),
        Goal::AtLeast(limit) => ("at least", limit, -1.0),
    };
    let (name, worst) = results.into_iter().max_by(|a, b| (sign * a.1).total_cmp(&(sign * b.1)))?;
    let met = if sign * worst <= sign * limit { "yes" } else { "**no**" };
    Some(vec![measure.to_owned(), format!("{words} {limit}"), figure(worst), format!("`{name}`"), met.to_owned()])
}

fn goals(Figures { workloads, scale, hard, tenants }: &Figures) -> Vec<Vec<String>> {
    use Goal::{AtLeast, AtMost};
    let each = |of: fn(&Workload) -> Option<f64>| {
        workloads.iter().filter_map(move |workload| Some((workload.name.as_str(), of(workload)?)))
    };
    let growth = |of: fn(&Run) -> f64| scale.iter().map(move |(name, small, large)| (*name, of(large) / of(small)));
    let over_bound = each(|workload| Some(workload.run.cost / workload.bound?));
    let is_services = |(name, _): &(&str, f64)| name.contains("services");
    let (services, others): (Vec<_>, Vec<_>) = over_bound.partition(is_services);
    let peer_cost = each(|workload| workload.against_peer.as_ref().map(|(ours, theirs)| ours.cost / theirs.cost));
    let peer_time =
        each(|each| each.against_peer.as_ref().map(|(ours, theirs)| theirs.time.wall / ours.plan_time.wall));
    let native = each(|workload| workload.calls.as_ref().map(|calls| calls.component.wall / calls.native.wall));
    let largest = scale.iter().map(|(name, _, large)| (*name, large));
    let largest = largest.chain(hard.iter().map(|hard| ("fleet", &hard.consolidation)));
    let consolidation =
        hard.iter().map(|hard| ("fleet", hard.consolidation.plan_time.wall / hard.afresh.plan_time.wall));
    let shape = |name: &str| tenants.iter().find(|(each, _)| each == name).map(|(_, run)| &run.usage);
    let slowdown = |over: &'static str, under: &str| Some((over, shape(over)?.time.cpu / shape(under)?.time.cpu));
    let of_pools = tenants.iter().filter(|(name, _)| name.starts_with("pools"));
    let rows = [
        goal("Cost over the lower bound, GPU workloads", AtMost(1.03), others),
        goal("Cost over the lower bound, services", AtMost(1.04), services),
        goal("Cost over Karpenter's", AtMost(1.0), peer_cost),
        goal(
            "Times faster than Karpenter, mixed and GPU workloads",
            AtLeast(20.0),
            peer_time.clone().filter(|each| !is_services(each)),
        ),
        goal("Times faster than Karpenter, services", AtLeast(40.0), peer_time.filter(is_services)),
        goal("Times slower than native code", AtMost(1.7), native),
        goal(
            "Cost with claims, over plain requests",
            AtMost(1.01),
            each(|it| Some(it.with_claims.as_ref()?.cost / it.run.cost)),
        ),
        goal(
            "Plan time with claims, over plain requests",
            AtMost(2.0),
            each(|it| Some(it.with_claims.as_ref()?.plan_time.wall / it.run.plan_time.wall)),
        ),
        goal("Plan time at 10 times the pods", AtMost(12.0), growth(|run| run.plan_time.wall)),
        goal("Peak memory at 10 times the pods", AtMost(12.0), growth(|run| run.peak_bytes as f64)),
        goal(
            "Peak MiB at 150,000 pods",
            AtMost(1024.0),
            largest.map(|(name, run)| (name, run.peak_bytes as f64 / MIB)),
        ),
        goal("Consolidating over planning afresh, in time", AtMost(3.0), consolidation),
        goal(
            "Peak MiB with many pools",
            AtMost(256.0),
            of_pools.map(|(name, run)| (&**name, run.usage.peak_bytes as f64 / MIB)),
        ),
        goal("CPU time at 10 times the pools", AtMost(12.0), slowdown("pools-spread 100", "pools-spread 10")),
        goal("CPU time under a limit, over none", AtMost(2.0), slowdown("limited 8000", "limited-free 8000")),
        goal("The same, with three priorities", AtMost(3.0), slowdown("limited-priorities 20000", "priorities 20000")),
    ];
    rows.into_iter().flatten().collect()
}

fn cost_row(Workload { name, run, bound, .. }: &Workload) -> Vec<String> {
    vec![
        format!("`{name}`"),
        run.pods.to_string(),
        run.launches.to_string(),
        format!("{:.2}", run.cost),
        bound.map(|bound| format!("{bound:.2}")).unwrap_or_default(),
        bound.map(|bound| figure(run.cost / bound)).unwrap_or_default(),
        time(run.plan_time),
    ]
}

fn peer_row(workload: &Workload) -> Option<Vec<String>> {
    let (ours, theirs) = workload.against_peer.as_ref()?;
    Some(vec![
        format!("`{}`", workload.name),
        format!("{}{}", if ours.pods < workload.run.pods { "first " } else { "" }, ours.pods),
        format!("{:.2}", ours.cost),
        format!("{:.2}", theirs.cost),
        figure(ours.cost / theirs.cost),
        time(ours.plan_time),
        time(theirs.time),
        ratio(theirs.time, ours.plan_time),
    ])
}

fn peer_caveat(workload: &Workload) -> Option<String> {
    let rule = workload.against_peer.as_ref()?.1.broken_rule.as_ref()?;
    Some(format!("\nKarpenter's plan for `{}` is priced as it stands, though {rule}.\n", workload.name))
}

fn native_row(workload: &Workload) -> Option<Vec<String>> {
    let calls = workload.calls.as_ref()?;
    let name = format!("`{}`", workload.name);
    Some(vec![name, time(calls.component), time(calls.native), ratio(calls.component, calls.native)])
}

fn claims_row(Workload { name, run, with_claims, .. }: &Workload) -> Option<Vec<String>> {
    let claims::Run { cost, plan_time } = *with_claims.as_ref()?;
    Some(vec![
        format!("`{name}`"),
        format!("{cost:.2}"),
        figure(cost / run.cost),
        time(plan_time),
        ratio(plan_time, run.plan_time),
    ])
}

fn large_runs<'a>(scale: &'a [(&str, Run, Run)], hard: Option<&'a Hard>) -> impl Iterator<Item = (String, &'a Run)> {
    let scale = scale.iter().flat_map(|(name, small, large)| [small, large].map(|run| (format!("`{name}`"), run)));
    scale.chain(hard.into_iter().flat_map(|hard| {
        [
            ("`all-different`".to_owned(), &hard.all_different),
            ("`fleet`, one consolidation pass".to_owned(), &hard.consolidation),
            ("`fleet`, its pods afresh".to_owned(), &hard.afresh),
        ]
    }))
}

fn large_row((name, run): (String, &Run)) -> Vec<String> {
    vec![
        name,
        run.pods.to_string(),
        run.launches.to_string(),
        run.removals.to_string(),
        time(run.plan_time),
        seconds(run.process_seconds),
        format!("{:.0} MiB", run.peak_bytes as f64 / MIB),
    ]
}

fn tenants_row((name, run): &(String, tenants::Run)) -> Vec<String> {
    let memory = format!("{:.0} MiB", run.usage.peak_bytes as f64 / MIB);
    vec![format!("`{name}`"), run.launches.to_string(), run.unplaced.to_string(), time(run.usage.time), memory]
}

/// Three digits, or four near 1, where the goals for cost lie.
pub(crate) fn figure(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.2].into_iter().take_while(|least| value < *least).count();
    format!("{value:.decimals$}")
}

pub(crate) fn seconds(value: f64) -> String {
    if value < 1.0 { format!("{:.0} ms", value * 1000.0) } else { format!("{value:.1} s") }
}

fn time(time: Time) -> String {
    format!("{} ({})", seconds(time.wall), seconds(time.cpu))
}

fn ratio(over: Time, under: Time) -> String {
    format!("{} ({})", figure(over.wall / under.wall), figure(over.cpu / under.cpu))
}

pub(crate) fn publish(figures: &str, chart: &str) -> Result<()> {
    let page = std::fs::read_to_string(PAGE).context(PAGE)?;
    let parts = page.split_once(START).and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
    let (before, after) = parts.with_context(|| format!("{PAGE} has lost its markers"))?;
    let picture = "![Cost and plan time of Bayplan and Karpenter on each workload](benchmarks.svg)";
    std::fs::write(CHART, chart)?;
    Ok(std::fs::write(PAGE, format!("{before}{START}\n\n{picture}\n\n{figures}\n{END}{after}"))?)
}
