//! The bay plan: one page, with no script and nothing to fetch.

mod drawing;
mod parts;
mod shares;

use std::collections::HashSet;

use maud::{Markup, html};

use self::drawing::Drawing;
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
        let time = jiff::Timestamp::from_millisecond(self.plan_input.context.now).unwrap_or_default();
        let body = html! {
            h1 { (self.headline()) }
            (self.figures())
            (self.remarks())
            (pod_reasons("panel bad", "Unplaced", &self.plan.unplaced))
            (draw_nodes(&views))
            (pod_reasons("panel", "Set aside", &self.plan.ignored))
            footer.muted { p { (format!("Planned for {time:.0} by policy {}.", self.plan.policy.digest)) } }
        };
        document("Bay plan", include_str!("page.css"), &body)
    }

    fn figures(&self) -> Markup {
        let figure =
            |title: &str, value: &str, detail: &str| html! { span { (title) } b { (value) } span { (detail) } };
        let stages = self.fleet.stages();
        let notes = self.fleet.verdict(self.prices).into_iter().chain(self.fleet.price_notes(self.prices));
        html! {
            .figures {
                @if stages.is_empty() {
                    @let cost = self.plan.launches.iter().map(|launch| self.prices.cost_of_launch(launch)).sum::<Cost>();
                    @let pods = self.plan.launches.iter().map(|launch| launch.pods.len()).sum::<usize>();
                    div { (figure("A month", &cost.monthly(), "")) }
                    div { (figure("An hour", &cost.hourly(), "")) }
                    div { (figure("Nodes", &grouped(cost.nodes), "")) }
                    div { (figure("Pods placed", &grouped(pods), "")) }
                }
                @for (stage, cost) in stages {
                    @let detail = format!("a month · {} an hour · {}", cost.hourly(), count(cost.nodes, "node"));
                    div { (figure(stage, &cost.monthly(), &detail)) }
                }
                @if let Some(saving) = self.fleet.saving() {
                    @let title = if self.prices.other_region { "Saving at another region's prices" } else { "Saving" };
                    .good { (figure(title, &monthly(saving), &format!("a month · {} an hour", hourly(saving)))) }
                }
            }
            p.muted { (notes.collect::<Vec<_>>().join(" ")) }
        }
    }

    fn remarks(&self) -> Markup {
        let room = self.room().map(|(owner, room)| format!("{owner}: {room}"));
        let refused = format!("Refused by the guard: {}", count(self.plan.refused.len(), "move"));
        html! {
            @for explanation in &self.plan.explanations {
                (list("panel", &format!("On {} {}", explanation.kind, explanation.name), &explanation.lines))
            }
            @if let Some(karmada) = &self.karmada {
                @let changes = karmada.entries().into_iter().map(|(subject, change)| format!("{subject}: {change}"));
                (list("panel", "Karmada", changes))
            }
            (list("panel", "Room for pods that do not exist", room))
            (list("panel warn", "Warnings", self.warnings))
            (list("panel bad", &refused, self.plan.refused.iter().map(|each| &each.reason)))
        }
    }
}

fn draw_nodes(views: &[NodeView<'_>]) -> Markup {
    let staying: Vec<_> = views.iter().filter(|view| view.fate != Fate::Removed).collect();
    let pod_sets = staying.iter().flat_map(|view| &view.pod_sets).filter(|pod_set| !pod_set.node_bound);
    let by_workload = pod_sets.map(PodSet::namespace).collect::<HashSet<_>>().len() < LEAST_NAMESPACES;
    let namespaces = Shares::new(&staying, PodSet::namespace);
    let workloads = Shares::new(&staying, |pod_set| pod_set.workload);
    let palette = Palette::of(if by_workload { &workloads } else { &namespaces });

    let drawing = Drawing { palette: &palette };
    let draw = |title, fate| drawing.draw(title, views.iter().filter(|view| view.fate == fate).collect());
    let legend = html! { p.muted.legend { (LEGEND) } };
    let costs = html! {
        .columns {
            (workloads.draw("workload", |name| palette.colour_of_workload(name)))
            (namespaces.draw("namespace", |name| palette.colour(name)))
        }
    };
    // The costs are the key to the colours, so they go above a drawing that runs to many screens.
    let is_long = views.len() > drawing::MOST_LARGE_BOXES;
    html! {
        @if is_long { (costs) (legend) }
        (draw("To launch", Fate::Launched))
        (draw("To remove", Fate::Removed))
        (draw("To keep", Fate::Kept))
        @if !is_long && !views.is_empty() { (legend) (costs) }
    }
}
