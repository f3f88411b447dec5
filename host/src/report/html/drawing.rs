//! Draws nodes as boxes: a lane for each resource, filled by the pods that request it.

use bayplan_contract::{amount, format_amount, keys};

use super::markup::Markup;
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
    pub(super) fn draw(&self, page: &mut Markup, title: &str, views: Vec<&NodeView<'_>>) {
        if views.is_empty() {
            return;
        }
        let node_sets = NodeSet::by_type(views.iter().copied());
        page.nest("h2", "", |page| {
            page.text(title);
            page.leaf("small", "", &totals(&NodeSet::new(views.clone())));
        });
        if views.len() <= MOST_LARGE_BOXES {
            return self.boxes(
                page,
                &node_sets.into_iter().flat_map(|node_set| node_set.views).collect::<Vec<_>>(),
                true,
            );
        }
        fold(page, &node_sets, MOST_TYPES, "more type", |page, node_sets| {
            node_sets.iter().for_each(|node_set| self.node_set(page, node_set));
        });
    }

    fn node_set(&self, page: &mut Markup, node_set: &NodeSet<'_>) {
        page.nest("h3", "", |page| {
            page.text(node_set.views.first().map_or("", |view| instance_type(view)));
            let pool = node_set.pool().map_or("not managed".to_owned(), |pool| format!("pool {pool}"));
            page.leaf("small", "", &dotted([&pool, node_set.capacity_type(), &totals(node_set)]));
        });
        fold(page, &node_set.views, MOST_UNFOLDED, "more node", |page, views| self.boxes(page, views, false));
    }

    fn boxes(&self, page: &mut Markup, views: &[&NodeView<'_>], large: bool) {
        page.nest("div", if large { "nodes large" } else { "nodes" }, |page| {
            views.iter().for_each(|view| self.node(page, view, large));
        });
    }

    fn node(&self, page: &mut Markup, view: &NodeView<'_>, large: bool) {
        let class = if view.fate == Fate::Removed { "node removed" } else { "node" };
        let pool = if view.node.pool.is_none() { "not managed" } else { "" };
        let place = dotted([view.label(keys::ZONE), view.capacity_type(), &count(view.pods(), "pod"), pool]);
        let tip = if large { view.reason.clone() } else { format!("{}\n{place}\n{}", view.node.name, view.reason) };
        page.element("article", &[("class", class), ("title", tip.trim_end())], |page| {
            page.nest("header", "", |page| {
                page.leaf("b", "", if large { instance_type(view) } else { &view.node.name });
                if large {
                    page.leaf("span", "", &view.cost.an_hour());
                }
            });
            if large {
                page.leaf("p", "", &dotted([&view.node.name, &place]));
            }
            view.main_resources().for_each(|resource| self.lane(page, view, resource, large));
            if large && view.fate == Fate::Removed {
                page.leaf("footer", "", &view.reason);
            }
        });
    }

    fn lane(&self, page: &mut Markup, view: &NodeView<'_>, resource: &str, large: bool) {
        if large {
            page.nest("div", "gauge", |page| {
                let [requested, offered] = [&view.requested, &view.node.allocatable]
                    .map(|list| format_amount(resource, amount(list, resource)));
                page.leaf("span", "", resource);
                page.leaf(
                    "span",
                    "",
                    &format!("{requested} of {offered} · {}", percent(view.share(&view.requested, resource))),
                );
            });
        }
        page.nest("div", "lane", |page| {
            for pod_set in &view.pod_sets {
                let share = view.share(pod_set.requests, resource) * pod_set.pods.len() as f64;
                if share > 0.0 {
                    self.pod_set(page, view, pod_set, share, large);
                }
            }
        });
    }

    fn pod_set(&self, page: &mut Markup, view: &NodeView<'_>, pod_set: &PodSet<'_>, share: f64, large: bool) {
        let mark = match (pod_set.node_bound, pod_set.arriving && view.fate == Fate::Kept) {
            (true, _) => " daemon",
            (false, true) => " arriving",
            (false, false) => "",
        };
        let class = format!("{}{mark}", self.palette.colour_of_workload(pod_set.workload));
        let style = format!("width:{:.2}%;--pods:{}", share * 100.0, pod_set.pods.len());
        let asks =
            view.main_resources().map(|name| format!("{} {name}", format_amount(name, amount(pod_set.requests, name))));
        let each = if pod_set.pods.len() > 1 { " each" } else { "" };
        let tip = format!("{}\n{}{each}", some_of(&pod_set.pods, 4), asks.collect::<Vec<_>>().join(", "));
        page.element("i", &[("class", &class), ("style", &style), ("title", &tip)], |page| {
            if large && share >= LEAST_NAMED {
                page.text(pod_set.workload.split_once('/').map_or(pod_set.workload, |(_, name)| name));
            }
        });
    }
}

/// Draws the first of `items`, and the rest behind a disclosure.
fn fold<T>(page: &mut Markup, items: &[T], most: usize, noun: &str, draw: impl Fn(&mut Markup, &[T])) {
    let (shown, rest) = items.split_at(items.len().min(most));
    draw(page, shown);
    if !rest.is_empty() {
        page.nest("details", "", |page| {
            page.leaf("summary", "", &count(rest.len(), noun));
            draw(page, rest);
        });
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
