//! Answers `bayplan explain` from the latest pass. Questions and answers are keys of the state ConfigMap.

use std::time::Duration;

use anyhow::{Context, Result};
use bayplan_pass::{Plan, decide};
use bayplan_reconcile::breakers::stored::{self, Changes, Data};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::blocking::unblock;
use crate::clock;
use crate::explain::{ANSWER, Answer, QUESTION, Questions, is_abandoned};
use crate::kube::state::StateMap;
use crate::output::clip;
use crate::policy::Pass;

/// How often what an asker has left behind is looked for.
const SWEEP_TIME: Duration = Duration::from_secs(30);
/// An answer shares the ConfigMap's 1 MiB with the state, and a policy wrote it.
const MOST_LINES: usize = 40;
const LONGEST_LINE: usize = 1000;
const MOST_ANSWERS: usize = 8;

/// Runs until it is dropped.
pub(super) async fn serve(
    state: StateMap,
    mut stored: watch::Receiver<Data>,
    passes: watch::Receiver<Option<Pass>>,
) -> Result<()> {
    // The watch may yet show a question that has been answered.
    let mut answered = String::new();
    loop {
        let data = stored.borrow_and_update().clone();
        let (abandoned, open): (Vec<_>, Vec<_>) = data.iter().partition(|(key, _)| is_abandoned(key, clock::now()));
        let mut changes: Changes = abandoned.iter().map(|(key, _)| ((*key).clone(), None)).collect();
        let has_room = open.iter().filter(|(key, _)| key.starts_with(ANSWER)).count() < MOST_ANSWERS;
        let mut questions = open.iter().filter_map(|(key, name)| Some((key.strip_prefix(QUESTION)?, (*name).clone())));
        if let Some((id, name)) = questions.find(|(id, _)| has_room && *id != answered) {
            id.clone_into(&mut answered);
            let pass = passes.borrow().clone();
            let answer = unblock(move || Ok(answer(pass, name).map_err(|it| clip(&format!("{it:#}"), LONGEST_LINE))));
            changes
                .extend([stored::change(&format!("{ANSWER}{id}"), &answer.await?), (format!("{QUESTION}{id}"), None)]);
        }
        if !changes.is_empty()
            && let Err(error) = state.write(changes).await
        {
            answered.clear();
            tracing::warn!(error = format!("{error:#}"), "cannot answer a question");
        }
        timeout(SWEEP_TIME, stored.changed()).await.unwrap_or(Ok(()))?;
    }
}

fn answer(pass: Option<Pass>, name: String) -> Result<Answer> {
    let Pass { serving, planned, .. } = pass.context("the controller has made no pass yet; see `bayplan status`")?;
    let mut input = planned.input.clone();
    let questions = Questions::ask("explain", &mut input, &[name])?;
    let outcome = decide(&serving.policy, &input.context, &input.snapshot)?;
    let mut plan = Plan::new(&input, &outcome, serving.digest());
    questions.answer(&serving.policy, &mut input, &outcome, &mut plan)?;
    let asked_about = plan.explanations.pop().context("the policy gives no explanation")?;
    Ok(Answer {
        kind: asked_about.kind,
        name: asked_about.name,
        lines: asked_about.lines.iter().take(MOST_LINES).map(|line| clip(line, LONGEST_LINE)).collect(),
        digest: serving.digest().to_owned(),
        as_of: jiff::Timestamp::from_millisecond(input.context.now)?,
    })
}
