//! The bay plan: one page, with no script and nothing to fetch.

mod drawing;
mod markup;
mod parts;
mod shares;

use std::collections::HashSet;

use self::drawing::Drawing;
pub(super) use self::markup::Markup;
pub(super) use self::parts::{document, list, pod_reasons};
use self::shares::{Palette, Shares};
use super::nodes::{Fate, NodeView, PodSet};
use super::words::{count, grouped, hourly, monthly};
use super::{Cost, Report};

const LEGEND: &str = "Each box is a node, with a lane for CPU, one for memory and one for any accelerators. \
    Each block is a pod's request; point at it for names. Hatched blocks are DaemonSets, and underlined ones are \
    pods that this plan puts on an existing node.";
/// With fewer namespaces than this, colours by namespace would say little, so they go by workload.
const LEAST_NAMESPACES: usize = 3;

impl Report<'_> {
    /// The plan as a self-contained page.
    pub(crate) fn html(&self) -> String {
        let mut views = self.launched_nodes();
        views.extend(self.existing_nodes());
        document("Bay plan", include_str!("page.css"), |page| {
            page.leaf("h1", "", &self.headline());
            self.figures(page);
            self.remarks(page);
            pod_reasons(page, "panel bad", "Unplaced", &self.plan.unplaced);
            draw_nodes(page, &views);
            pod_reasons(page, "panel", "Set aside", &self.plan.ignored);
            page.nest("footer", "muted", |page| {
                let time = jiff::Timestamp::from_millisecond(self.plan_input.context.now).unwrap_or_default();
                page.leaf("p", "", &format!("Planned for {time:.0} by policy {}.", self.plan.policy.digest));
            });
        })
    }

    fn figures(&self, page: &mut Markup) {
        let figure = |page: &mut Markup, class, title: &str, value: &str, detail: &str| {
            page.nest("div", class, |page| {
                page.leaf("span", "", title);
                page.leaf("b", "", value);
                page.leaf("span", "", detail);
            });
        };
        page.nest("div", "figures", |page| {
            let stages = self.fleet.stages();
            if stages.is_empty() {
                let cost: Cost = self.plan.launches.iter().map(|launch| self.prices.cost_of_launch(launch)).sum();
                let pods: usize = self.plan.launches.iter().map(|launch| launch.pods.len()).sum();
                figure(page, "", "A month", &cost.monthly(), "");
                figure(page, "", "An hour", &cost.hourly(), "");
                figure(page, "", "Nodes", &grouped(cost.nodes), "");
                figure(page, "", "Pods placed", &grouped(pods), "");
            }
            for (stage, cost) in stages {
                let detail = format!("a month · {} an hour · {}", cost.hourly(), count(cost.nodes, "node"));
                figure(page, "", stage, &cost.monthly(), &detail);
            }
            if let Some(saving) = self.fleet.saving() {
                let title = if self.prices.other_region { "Saving at another region's prices" } else { "Saving" };
                figure(page, "good", title, &monthly(saving), &format!("a month · {} an hour", hourly(saving)));
            }
        });
        let notes = self.fleet.verdict(self.prices).into_iter().chain(self.fleet.price_notes(self.prices));
        page.leaf("p", "muted", &notes.collect::<Vec<_>>().join(" "));
    }

    fn remarks(&self, page: &mut Markup) {
        for explanation in &self.plan.explanations {
            list(page, "panel", &format!("On {} {}", explanation.kind, explanation.name), &explanation.lines);
        }
        if let Some(karmada) = &self.karmada {
            let changes = karmada.entries().into_iter().map(|(subject, change)| format!("{subject}: {change}"));
            list(page, "panel", "Karmada", changes);
        }
        list(
            page,
            "panel",
            "Room for pods that do not exist",
            self.room().map(|(owner, room)| format!("{owner}: {room}")),
        );
        list(page, "panel warn", "Warnings", self.warnings);
        let title = format!("Refused by the guard: {}", count(self.plan.refused.len(), "move"));
        list(page, "panel bad", &title, self.plan.refused.iter().map(|each| &each.reason));
    }
}

fn draw_nodes(page: &mut Markup, views: &[NodeView<'_>]) {
    let staying: Vec<_> = views.iter().filter(|view| view.fate != Fate::Removed).collect();
    let pod_sets = staying.iter().flat_map(|view| &view.pod_sets).filter(|pod_set| !pod_set.node_bound);
    let by_workload = pod_sets.map(PodSet::namespace).collect::<HashSet<_>>().len() < LEAST_NAMESPACES;
    let namespaces = Shares::new(&staying, PodSet::namespace);
    let workloads = Shares::new(&staying, |pod_set| pod_set.workload);
    let palette = Palette::of(if by_workload { &workloads } else { &namespaces });

    let draw = |page: &mut Markup, title, fate| {
        Drawing { palette: &palette }.draw(page, title, views.iter().filter(|view| view.fate == fate).collect());
    };
    let costs = |page: &mut Markup| {
        page.nest("div", "columns", |page| {
            workloads.draw(page, "workload", |name| palette.colour_of_workload(name));
            namespaces.draw(page, "namespace", |name| palette.colour(name));
        });
    };
    // The costs are the key to the colours, so they go above a drawing that runs to many screens.
    let is_long = views.len() > drawing::MOST_LARGE_BOXES;
    if is_long {
        costs(page);
        page.leaf("p", "muted legend", LEGEND);
    }
    draw(page, "To launch", Fate::Launched);
    draw(page, "To remove", Fate::Removed);
    draw(page, "To keep", Fate::Kept);
    if !is_long && !views.is_empty() {
        page.leaf("p", "muted legend", LEGEND);
        costs(page);
    }
}
