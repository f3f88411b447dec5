//! A dump as text.

use std::collections::BTreeMap;
use std::fmt::{Display, Formatter, Result};

use bayplan_contract::format_amount;

use super::{CachedPod, Dump};

impl Display for Dump {
    fn fmt(&self, out: &mut Formatter) -> Result {
        for node in &self.nodes {
            writeln!(out, "Node: {}", node.name)?;
            writeln!(out, "  Deleted: {}", node.deleted)?;
            writeln!(out, "  Requested: {}", resources(&node.requested))?;
            writeln!(out, "  Allocatable: {}", resources(&node.allocatable))?;
            list(out, "  ", "Scheduled pods", &node.scheduled_pods)?;
            list(out, "  ", "Nominated pods", &node.nominated_pods)?;
            writeln!(out)?;
        }
        list(out, "", "Waiting pods", &self.waiting_pods)?;
        writeln!(out)?;
        if let Some(comparison) = &self.comparison {
            writeln!(out, "Compared with the API server:")?;
            list(out, "  ", "Missed nodes", &comparison.nodes.missed)?;
            list(out, "  ", "Redundant nodes", &comparison.nodes.redundant)?;
            list(out, "  ", "Missed pods", &comparison.pods.missed)?;
            list(out, "  ", "Redundant pods", &comparison.pods.redundant)?;
        }
        let error = self.comparison_error.as_ref();
        error.map_or(Ok(()), |error| writeln!(out, "Not compared with the API server: {error}"))
    }
}

impl Display for CachedPod {
    fn fmt(&self, out: &mut Formatter) -> Result {
        write!(out, "{}/{}  uid={} phase={}", self.namespace, self.name, self.uid, self.phase)?;
        self.nominated_node.as_ref().map_or(Ok(()), |node| write!(out, " nominated={node}"))
    }
}

fn list(out: &mut Formatter, indent: &str, label: &str, items: &[impl Display]) -> Result {
    writeln!(out, "{indent}{label}: {}", items.len())?;
    items.iter().try_for_each(|item| writeln!(out, "{indent}  {item}"))
}

fn resources(amounts: &BTreeMap<String, i64>) -> String {
    let parts: Vec<_> =
        amounts.iter().map(|(name, amount)| format!("{name}={}", format_amount(name, *amount))).collect();
    if parts.is_empty() { "nothing".to_owned() } else { parts.join(" ") }
}
