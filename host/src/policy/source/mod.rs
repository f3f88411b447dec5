//! Where a policy, its settings and its rules come from.

mod args;
mod credentials;
mod oci;
mod rules;
mod settings;
mod signature;

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, io};

use anyhow::Context as _;
pub(crate) use args::{PolicyArgs, SandboxArgs};
use bayplan_contract::{Context, Needs, Timestamp};
pub(crate) use oci::push;
use oci_client::Reference;
pub(crate) use rules::{check_rules, parse_data, read_rules};
pub(crate) use settings::{parse_yaml, read_settings, read_small};
use signature::PublicKey;

use crate::blocking::{block_on, unblock};
use crate::sandbox::{self, Policy};

/// What `--policy` names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Source {
    #[default]
    Builtin,
    File(PathBuf),
    Oci(Reference),
}

/// How to reach a registry, and how much to take from any source.
#[derive(Clone, Default)]
pub(crate) struct Pull {
    pub(crate) max_bytes: usize,
    /// Whether a registry that is not on loopback is spoken to without TLS.
    pub(crate) plain_http: bool,
    /// A pull secret's `.dockerconfigjson`. With none, the user's Docker config is read.
    pub(crate) docker_config: Option<Vec<u8>>,
    /// Unless empty, what comes from a registry must be signed with one of these.
    pub(crate) keys: Vec<PublicKey>,
}

impl Source {
    /// The component's bytes.
    pub(crate) async fn fetch(&self, pull: &Pull) -> anyhow::Result<Cow<'static, [u8]>> {
        Ok(match self {
            Self::Builtin => sandbox::BUILTIN.into(),
            Self::File(path) => {
                let (path, limit) = (path.clone(), pull.max_bytes);
                unblock(move || read_policy(&path, limit)).await?.into()
            }
            Self::Oci(reference) => {
                oci::pull(reference, pull).await.with_context(|| format!("cannot pull {self}"))?.into()
            }
        })
    }

    /// As [`Self::fetch`], from code that is not async.
    pub(crate) fn fetch_blocking(&self, pull: &Pull) -> anyhow::Result<Cow<'static, [u8]>> {
        block_on(self.fetch(pull))?
    }
}

fn read_policy(path: &Path, limit: usize) -> anyhow::Result<Vec<u8>> {
    let bytes = read_at_most(path, limit).with_context(|| format!("cannot read the policy {}", path.display()))?;
    bytes.ok_or(sandbox::Error::TooLarge { limit }).with_context(|| format!("cannot load {}", path.display()))
}

/// None if the file is longer than `limit`.
fn read_at_most(path: &Path, limit: usize) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    File::open(path)?.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    Ok((bytes.len() <= limit).then_some(bytes))
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once("://") {
            None if text == "builtin" => Ok(Self::Builtin),
            None if !text.is_empty() => Ok(Self::File(text.into())),
            Some(("file", path)) => Ok(Self::File(path.into())),
            Some(("oci", reference)) => reference.parse().map(Self::Oci).map_err(|error| {
                format!("{error}; write oci://REGISTRY/NAME:TAG or oci://REGISTRY/NAME@sha256:DIGEST")
            }),
            _ => Err("a policy is `builtin`, the path of a .wasm file, or oci://REGISTRY/NAME:TAG".into()),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin => f.write_str("builtin"),
            Self::File(path) => path.display().fmt(f),
            Self::Oci(reference) => write!(f, "oci://{}", reference.whole()),
        }
    }
}

/// A policy, with settings that it has accepted.
#[derive(Clone, Debug)]
pub(crate) struct Loaded {
    pub(crate) policy: Policy,
    /// A JSON object.
    pub(crate) settings: String,
    pub(crate) needs: Needs,
    /// Whether the user gave a list of rules, if only an empty one.
    pub(crate) has_rule_list: bool,
}

impl Loaded {
    pub(crate) fn new(policy: Policy, settings: String) -> Result<Self, sandbox::Error> {
        Ok(Self { needs: policy.validate(&settings)?, policy, settings, has_rule_list: false })
    }

    pub(crate) fn context(&self, now: Timestamp, offline: bool) -> Context {
        Context { now, settings: self.settings.clone(), offline, extensions: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_prints_as_it_was_written() {
        let pinned = format!("oci://registry.example:5000/team/policy@sha256:{}", "ab".repeat(32));
        for text in ["builtin", "./builtin", "policies/spot.wasm", "oci://registry.example/policy:v1", &pinned] {
            assert_eq!(text.parse::<Source>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_source_that_is_none_of_the_three_kinds_is_refused() {
        for text in ["", "https://registry.example/policy.wasm", "oci://", "oci://registry.example/p@sha256:short"] {
            assert!(text.parse::<Source>().unwrap_err().contains("oci://REGISTRY/NAME:TAG"), "{text}");
        }
    }
}
