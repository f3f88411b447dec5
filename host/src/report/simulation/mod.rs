//! Shows one simulated run, or two side by side: as a table, as one HTML page, or as data.

mod chart;
mod figures;
mod html;
mod run;
mod steps;
mod table;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use bayplan_contract::words::capacity;
use serde::Serialize;

use self::figures::Unit;
pub(crate) use self::run::Run;
use super::words::{count, grouped, percent, span, total};

/// What the runs of a comparison are called.
const NAMES: [&str; 2] = ["A", "B"];

/// All that `bayplan simulate` has to say. Serialized, it is `-o json`.
#[derive(Debug, Serialize)]
pub(crate) struct SimulationReport {
    #[serde(flatten)]
    first: Run,
    #[serde(skip_serializing_if = "Option::is_none")]
    versus: Option<Run>,
}

/// Something counted by name, with a column for each run.
struct Tally {
    title: &'static str,
    subject: &'static str,
    /// What the only column is called, when there is one run.
    unit: &'static str,
    /// The largest first.
    rows: Vec<(String, Vec<u32>)>,
}

impl SimulationReport {
    pub(crate) fn new(first: Run, versus: Option<Run>) -> Self {
        Self { first, versus }
    }

    /// Each warning once. One that only one run of two has is marked with that run's name.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let all = self.runs().flat_map(|(name, run)| run.warnings.iter().map(move |warning| (name, warning)));
        let marked = all.filter(|(_, warning)| seen.insert(*warning)).map(|(name, warning)| {
            let is_shared = self.runs().all(|(_, run)| run.warnings.contains(warning));
            if is_shared { warning.clone() } else { format!("in {name}: {warning}") }
        });
        marked.collect()
    }

    pub(crate) fn ended_badly(&self) -> bool {
        self.runs().any(|(_, run)| !run.violations.is_empty() || run.end.pending_pods > 0)
    }

    fn runs(&self) -> impl Iterator<Item = (&'static str, &Run)> {
        NAMES.into_iter().zip([&self.first].into_iter().chain(&self.versus))
    }

    /// A heading about one run, which names the run if there are two.
    fn titled(&self, name: &str, title: &str) -> String {
        if self.versus.is_some() { format!("{title} in {name}") } else { title.to_owned() }
    }

    fn about(&self, name: &str, title: &str, amount: &str) -> String {
        format!("{}: {amount}", self.titled(name, title))
    }

    /// The answer in a line.
    fn headline(&self) -> String {
        let (first, length) = (&self.first, span(self.first.duration));
        let wait = |run: &Run| Unit::Seconds.show(run.wait_seconds.max);
        let Some(second) = &self.versus else {
            let (cost, evictions) = (first.marked_cost(), count(first.evictions as usize, "eviction"));
            return format!("Over {length}: {cost}, {evictions}, and a longest wait of {}.", wait(first));
        };
        let cost = match second.cost - first.cost {
            _ if first.unpriced_machines + second.unpriced_machines > 0 => {
                format!("{} against {}", second.marked_cost(), first.marked_cost())
            }
            0.0 => "the same as A".to_owned(),
            more => format!("{} {} than A", total(more.abs()), if more > 0.0 { "more" } else { "less" }),
        };
        let pods = match second.evictions.abs_diff(first.evictions) as usize {
            0 => "as many pods".to_owned(),
            gap => count(gap, if second.evictions > first.evictions { "more pod" } else { "fewer pod" }),
        };
        let waits = format!("Its longest wait is {} against {}.", wait(second), wait(first));
        format!("Over {length}, B costs {cost} and evicts {pods}. {waits}")
    }

    /// Those that have a row.
    fn tallies(&self) -> impl Iterator<Item = Tally> {
        let evictions = self.tally(|run| run.evictions_by_workload.clone().into_iter().collect());
        let fleet = self.tally(|run| {
            let names = run.end.fleet.iter().map(|node| match node.capacity_type.as_str() {
                capacity::ON_DEMAND => format!("{}/{}", node.pool, node.instance_type),
                capacity_type => format!("{}/{} ({capacity_type})", node.pool, node.instance_type),
            });
            names.map(|name| (name, 1)).collect()
        });
        let tallies = [
            Tally { title: "Most evicted", subject: "Workload", unit: "Evictions", rows: evictions },
            Tally { title: "Fleet at the end", subject: "Pool/type", unit: "Nodes", rows: fleet },
        ];
        tallies.into_iter().filter(|tally| !tally.rows.is_empty())
    }

    fn tally(&self, counts: impl Fn(&Run) -> Vec<(String, u32)>) -> Vec<(String, Vec<u32>)> {
        let mut rows = BTreeMap::new();
        for (column, (_, run)) in self.runs().enumerate() {
            for (name, number) in counts(run) {
                rows.entry(name).or_insert_with(|| vec![0; self.runs().count()])[column] += number;
            }
        }
        let mut rows: Vec<_> = rows.into_iter().collect();
        rows.sort_by_key(|(_, numbers)| Reverse(numbers.iter().copied().max()));
        rows
    }

    /// A tally's header and its first rows, with a last one for the rest.
    fn tally_rows(&self, tally: &Tally, most: usize) -> Vec<Vec<String>> {
        let columns = if self.versus.is_some() { &NAMES[..] } else { &[tally.unit][..] };
        let row = |name: String, numbers: &[u32]| [name].into_iter().chain(numbers.iter().map(grouped)).collect();
        let (shown, rest) = tally.rows.split_at(if tally.rows.len() > most { most - 1 } else { tally.rows.len() });
        let mut rows = vec![[tally.subject].iter().chain(columns).map(ToString::to_string).collect()];
        rows.extend(shown.iter().map(|(name, numbers)| row(name.clone(), numbers)));
        if !rest.is_empty() {
            let sum = |column: usize| rest.iter().map(|(_, numbers)| numbers[column]).sum();
            rows.push(row(count(rest.len(), "other"), &(0..columns.len()).map(sum).collect::<Vec<_>>()));
        }
        rows
    }

    /// What the figures rest on, and how to get them again.
    fn notes(&self) -> Vec<String> {
        let mut sources: Vec<_> = self.runs().map(|(_, run)| run.prices.source()).collect();
        sources.dedup();
        let mut notes = vec![format!("Prices: {}. Only the pools' nodes are counted.", sources.join("; in B, "))];
        if let Some(discount) = self.runs().find_map(|(_, run)| run.prices.spot_discount) {
            notes.push(format!("Any spot price is an estimate: {} off the list price.", percent(discount)));
        }
        if let Some(unpriced) = self.runs().map(|(_, run)| run.unpriced_machines).max().filter(|most| *most > 0) {
            let machines = count(unpriced as usize, "machine");
            notes.push(format!("No price is known for {machines}; + marks a sum that may leave some out."));
        }
        notes.push(format!("To repeat this run, give --seed {} --now {}.", self.first.seed, self.first.start));
        notes
    }
}
