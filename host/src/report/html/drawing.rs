//! Draws nodes as boxes: a lane for each resource, filled by the pods that request it.

use bayplan_contract::{amount, format_amount, keys};
use maud::{Markup, html};

use super::shares::Palette;
use crate::report::nodes::{Fate, NodeView, PodSet};
use crate::report::summary::NodeSet;
use crate::report::words::{count, percent, some_of};

/// With more nodes than this, boxes are small and stand by instance type.
pub(super) const MOST_LARGE_BOXES: usize = 24;
/// How many small boxes of a type show until the reader asks for the rest.
const MOST_UNFOLDED: usize = 16;
/// How many types show until the reader asks for the rest.
const MOST_TYPES: usize = 12;
/// A pod's name is written on it only if it takes this share of the lane.
const LEAST_NAMED: f64 = 0.12;

pub(super) struct Drawing<'a> {
    pub(super) palette: &'a Palette<'a>,
}

impl Drawing<'_> {
    pub(super) fn draw(&self, title: &str, views: Vec<&NodeView<'_>>) -> Markup {
        if views.is_empty() {
            return Markup::default();
        }
        let node_sets = NodeSet::by_type(views.iter().copied());
        let all = NodeSet::new(views);
        html! {
            h2 { (title) small { (totals(&all)) } }
            @if all.views.len() <= MOST_LARGE_BOXES {
                .nodes.large { @for view in node_sets.iter().flat_map(|set| &set.views) { (self.node(view, true)) } }
            } @else {
                (fold(&node_sets, MOST_TYPES, "more type", |sets| html! { @for set in sets { (self.node_set(set)) } }))
            }
        }
    }

    fn node_set(&self, node_set: &NodeSet<'_>) -> Markup {
        let pool = node_set.pool().map_or("not managed".to_owned(), |pool| format!("pool {pool}"));
        let boxes = |views: &[&NodeView<'_>]| html! { .nodes { @for view in views { (self.node(view, false)) } } };
        html! {
            h3 {
                (node_set.views.first().map_or("", |view| instance_type(view)))
                small { (dotted([&pool, node_set.capacity_type(), &totals(node_set)])) }
            }
            (fold(&node_set.views, MOST_UNFOLDED, "more node", boxes))
        }
    }

    fn node(&self, view: &NodeView<'_>, large: bool) -> Markup {
        let pool = if view.node.pool.is_none() { "not managed" } else { "" };
        let place = dotted([view.label(keys::ZONE), view.capacity_type(), &count(view.pods(), "pod"), pool]);
        let tip = if large { view.reason.clone() } else { format!("{}\n{place}\n{}", view.node.name, view.reason) };
        let is_removed = view.fate == Fate::Removed;
        html! {
            article.node.removed[is_removed] title=(tip.trim_end()) {
                @if large {
                    header { b { (instance_type(view)) } span { (view.cost.an_hour()) } }
                    p { (dotted([&view.node.name, &place])) }
                } @else {
                    header { b { (view.node.name) } }
                }
                @for resource in view.main_resources() { (self.lane(view, resource, large)) }
                @if large && is_removed { footer { (view.reason) } }
            }
        }
    }

    fn lane(&self, view: &NodeView<'_>, resource: &str, large: bool) -> Markup {
        let [requested, offered] =
            [&view.requested, &view.node.allocatable].map(|list| format_amount(resource, amount(list, resource)));
        html! {
            @if large {
                .gauge {
                    span { (resource) }
                    span { (requested) " of " (offered) " · " (percent(view.share(&view.requested, resource))) }
                }
            }
            .lane {
                @for pod_set in &view.pod_sets {
                    @let share = view.share(pod_set.requests, resource) * pod_set.pods.len() as f64;
                    @if share > 0.0 { (self.pod_set(view, pod_set, share, large)) }
                }
            }
        }
    }

    fn pod_set(&self, view: &NodeView<'_>, pod_set: &PodSet<'_>, share: f64, large: bool) -> Markup {
        let colour = self.palette.colour_of_workload(pod_set.workload);
        let is_arriving = !pod_set.node_bound && pod_set.arriving && view.fate == Fate::Kept;
        let style = format!("width:{:.2}%;--pods:{}", share * 100.0, pod_set.pods.len());
        let asks =
            view.main_resources().map(|name| format!("{} {name}", format_amount(name, amount(pod_set.requests, name))));
        let each = if pod_set.pods.len() > 1 { " each" } else { "" };
        let tip = format!("{}\n{}{each}", some_of(&pod_set.pods, 4), asks.collect::<Vec<_>>().join(", "));
        html! {
            i.(colour).daemon[pod_set.node_bound].arriving[is_arriving] style=(style) title=(tip) {
                @if large && share >= LEAST_NAMED {
                    (pod_set.workload.split_once('/').map_or(pod_set.workload, |(_, name)| name))
                }
            }
        }
    }
}

/// Draws the first of `items`, and the rest behind a disclosure.
fn fold<T>(items: &[T], most: usize, noun: &str, draw: impl Fn(&[T]) -> Markup) -> Markup {
    let (shown, rest) = items.split_at(items.len().min(most));
    html! {
        (draw(shown))
        @if !rest.is_empty() { details { summary { (count(rest.len(), noun)) } (draw(rest)) } }
    }
}

fn instance_type<'a>(view: &'a NodeView<'_>) -> &'a str {
    view.node.label(keys::INSTANCE_TYPE).unwrap_or("unknown type")
}

fn totals(node_set: &NodeSet<'_>) -> String {
    let used =
        |name: &str, share: Option<f64>| share.map(|share| format!("{name} {}", percent(share))).unwrap_or_default();
    dotted([
        &count(node_set.cost.nodes, "node"),
        &count(node_set.pods(), "pod"),
        &used(keys::CPU, node_set.utilisation(|_| Some(keys::CPU))),
        &used(keys::MEMORY, node_set.utilisation(|_| Some(keys::MEMORY))),
        &used("accelerators", node_set.utilisation(NodeView::accelerator)),
        &node_set.cost.a_month(),
    ])
}

fn dotted<const N: usize>(parts: [&str; N]) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}
