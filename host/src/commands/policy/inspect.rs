//! `bayplan policy inspect`.

use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;

use super::Format;
use crate::output::{self, plain};
use crate::policy::source::{Loaded, SandboxArgs, Source};
use crate::sandbox::{self, Interface, Policy};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// `builtin`, a .wasm file, or oci://REGISTRY/NAME:TAG
    #[arg(value_name = "SRC", default_value = "builtin")]
    policy: Source,
    /// Also have the policy check this file of settings
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// How to print
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Inspection {
    /// None for a policy without a manifest, as is `version`.
    name: Option<String>,
    version: Option<String>,
    digest: String,
    bytes: usize,
    interfaces: Vec<&'static str>,
    /// The interfaces that the built-in policy supplies.
    from_builtin: Vec<&'static str>,
    imports: Vec<String>,
    /// Every setting with its default.
    settings: Value,
    /// That it carries an older planner than this host's.
    warning: Option<String>,
}

pub(super) fn execute(args: Args) -> Result<ExitCode> {
    let bytes = args.policy.fetch_blocking(&args.sandbox.pull())?;
    let sandbox = args.sandbox.build()?;
    let policy = sandbox.load(&bytes).with_context(|| format!("cannot load {}", args.policy))?;
    let inspection = Inspection { warning: sandbox.planner_lag(&policy), ..Inspection::new(&policy, bytes.len())? };
    if let Some(path) = &args.settings {
        Loaded::with_settings_file(policy, Some(path))?;
        output::note(format_args!("the policy accepts {}", path.display()));
    }
    match args.output {
        Format::Table => output::print(inspection)?,
        Format::Json => output::print_json(&inspection)?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Inspection {
    fn new(policy: &Policy, bytes: usize) -> Result<Self, sandbox::Error> {
        let (description, own) = (policy.describe()?, policy.interfaces());
        let names = |is_own| {
            let interfaces = Interface::ALL.iter().filter(|interface| own.contains(interface) == is_own);
            interfaces.map(|interface| interface.as_str()).collect()
        };
        let settings = serde_json::from_str(&description.default_settings).map_err(|error| sandbox::Error::Failed {
            call: "describe",
            message: format!("its default settings are not JSON: {error}"),
        })?;
        let has_manifest = own.contains(&Interface::Manifest) || policy.is_rule();
        Ok(Self {
            name: has_manifest.then_some(description.name),
            version: has_manifest.then_some(description.version),
            digest: policy.digest().to_owned(),
            bytes,
            interfaces: if policy.is_rule() { vec!["rule"] } else { names(true) },
            from_builtin: names(false),
            imports: policy.imports().to_vec(),
            settings,
            warning: None,
        })
    }
}

impl fmt::Display for Inspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings = match &self.settings {
            Value::Object(settings) => settings.iter().map(|(name, value)| format!("{name}: {value}")).collect(),
            other => vec![other.to_string()],
        };
        let list = |names: &[&str]| if names.is_empty() { vec![] } else { vec![names.join(", ")] };
        let rows = [
            ("Name", self.name.iter().cloned().collect()),
            ("Version", self.version.iter().cloned().collect()),
            ("Digest", vec![self.digest.clone()]),
            ("Size", vec![format!("{} bytes", self.bytes)]),
            ("Interfaces", list(&self.interfaces)),
            ("From builtin", list(&self.from_builtin)),
            ("Imports", self.imports.clone()),
            ("Settings", settings),
        ];
        for (label, lines) in rows.into_iter().chain(self.warning.iter().map(|it| ("Warning", vec![it.clone()]))) {
            writeln!(f, "{label:14}{}", plain(lines.first().map_or("none", String::as_str)))?;
            lines.iter().skip(1).try_for_each(|line| writeln!(f, "{:14}{}", "", plain(line)))?;
        }
        Ok(())
    }
}
