//! Who the fleet's cost is for, and the colour of each.

use std::collections::{BTreeMap, HashMap};

use maud::{Markup, html};

use crate::report::Cost;
use crate::report::nodes::{NodeView, PodSet};
use crate::report::words::{count, monthly, percent};

/// The classes of `page.css` that give a colour. Whoever comes after them is drawn in `other`.
const COLOURS: [&str; 12] = ["c0", "c1", "c2", "c3", "c4", "c5", "c6", "c7", "c8", "c9", "c10", "c11"];
const OTHER: &str = "other";
const MOST_ROWS: usize = 14;

/// A split of the cost of some nodes.
pub(super) struct Shares<'a> {
    /// The cost an hour of each namespace or workload, the dearest first.
    owners: Vec<(&'a str, f64)>,
    unrequested: f64,
    total: Cost,
}

impl<'a> Shares<'a> {
    /// A node is paid for as far as its fullest resource is requested. Its pods split that part,
    /// each by the largest share that it takes of any resource.
    pub(super) fn new(views: &[&NodeView<'a>], owner: impl Fn(&PodSet<'a>) -> &'a str) -> Self {
        let (mut owners, mut unrequested) = (BTreeMap::<&str, f64>::new(), 0.0);
        for view in views {
            let weight = |pod_set: &PodSet<'_>| view.largest_share(pod_set.requests) * pod_set.pods.len() as f64;
            let all_weights = view.pod_sets.iter().map(weight).sum::<f64>().max(f64::MIN_POSITIVE);
            let used = view.cost.hourly_cost * view.largest_share(&view.requested).min(1.0);
            unrequested += view.cost.hourly_cost - used;
            for pod_set in &view.pod_sets {
                *owners.entry(owner(pod_set)).or_default() += used * (weight(pod_set) / all_weights);
            }
        }
        let mut owners: Vec<_> = owners.into_iter().collect();
        owners.sort_by(|one, other| other.1.total_cmp(&one.1));
        Self { owners, unrequested, total: views.iter().map(|view| view.cost).sum() }
    }

    pub(super) fn draw(&self, noun: &str, colour: impl Fn(&str) -> &'static str) -> Markup {
        if self.total.hourly_cost <= 0.0 {
            return Markup::default();
        }
        let (shown, rest) =
            self.owners.split_at(if self.owners.len() > MOST_ROWS { COLOURS.len() } else { self.owners.len() });
        let others = count(rest.len(), &format!("other {noun}"));
        let mut rows: Vec<_> = shown.iter().map(|&(name, cost)| (name, cost, colour(name))).collect();
        rows.extend((!rest.is_empty()).then(|| (others.as_str(), rest.iter().map(|(_, cost)| cost).sum(), OTHER)));
        rows.push(("Not requested", self.unrequested, "idle"));
        let largest = rows.iter().map(|(_, cost, _)| *cost).fold(f64::MIN_POSITIVE, f64::max);

        html! {
            section {
                h2 { "Cost a month by " (noun) }
                table.shares {
                    @for (name, cost, colour) in rows {
                        tr {
                            th { (name) }
                            td { i class=(colour) style=(format!("width:{:.1}%", cost / largest * 100.0)) {} }
                            td { @if !self.total.is_exact() { "~" } (monthly(cost)) }
                            td.muted { (percent(cost / self.total.hourly_cost)) }
                        }
                    }
                }
            }
        }
    }
}

/// Colours the dearest namespaces or workloads.
pub(super) struct Palette<'a>(HashMap<&'a str, &'static str>);

impl<'a> Palette<'a> {
    pub(super) fn of(shares: &Shares<'a>) -> Self {
        Self(shares.owners.iter().map(|(name, _)| *name).zip(COLOURS).collect())
    }

    pub(super) fn colour(&self, name: &str) -> &'static str {
        self.0.get(name).copied().unwrap_or(OTHER)
    }

    /// A workload's own colour, or else its namespace's.
    pub(super) fn colour_of_workload(&self, workload: &str) -> &'static str {
        let namespace = workload.split('/').next().unwrap_or_default();
        self.0.get(workload).copied().unwrap_or_else(|| self.colour(namespace))
    }
}
