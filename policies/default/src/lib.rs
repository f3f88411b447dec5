//! Bayplan's built-in policy.

bayplan_policy::export!(bayplan_policy::DefaultPolicy);

/// Every string that crosses the boundary is an allocation, and the standard allocator is slow at that.
#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();
