//! `bayplan explain`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bayplan_reconcile::breakers::stored::{self, Changes};
use bayplan_reconcile::breakers::{Trips, in_force};
use futures::StreamExt;
use jiff::Timestamp;

use super::status::Format;
use crate::blocking::block_on;
use crate::explain::{ANSWER, Answer, QUESTION, question_id};
use crate::kube::connect::ClusterArgs;
use crate::kube::state::StateArgs;
use crate::output::{self, plain};

const ANSWER_TIME: Duration = Duration::from_secs(45);
/// That of `pod/NAMESPACE/NAME`.
const LONGEST_NAME: usize = 321;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// A node, a pod as NAMESPACE/NAME or by a name that is unique, or a workload
    #[arg(value_name = "NODE|POD")]
    name: String,
    /// The form of the answer
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t = Format::Text)]
    output: Format,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    state: StateArgs,
}

pub(super) fn execute(args: Args) -> Result<ExitCode> {
    ensure!(args.name.len() <= LONGEST_NAME, "no pod or node has a name of over {LONGEST_NAME} bytes");
    let answer = block_on(ask(&args))??;
    match args.output {
        Format::Json => output::print_json(&answer)?,
        Format::Text => {
            let Answer { kind, name, lines, digest, as_of } = &answer;
            let lines: String = lines.iter().map(|line| format!("  {}\n", plain(line))).collect();
            output::print(format_args!("{} {}\n{lines}", plain(kind), plain(name)))?;
            output::note(format_args!("as of the pass at {as_of:.0}, under policy {digest}"));
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn ask(args: &Args) -> Result<Answer> {
    let state = args.state.locate(&args.cluster.client().await?).await?;
    state.read().await?.with_context(|| format!("no controller has run here: there is no {state}"))?;
    let id = question_id(crate::clock::now());
    let (question, answer) = (format!("{QUESTION}{id}"), format!("{ANSWER}{id}"));
    state.write(Changes::from([(question.clone(), Some(args.name.clone()))])).await?;
    let mut answered = std::pin::pin!(
        state.changes(true).filter_map(|data| std::future::ready(data.filter(|data| data.contains_key(&answer))))
    );
    let data = tokio::time::timeout(ANSWER_TIME, answered.next()).await.ok().flatten();
    state.write(Changes::from([(question, None), (answer.clone(), None)])).await?;
    let data = data.context("no controller answers; `bayplan status` names the leader")?;

    // These come after the policy, so its answer may not know of them.
    in_force(&data, Timestamp::now()).iter().for_each(|pause| output::note(format_args!("paused: {pause}")));
    for (name, trip) in stored::value::<Trips>(&data, stored::BREAKERS).tripped {
        output::note(format_args!("the breaker {name} is tripped: {}", trip.reason));
    }
    let answer: Result<Answer, String> = serde_json::from_str(&data[&answer]).context("the answer is damaged")?;
    answer.map_err(|error| anyhow!(error))
}
