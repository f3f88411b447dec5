//! `bayplan pause` and `bayplan resume`.

#[derive(Debug, clap::Args)]
pub(super) struct PauseArgs {}

pub(super) fn pause(_args: PauseArgs) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("this command is not built yet")
}

#[derive(Debug, clap::Args)]
pub(super) struct ResumeArgs {}

pub(super) fn resume(_args: ResumeArgs) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("this command is not built yet")
}
