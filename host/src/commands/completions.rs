//! `bayplan completions`.

use std::process::ExitCode;

use clap::CommandFactory;

use super::{Command, output};

const EXAMPLES: &str = "Examples:
  source <(bayplan completions bash)
  bayplan completions zsh > \"${fpath[1]}/_bayplan\"
  bayplan completions fish > ~/.config/fish/completions/bayplan.fish";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The shell to complete for
    shell: clap_complete::Shell,
}

pub(super) fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Command::command(), "bayplan", &mut script);
    output::print(String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}
