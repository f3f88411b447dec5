//! The flags of every command that loads a policy.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow};
use bayplan_objects::{Quantity, parse_duration};

use super::{Loaded, PublicKey, Pull, Source, parse_data, read_rules, read_settings, read_small};
use crate::kube::crds::rule_spec::RuleSpec;
use crate::sandbox::{self, Limits, Policy, Rule, Sandbox};

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct PolicyArgs {
    /// The policy: `builtin`, a .wasm file, or oci://REGISTRY/NAME:TAG (or @sha256:DIGEST)
    #[arg(long, value_name = "SRC", default_value = "builtin", help_heading = "Policy")]
    pub(crate) policy: Source,
    /// A YAML or JSON file of settings for the policy
    #[arg(long, value_name = "FILE", help_heading = "Policy")]
    pub(crate) settings: Option<PathBuf>,
    /// A YAML or JSON list of rules to stack on the policy, in CEL or as components
    #[arg(long, value_name = "FILE", help_heading = "Policy")]
    pub(crate) rules: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) sandbox: SandboxArgs,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct SandboxArgs {
    /// How long one call of the policy may run [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Policy")]
    policy_timeout: Option<Duration>,
    /// How much memory one call of the policy may use [default: 1Gi]
    #[arg(long, value_name = "BYTES", value_parser = size, help_heading = "Policy")]
    policy_memory: Option<usize>,
    /// How large one answer of the policy may be [default: 128Mi]
    #[arg(long, value_name = "BYTES", value_parser = size, help_heading = "Policy")]
    policy_max_result: Option<usize>,
    /// How large the policy's component may be [default: 64Mi]
    #[arg(long, value_name = "BYTES", value_parser = size, help_heading = "Policy")]
    policy_max_size: Option<usize>,
    /// Speak to the policy's registry without TLS, as is always done on loopback
    #[arg(long, help_heading = "Policy")]
    plain_http: bool,
    /// Take from a registry only what `cosign sign` has signed for this public key; repeats
    #[arg(long, value_name = "FILE", value_parser = PublicKey::read, help_heading = "Policy")]
    policy_key: Vec<PublicKey>,
}

impl PolicyArgs {
    pub(crate) fn sandbox(&self) -> anyhow::Result<Sandbox> {
        self.sandbox.build()
    }

    /// The settings, as a JSON object.
    pub(crate) fn settings(&self) -> anyhow::Result<String> {
        read_settings(self.settings.as_deref())
    }

    /// Fetches and compiles the policy and its rules, and has them check their settings. Blocks.
    pub(crate) fn load(&self) -> anyhow::Result<Loaded> {
        self.sandbox.load(&self.sandbox()?, &self.policy, self.settings.as_deref(), self.rules.as_deref())
    }
}

impl SandboxArgs {
    pub(crate) fn build(&self) -> anyhow::Result<Sandbox> {
        Ok(Sandbox::new(self.limits())?)
    }

    pub(crate) fn pull(&self) -> Pull {
        Pull {
            max_bytes: self.limits().component_bytes,
            plain_http: self.plain_http,
            docker_config: None,
            keys: self.policy_key.clone(),
        }
    }

    /// Fetches and compiles a policy. Blocks.
    pub(crate) fn compile(&self, sandbox: &Sandbox, source: &Source) -> anyhow::Result<Policy> {
        sandbox.load(&source.fetch_blocking(&self.pull())?).with_context(|| format!("cannot load {source}"))
    }

    /// Fetches and compiles a policy and the rules in a file, and has them check their settings. Blocks.
    pub(crate) fn load(
        &self,
        sandbox: &Sandbox,
        source: &Source,
        settings: Option<&Path>,
        rules: Option<&Path>,
    ) -> anyhow::Result<Loaded> {
        let stack = self.rules(sandbox, rules)?;
        let loaded = Loaded::with_settings_file(self.compile(sandbox, source)?.with_rules(stack), settings)?;
        Ok(Loaded { has_rule_list: rules.is_some(), ..loaded })
    }

    /// Loads the rules in a file, with their data. Blocks.
    pub(crate) fn rules(&self, sandbox: &Sandbox, path: Option<&Path>) -> anyhow::Result<Vec<Rule>> {
        let Some(path) = path else { return Ok(Vec::new()) };
        let load = |spec: &RuleSpec| {
            let (name, source) = (&spec.name, spec.component()?);
            let bytes = source
                .map(|it| it.fetch_blocking(&self.pull()))
                .transpose()
                .with_context(|| format!("the rule {name}"))?;
            let rule = spec.configure(sandbox.load_rule(bytes.as_deref()).map_err(|error| error.of_rule(name))?)?;
            if let Some(data) = &spec.data {
                let offline =
                    || format!("the rule {name}: only `bayplan run` reads a ConfigMap; give `data: {{file: PATH}}`");
                let file = data.file.as_ref().with_context(offline)?;
                let json = read_small(file).and_then(|bytes| parse_data(&bytes));
                rule.set_data(
                    json.with_context(|| format!("the rule {name}: cannot read its data in {}", file.display()))?,
                );
            }
            Ok(rule)
        };
        read_rules(path)?.iter().map(load).collect::<anyhow::Result<_>>().with_context(|| path.display().to_string())
    }

    fn limits(&self) -> Limits {
        let mut limits = Limits::default();
        limits.timeout = self.policy_timeout.unwrap_or(limits.timeout);
        limits.memory_bytes = self.policy_memory.unwrap_or(limits.memory_bytes);
        limits.result_bytes = self.policy_max_result.unwrap_or(limits.result_bytes);
        limits.component_bytes = self.policy_max_size.unwrap_or(limits.component_bytes);
        limits
    }
}

impl Loaded {
    /// Refused settings are the user's mistake rather than the policy's failure, so the error drops its type.
    pub(crate) fn with_settings_file(policy: Policy, path: Option<&Path>) -> anyhow::Result<Self> {
        Self::new(policy, read_settings(path)?).map_err(|error| match (&error, path) {
            (sandbox::Error::Settings(_), Some(path)) => anyhow!("{}: {error}", path.display()),
            (sandbox::Error::Settings(_), None) => anyhow!("{error}; give them with --settings FILE"),
            _ => error.into(),
        })
    }
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let millis = parse_duration(text).ok().and_then(|millis| u64::try_from(millis).ok());
    millis.filter(|&millis| millis > 0).map(Duration::from_millis).ok_or("expected a duration such as 500ms or 30s")
}

fn size(text: &str) -> Result<usize, &'static str> {
    let bytes = text
        .parse::<Quantity>()
        .ok()
        .and_then(|quantity| usize::try_from(quantity.amount(bayplan_contract::keys::MEMORY)).ok());
    // `256m`, a slip for `256Mi`, is thousandths and rounds up to one byte.
    bytes.filter(|&bytes| bytes > 1).ok_or("expected a size such as 256Mi or 2Gi")
}
