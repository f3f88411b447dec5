//! Why a policy did not load, or a call failed.

use std::time::Duration;

use bayplan_contract::{format_amount, keys};
use bayplan_pass::WrongLength;

use super::component::accepted_versions;

/// Why a policy did not load, or a call failed. `call` is the function's name in the contract, or
/// `start` for what a component runs as it is instantiated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text explains its fields")]
pub enum Error {
    /// The component is over [`super::Limits::component_bytes`].
    #[error("the policy is larger than the limit of {}", bytes(*limit))]
    TooLarge { limit: usize },
    /// The bytes are something else altogether.
    #[error("the policy is not WebAssembly: {0}")]
    NotWasm(String),
    /// The bytes start as WebAssembly, but do not compile.
    #[error("the policy is not valid WebAssembly: {0}")]
    Invalid(String),
    /// The component's imports or exports are not the contract's.
    #[error("the policy has the wrong interface: {0}")]
    WrongInterface(String),
    /// The component was built for a version of the contract that this host does not know.
    #[error("the policy uses {found}, an unknown version; this host accepts bayplan:policy {}", accepted_versions())]
    UnknownVersion { found: String },
    /// The policy refused its settings.
    #[error("the policy refuses its settings: {0}")]
    Settings(String),
    /// The call ran past [`super::Limits::timeout`].
    #[error("the policy's `{call}` timed out: it ran past the deadline of {limit:?}, perhaps in an endless loop")]
    Timeout { call: &'static str, limit: Duration },
    /// The call trapped. `message` is the last error that it logged, which for a panic is the panic's.
    #[error("the policy's `{call}` trapped: {}", trap_text(cause, message.as_deref()))]
    Trap { call: &'static str, cause: String, message: Option<String> },
    /// The call wanted more than [`super::Limits::memory_bytes`].
    #[error("the policy's `{call}` went over the memory limit of {}", bytes(*limit))]
    Memory { call: &'static str, limit: usize },
    /// The call wanted more than [`super::Limits::table_elements`].
    #[error("the policy's `{call}` went over the limit of {limit} table elements")]
    Tables { call: &'static str, limit: usize },
    /// The component has more than [`super::Limits::instances`].
    #[error("the policy has more than the limit of {limit} instances, tables or memories")]
    Instances { limit: usize },
    /// The answer is over [`super::Limits::result_bytes`].
    #[error("the result of the policy's `{call}` is too large: the size limit is {}", bytes(*limit))]
    HugeResult { call: &'static str, limit: usize },
    /// A batched call did not give one answer for each input.
    #[error("the policy's `{call}` gave {answered} answers for {asked} inputs")]
    WrongLength { call: &'static str, asked: usize, answered: usize },
    /// The call returned an error of its own.
    #[error("the policy's `{call}` failed: {message}")]
    Failed { call: &'static str, message: String },
    /// One of the rules that are stacked on the policy did not load, or failed.
    #[error("{}", cause.to_string().replacen("the policy", &format!("the rule {name}"), 1))]
    Rule { name: String, cause: Box<Error> },
    /// The WebAssembly engine could not be set up on this machine.
    #[error("cannot start the WebAssembly engine: {0}")]
    Engine(String),
}

impl Error {
    /// One word for the variant, fit for a metric's label.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::TooLarge { .. } => "too-large",
            Self::NotWasm(_) => "not-wasm",
            Self::Invalid(_) => "invalid",
            Self::WrongInterface(_) => "wrong-interface",
            Self::UnknownVersion { .. } => "unknown-version",
            Self::Settings(_) => "settings",
            Self::Timeout { .. } => "timeout",
            Self::Trap { .. } => "trap",
            Self::Memory { .. } => "memory",
            Self::Tables { .. } => "tables",
            Self::Instances { .. } => "instances",
            Self::HugeResult { .. } => "huge-result",
            Self::WrongLength { .. } => "wrong-length",
            Self::Failed { .. } => "failed",
            Self::Engine(_) => "engine",
            Self::Rule { cause, .. } => cause.kind(),
        }
    }

    #[doc(hidden)]
    pub fn of_rule(self, name: &str) -> Self {
        Self::Rule { name: name.to_owned(), cause: Box::new(self) }
    }
}

#[doc(hidden)]
impl From<WrongLength> for Error {
    fn from(WrongLength { call, asked, answered }: WrongLength) -> Self {
        Self::WrongLength { call, asked, answered }
    }
}

fn bytes(count: usize) -> String {
    let unit = if count < 1024 { " bytes" } else { "B" };
    format_amount(keys::MEMORY, count.try_into().unwrap_or(i64::MAX)) + unit
}

fn trap_text(cause: &str, message: Option<&str>) -> String {
    message.map_or_else(|| cause.to_owned(), |message| format!("{message} ({cause})"))
}
