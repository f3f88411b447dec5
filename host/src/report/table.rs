//! The plan for a terminal. However large the plan, this stays about a screen long.

use bayplan_contract::keys;
use bayplan_contract::words::capacity;

use super::Report;
use super::nodes::NodeView;
use super::screen::{BAD, BOLD, DIM, GOOD, PLAIN, Screen};
use super::summary::NodeSet;
use super::words::{count, grouped, percent};

const MOST_TYPES: usize = 12;
const BAR_CELLS: usize = 8;

impl Report<'_> {
    /// The plan summed up by instance type, with ANSI styles.
    pub(crate) fn table(&self) -> String {
        let (plan, mut screen) = (self.plan, Screen::default());
        screen.line(BOLD, &self.headline());
        if !plan.launches.is_empty() {
            screen.gap();
            launches(&mut screen, &self.launched_nodes());
        }
        self.removals(&mut screen);
        if !plan.room.is_empty() {
            screen.heading(BOLD, "Room for pods that do not exist");
            screen.entries(self.room(), "object");
        }
        screen.pod_reasons(BAD, "Unplaced", &plan.unplaced);
        screen.pod_reasons(BOLD, "Set aside", &plan.ignored);
        if !plan.refused.is_empty() {
            screen.heading(BAD, &format!("Refused by the guard: {}", count(plan.refused.len(), "move")));
            screen.entries(plan.refused.iter().map(|each| (each.kind.clone(), each.reason.clone())), "move");
        }
        if let Some(karmada) = &self.karmada {
            screen.heading(BOLD, "Karmada");
            screen.entries(karmada.entries().into_iter(), "change");
        }
        self.fleet(&mut screen);
        screen.gap();
        self.fleet.price_notes(self.prices).iter().for_each(|note| screen.line(DIM, note));
        screen.into_string()
    }

    /// Only the answers to `--explain`, with ANSI styles.
    pub(crate) fn explanations(&self) -> String {
        let mut screen = Screen::default();
        for (index, explanation) in self.plan.explanations.iter().enumerate() {
            if index > 0 {
                screen.gap();
            }
            screen.line(BOLD, &format!("{} {}", explanation.kind, explanation.name));
            explanation.lines.iter().for_each(|line| screen.line(PLAIN, &format!("  {line}")));
        }
        if let Some(note) = self.fleet.estimate_note(self.prices) {
            screen.gap();
            screen.line(DIM, &note);
        }
        screen.into_string()
    }

    fn removals(&self, screen: &mut Screen) {
        if self.plan.removals.is_empty() {
            return;
        }
        screen.heading(BOLD, &format!("Remove {}", count(self.plan.removals.len(), "node")));
        let entries = self.plan.removals.iter().map(|removal| {
            let node = self.existing_node(&removal.node);
            let instance_type = node.and_then(|node| node.label(keys::INSTANCE_TYPE)).unwrap_or("unknown type");
            let price = node.map(|node| self.prices.cost_of_node(node).hourly()).unwrap_or_default();
            (format!("{} ({instance_type}, {price}): {}", removal.node, removal.cause), self.removal_reason(removal))
        });
        screen.entries(entries, "node");
    }

    fn fleet(&self, screen: &mut Screen) {
        let stages = self.fleet.stages();
        if stages.is_empty() {
            return;
        }
        let header = ["FLEET", "NODES", "HOURLY", "MONTHLY"].map(str::to_owned);
        let rows =
            stages.iter().map(|(stage, cost)| [stage.to_string(), grouped(cost.nodes), cost.hourly(), cost.monthly()]);
        screen.gap();
        screen.columns([header].into_iter().chain(rows).map(Vec::from).collect(), &[1, 2, 3], PLAIN);
        screen.gap();
        for (index, sentence) in self.fleet.verdict(self.prices).iter().enumerate() {
            screen.line(if index == 0 && self.fleet.saving().is_some() { GOOD.bold() } else { PLAIN }, sentence);
        }
    }
}

fn launches(screen: &mut Screen, views: &[NodeView<'_>]) {
    let accelerated = views.iter().any(|view| view.accelerator().is_some());
    let row = |name: &str, pool: &str, node_set: &NodeSet<'_>| {
        let mut cells = vec![name.to_owned(), pool.to_owned(), grouped(node_set.cost.nodes), grouped(node_set.pods())];
        cells.extend([node_set.cost.hourly(), node_set.cost.monthly()]);
        cells.extend([keys::CPU, keys::MEMORY].map(|resource| bar(node_set.utilisation(|_| Some(resource)))));
        cells.extend(accelerated.then(|| bar(node_set.utilisation(NodeView::accelerator))));
        cells
    };
    let header = ["TYPE", "POOL", "NODES", "PODS", "HOURLY", "MONTHLY", "CPU", "MEMORY"];
    let mut rows = vec![header.into_iter().chain(accelerated.then_some("ACCELERATORS")).map(str::to_owned).collect()];

    let node_sets = NodeSet::by_type(views);
    let (shown, rest) = node_sets.split_at(if node_sets.len() > MOST_TYPES { MOST_TYPES - 1 } else { node_sets.len() });
    for node_set in shown {
        let name = match (node_set.label(keys::INSTANCE_TYPE), node_set.capacity_type()) {
            (name, capacity::ON_DEMAND) => name.to_owned(),
            (name, capacity_type) => format!("{name} ({capacity_type})"),
        };
        rows.push(row(&name, node_set.pool().unwrap_or_default(), node_set));
    }
    if !rest.is_empty() {
        let others = NodeSet::new(rest.iter().flat_map(|node_set| &node_set.views).copied().collect());
        rows.push(row(&count(rest.len(), "other"), "", &others));
    }
    if node_sets.len() > 1 {
        rows.push(row("Total", "", &NodeSet::new(views.iter().collect())));
    }
    screen.columns(rows, &[2, 3, 4, 5], BOLD);
}

fn bar(share: Option<f64>) -> String {
    let Some(share) = share else { return String::new() };
    let full = ((share * BAR_CELLS as f64).round() as usize).min(BAR_CELLS);
    format!("{}{} {:>4}", "█".repeat(full), "░".repeat(BAR_CELLS - full), percent(share))
}
