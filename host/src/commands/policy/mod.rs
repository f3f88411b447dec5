//! `bayplan policy`.

mod diff;
mod expectation;
mod inspect;
mod new;
mod push;
mod subject;
mod test;
mod wrap;

use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  bayplan policy new spot                                     Start a rule in Rust
  bayplan policy inspect spot.wasm                            Its digest, interfaces and settings
  bayplan policy test cases/ --policy spot.wasm               Check it against expected plans
  bayplan policy diff builtin spot.wasm -f dump/              What would change, and at what cost
  bayplan policy push spot.wasm oci://registry.example/spot:1 Publish it";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Make a Rust project for a rule, or for a whole policy
    New(new::Args),
    /// Show a policy's name, digest, interfaces, imports and settings
    Inspect(inspect::Args),
    /// Run a policy on a folder of cases, and check the plans, the guard and determinism
    Test(test::Args),
    /// Plan the same input under two policies, and show cost and decisions side by side
    Diff(diff::Args),
    /// Upload a policy to an OCI registry, and print the reference that pins it
    Push(push::Args),
    /// Wrap a policy as the JSON gateway and as the admission webhook
    Wrap(wrap::Args),
}

/// How `inspect` and `diff` print.
#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Table,
    Json,
}

pub(super) fn execute(args: Args) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::New(args) => new::execute(args),
        Command::Inspect(args) => inspect::execute(args),
        Command::Test(args) => test::execute(args),
        Command::Diff(args) => diff::execute(args),
        Command::Push(args) => push::execute(args),
        Command::Wrap(args) => wrap::execute(args),
    }
}
