//! What [`export!`](crate::export) expands to. None of it is public API.

use bindings::bayplan::rule::log::{Level, log};
pub use bindings::exports::bayplan::rule::hooks::Guest;

use crate::{Description, Rule, settings};

#[allow(missing_docs, reason = "generated")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "rule",
        pub_export_macro: true,
        export_macro_name: "export_world",
        additional_derives: [Clone, Default, PartialEq],
        additional_derives_ignore: ["level"],
    });
}

/// A panic ends in a trap, which carries no message, so the message goes to the log first.
pub fn log_panics() {
    if cfg!(target_arch = "wasm32") {
        std::panic::set_hook(Box::new(|panic| log(Level::Error, &panic.to_string())));
    }
}

pub fn describe<R: Rule>(name: &str, version: &str) -> Description {
    let default_settings = serde_json::Value::Object(settings::defaults::<R>().unwrap_or_default()).to_string();
    Description { name: name.to_owned(), version: version.to_owned(), default_settings }
}

/// Makes a type that implements [`Rule`] the crate's WebAssembly component.
///
/// In a native build it only checks the type.
#[macro_export]
macro_rules! export {
    ($rule:ty) => {
        const _: () = {
            struct BayplanExport;

            impl $crate::component::Guest for BayplanExport {
                fn describe() -> $crate::Description {
                    $crate::component::log_panics();
                    $crate::component::describe::<$rule>(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
                }

                fn validate(settings: String) -> Result<$crate::Needs, String> {
                    $crate::component::log_panics();
                    $crate::validate::<$rule>(&settings)
                }

                fn judge(question: $crate::Question) -> Result<$crate::Ruling, String> {
                    $crate::component::log_panics();
                    $crate::judge::<$rule>(question)
                }
            }

            // Keeps a native build from calling the rule dead code.
            const _: BayplanExport = BayplanExport;

            #[cfg(target_arch = "wasm32")]
    $crate::component::bindings::export_world!(BayplanExport with_types_in $crate::component::bindings);
        };
    };
}
