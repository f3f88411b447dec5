//! Puts a problem to `lower_bound.py`, and remembers the answer.

use std::collections::BTreeMap;
use std::io::Seek;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::measure::stdout_of;
use crate::problem::{Amounts, Problem};

const SCRIPT: &str = include_str!("lower_bound.py");

/// An hourly cost that no valid plan beats. It ignores spread and affinity, which can only lower it.
pub(crate) fn lower_bound(problem: &Problem, cache: &Path) -> Result<f64> {
    let question = question(problem);
    let digest = bayplan::sandbox::digest(format!("{SCRIPT}{question}").as_bytes());
    let remembered = cache.join(format!("bound-{}", digest.replace(':', "-")));
    if let Some(bound) = std::fs::read_to_string(&remembered).ok().and_then(|text| text.parse().ok()) {
        return Ok(bound);
    }
    let mut input = tempfile::tempfile()?;
    serde_json::to_writer(&mut input, &question)?;
    input.rewind()?;
    let answer = stdout_of(Command::new("python3").args(["-c", SCRIPT]).stdin(input));
    let answer = String::from_utf8(answer.context("the lower bound needs highspy, which `make bench` installs")?)?;
    std::fs::write(remembered, answer.trim())?;
    Ok(answer.trim().parse()?)
}

fn question(problem: &Problem) -> Value {
    let mut shapes = BTreeMap::<(Amounts, Vec<bool>), usize>::new();
    for pod in problem.pods.values() {
        let pools = problem.pools.values().map(|pool| pool.admits(&pod.spec)).collect();
        *shapes.entry((pod.spec.needs(), pools)).or_default() += 1;
    }

    let mut machines = Vec::new();
    for (index, pool) in problem.pools.values().enumerate() {
        let offered = problem.types.values().filter(|each| pool.offers(&each.metadata.labels));
        let mut candidates: Vec<(f64, Amounts)> = offered
            .flat_map(|each| each.spec.offerings.iter().map(|offering| (offering.price, problem.room(&each.spec))))
            .collect();
        candidates.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
        // A type is of no use if a cheaper one has as much of everything.
        let mut useful: Vec<Amounts> = Vec::new();
        for (price, room) in candidates {
            if !useful.iter().any(|cheaper| cheaper.holds(room)) {
                useful.push(room);
                let admitted = shapes.keys().zip(0..).filter(|((needs, pools), _)| pools[index] && room.holds(*needs));
                let admits: Vec<usize> = admitted.map(|(_, shape)| shape).collect();
                machines.push(json!({"price": price, "room": room.0, "admits": admits}));
            }
        }
    }
    let shapes: Vec<_> = shapes.iter().map(|((needs, _), count)| json!({"needs": needs.0, "count": count})).collect();
    json!({"shapes": shapes, "machines": machines})
}
