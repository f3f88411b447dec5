//! Checks what a rule has answered, and puts it in the snapshot's terms.

use std::collections::BTreeMap;

use bayplan_contract::keys;
use bayplan_contract::rulings::{NO_POD, Refusal, Ruling};

use super::question::{Asked, GIB, Offers};
use super::wit;

const LONGEST_REASON: usize = 500;
const MOST_NOTICES: usize = 10;
/// Of groups and offers in all refusals together. One entry of an answer can stand for thousands of groups.
const MOST_REFUSED: usize = 20_000_000;

/// The rule's name is left empty. An error says what cannot be right.
pub(super) fn read(
    answer: wit::Ruling,
    Asked { question, groups }: &Asked,
    offers: &Offers<'_>,
) -> Result<Ruling, String> {
    let mut ruling = Ruling { enforce: answer.enforce, ..Ruling::default() };
    let mut room = MOST_REFUSED;
    for wit::Refusal { pods, offers: refused, reason } in answer.refusals {
        let pods = named(pods.into_iter().map(|it| (it, ())), groups, "pods")?;
        let groups = Vec::from_iter(pods.flat_map(|(groups, ())| groups).copied());
        let offers =
            Vec::from_iter(named(refused.into_iter().map(|it| (it, ())), &offers.0, "offer")?.map(|it| it.0.id));
        room = room.checked_sub(groups.len() + offers.len()).ok_or("its refusals are too many")?;
        ruling.refusals.push(Refusal { groups, offers, reason: text(&reason) });
    }
    let real = |groups: &'_ Vec<u32>| Vec::from_iter(groups.iter().copied().filter(|group| *group != NO_POD));
    for (groups, count) in named(answer.exceptions, groups, "pods")? {
        question.pods[0].owner.as_ref().ok_or("it makes exceptions, which needs owners")?;
        ruling.exceptions.extend(real(groups).into_iter().map(|group| (group, count)));
    }
    for (groups, reason) in named(answer.withheld, groups, "pods")? {
        ruling.withheld.extend(real(groups).into_iter().map(|group| (group, text(&reason))));
    }
    for (offer, price) in named(answer.prices, &offers.0, "offer")? {
        ruling.prices.push((offer.id, amount(price, "a price")?));
    }
    for (verdicts, list) in [(answer.kept, &mut ruling.kept), (answer.replaced, &mut ruling.replaced)] {
        list.extend(named(verdicts, &question.nodes, "node")?.map(|(node, reason)| (node.name.clone(), text(&reason))));
    }
    for (pool, wit::Headroom { pods, size }) in named(answer.headroom, &question.pools, "pool")? {
        let mut requests = Vec::new();
        for (name, value) in
            [(keys::CPU, size.cpu * 1000.0), (keys::MEMORY, size.memory_gib * GIB), ("nvidia.com/gpu", size.gpus)]
        {
            let value = amount(value, "a request")?.round() as i64;
            requests.extend((value > 0).then(|| (name.to_owned(), value)));
        }
        ruling.headroom.push((pool.name.clone(), pods, requests));
    }
    ruling.notices = answer.notices.iter().take(MOST_NOTICES).map(|notice| text(notice)).collect();
    Ok(ruling)
}

/// Each subject that `answers` name, once and in order, with the last answer for it.
fn named<'a, S, A>(
    answers: impl IntoIterator<Item = (u32, A)>,
    subjects: &'a [S],
    what: &str,
) -> Result<impl Iterator<Item = (&'a S, A)>, String> {
    let answers = BTreeMap::from_iter(answers);
    match answers.last_key_value().filter(|(index, _)| **index as usize >= subjects.len()) {
        Some((index, _)) => Err(format!("it names {what} {index}, and was asked about {}", subjects.len())),
        None => Ok(answers.into_iter().map(|(index, answer)| (&subjects[index as usize], answer))),
    }
}

fn amount(value: f64, what: &str) -> Result<f64, String> {
    // So that sums stay finite.
    if (0.0..1e18).contains(&value) { Ok(value) } else { Err(format!("it gives {value:e} as {what}")) }
}

fn text(reason: &str) -> String {
    if reason.len() <= LONGEST_REASON {
        return reason.to_owned();
    }
    format!("{}...", &reason[..reason.floor_char_boundary(LONGEST_REASON - 3)])
}
