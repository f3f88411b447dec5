//! What [`export!`](crate::export) expands to. None of it is public API.

#[cfg(target_arch = "wasm32")]
mod guest;

#[cfg(target_arch = "wasm32")]
#[allow(missing_docs, reason = "generated")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "policy",
        with: { "bayplan:policy/types@1.0.0": bayplan_contract },
        pub_export_macro: true,
        export_macro_name: "export_world",
    });
}

/// Ties a policy to the crate that exports it.
pub trait Exported {
    type Policy: crate::Policy;
    const CRATE: &'static str;
    const VERSION: &'static str;
}

/// Carries the generated traits for whatever `E` exports.
pub struct Component<E>(std::marker::PhantomData<E>);

/// Makes a type that implements [`Policy`](crate::Policy) the crate's WebAssembly component.
///
/// In a native build it only checks the type.
#[macro_export]
macro_rules! export {
    ($policy:ty) => {
        const _: () = {
            struct BayplanExport;

            impl $crate::component::Exported for BayplanExport {
                type Policy = $policy;
                const CRATE: &'static str = env!("CARGO_PKG_NAME");
                const VERSION: &'static str = env!("CARGO_PKG_VERSION");
            }

            type BayplanComponent = $crate::component::Component<BayplanExport>;

            // Keeps a native build from calling the policy dead code.
            const _: Option<BayplanComponent> = None;

            #[cfg(target_arch = "wasm32")]
    $crate::component::bindings::export_world!(BayplanComponent with_types_in $crate::component::bindings);
        };
    };
}
