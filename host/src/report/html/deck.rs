//! Draws nodes as boxes: a lane for each resource, filled by the pods that request it.

use bayplan_contract::{amount, format_amount, keys};

use super::markup::Markup;
use super::shares::Palette;
use crate::report::bays::{Bay, Fate, Stack};
use crate::report::summary::{Batch, some_of};
use crate::report::words::{count, percent};

/// With more nodes than this, boxes are small and stand by instance type.
pub(super) const MOST_ROOMY: usize = 24;
/// How many small boxes of a type show until the reader asks for the rest.
const MOST_UNFOLDED: usize = 16;
/// How many types show until the reader asks for the rest.
const MOST_TYPES: usize = 12;
/// A pod's name is written on it only if it takes this share of the lane.
const LEAST_NAMED: f64 = 0.12;

pub(super) struct Deck<'a> {
    pub(super) palette: &'a Palette<'a>,
}

impl Deck<'_> {
    pub(super) fn draw(&self, page: &mut Markup, title: &str, bays: Vec<&Bay<'_>>) {
        if bays.is_empty() {
            return;
        }
        let batches = Batch::by_type(bays.iter().copied());
        page.nest("h2", "", |page| {
            page.text(title);
            page.leaf("small", "", &totals(&Batch::new(bays.clone())));
        });
        if bays.len() <= MOST_ROOMY {
            return self.boxes(page, &batches.into_iter().flat_map(|batch| batch.bays).collect::<Vec<_>>(), true);
        }
        fold(page, &batches, MOST_TYPES, "more type", |page, batches| {
            batches.iter().for_each(|batch| self.batch(page, batch));
        });
    }

    fn batch(&self, page: &mut Markup, batch: &Batch<'_>) {
        page.nest("h3", "", |page| {
            page.text(batch.bays.first().map_or("", |bay| instance_type(bay)));
            let pool = batch.pool().map_or("not managed".to_owned(), |pool| format!("pool {pool}"));
            page.leaf("small", "", &dotted([&pool, batch.capacity_type(), &totals(batch)]));
        });
        fold(page, &batch.bays, MOST_UNFOLDED, "more node", |page, bays| self.boxes(page, bays, false));
    }

    fn boxes(&self, page: &mut Markup, bays: &[&Bay<'_>], roomy: bool) {
        page.nest("div", if roomy { "deck roomy" } else { "deck" }, |page| {
            bays.iter().for_each(|bay| self.bay(page, bay, roomy));
        });
    }

    fn bay(&self, page: &mut Markup, bay: &Bay<'_>, roomy: bool) {
        let class = if bay.fate == Fate::Removed { "bay removed" } else { "bay" };
        let pool = if bay.node.pool.is_none() { "not managed" } else { "" };
        let place = dotted([bay.label(keys::ZONE), bay.capacity_type(), &count(bay.pods(), "pod"), pool]);
        let tip = if roomy { bay.reason.clone() } else { format!("{}\n{place}\n{}", bay.node.name, bay.reason) };
        page.element("article", &[("class", class), ("title", tip.trim_end())], |page| {
            page.nest("header", "", |page| {
                page.leaf("b", "", if roomy { instance_type(bay) } else { &bay.node.name });
                if roomy {
                    page.leaf("span", "", &bay.cost.an_hour());
                }
            });
            if roomy {
                page.leaf("p", "", &dotted([&bay.node.name, &place]));
            }
            bay.lanes().for_each(|resource| self.lane(page, bay, resource, roomy));
            if roomy && bay.fate == Fate::Removed {
                page.leaf("footer", "", &bay.reason);
            }
        });
    }

    fn lane(&self, page: &mut Markup, bay: &Bay<'_>, resource: &str, roomy: bool) {
        if roomy {
            page.nest("div", "gauge", |page| {
                let [requested, offered] =
                    [&bay.requested, &bay.node.allocatable].map(|list| format_amount(resource, amount(list, resource)));
                page.leaf("span", "", resource);
                page.leaf(
                    "span",
                    "",
                    &format!("{requested} of {offered} · {}", percent(bay.share(&bay.requested, resource))),
                );
            });
        }
        page.nest("div", "lane", |page| {
            for stack in &bay.stacks {
                let share = bay.share(stack.requests, resource) * stack.pods.len() as f64;
                if share > 0.0 {
                    self.stack(page, bay, stack, share, roomy);
                }
            }
        });
    }

    fn stack(&self, page: &mut Markup, bay: &Bay<'_>, stack: &Stack<'_>, share: f64, roomy: bool) {
        let mark = match (stack.node_bound, stack.arriving && bay.fate == Fate::Kept) {
            (true, _) => " daemon",
            (false, true) => " arriving",
            (false, false) => "",
        };
        let class = format!("{}{mark}", self.palette.colour_of_workload(stack.workload));
        let style = format!("width:{:.2}%;--pods:{}", share * 100.0, stack.pods.len());
        let asks = bay.lanes().map(|name| format!("{} {name}", format_amount(name, amount(stack.requests, name))));
        let each = if stack.pods.len() > 1 { " each" } else { "" };
        let tip = format!("{}\n{}{each}", some_of(&stack.pods, 4), asks.collect::<Vec<_>>().join(", "));
        page.element("i", &[("class", &class), ("style", &style), ("title", &tip)], |page| {
            if roomy && share >= LEAST_NAMED {
                page.text(stack.workload.split_once('/').map_or(stack.workload, |(_, name)| name));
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

fn instance_type<'a>(bay: &'a Bay<'_>) -> &'a str {
    bay.node.label(keys::INSTANCE_TYPE).unwrap_or("unknown type")
}

fn totals(batch: &Batch<'_>) -> String {
    let used =
        |name: &str, share: Option<f64>| share.map(|share| format!("{name} {}", percent(share))).unwrap_or_default();
    dotted([
        &count(batch.cost.nodes, "node"),
        &count(batch.pods(), "pod"),
        &used(keys::CPU, batch.utilisation(|_| Some(keys::CPU))),
        &used(keys::MEMORY, batch.utilisation(|_| Some(keys::MEMORY))),
        &used("accelerators", batch.utilisation(Bay::accelerator)),
        &batch.cost.a_month(),
    ])
}

fn dotted<const N: usize>(parts: [&str; N]) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}
