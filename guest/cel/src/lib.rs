//! The rule whose settings are CEL expressions. The host has it built in, and runs it in the sandbox as any other.

mod checking;
mod flat;
mod judging;
mod program;
#[cfg(test)]
mod tests;
mod variables;

use bayplan_rule::component::{Guest, log_panics};
use bayplan_rule::{Description, Needs, Question, Ruling};

use crate::program::Program;

/// The component.
pub struct Cel;

impl Guest for Cel {
    fn describe() -> Description {
        Description { name: "cel".into(), version: env!("CARGO_PKG_VERSION").into(), default_settings: "{}".into() }
    }

    fn validate(settings: String) -> Result<Needs, String> {
        log_panics();
        Ok(Program::compile(&settings, true)?.needs)
    }

    fn judge(question: Question) -> Result<Ruling, String> {
        log_panics();
        judging::judge(&Program::compile(&question.settings, false)?, &question)
    }
}

#[cfg(target_arch = "wasm32")]
bayplan_rule::component::bindings::export_world!(Cel with_types_in bayplan_rule::component::bindings);
