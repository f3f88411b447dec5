//! Bayplan's built-in policy.

#[cfg(any(target_arch = "wasm32", test))]
mod allocator;

bayplan_policy::export!(bayplan_policy::DefaultPolicy);

#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: allocator::FreeLists = allocator::FreeLists::new();
