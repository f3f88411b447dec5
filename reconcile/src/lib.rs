//! Bayplan's controller, as a pure state machine.
//!
//! **Internal to Bayplan: its API may change in any release.**
//!
//! ```text
//!               Input: objects, replies, the policy's answers, the time
//!  runtime   ---------------------------------------------------------->   State::step
//!  or        <----------------------------------------------------------
//!  simulator     Effect: write, evict, launch, remove, plan, event, wake at
//! ```
//!
//! It does no I/O and reads no clock, and its only randomness is the seed that it is given. So the same
//! inputs give the same effects, and what the simulator shows of it holds for `bayplan run`.
//!
//! Each part owns its state, and reads only the parts above it:
//!
//! | Part | Owns |
//! |---|---|
//! | `cluster` | The cache, the provider's machines, the catalog, and whether a node can run pods |
//! | `breakers` | Caps, rates, pauses, and all else that holds an action back |
//! | `launch` | Each Launch from its record to its deletion, stock-outs, orphans, and our marks on Nodes |
//! | `nomination` | Room that is kept for pods, and opening nodes |
//! | `room` | Where the room of buffers and provisioning requests is, and what they are told |
//! | `disruption` | Each removal from its taint to its end |
//! | `provisioning` | Batching, the snapshot, and the step from guarded moves to admitted ones |
#![doc(hidden)]

pub mod breakers;
mod calls;
mod cluster;
mod disruption;
mod effect;
mod input;
pub mod launch;
mod nomination;
pub mod provider;
mod provisioning;
mod room;
mod settings;
mod state;
mod turn;

pub use effect::{Call, CallId, Count, Effect, Event, NodePatch, PodPatch, Reason, Regarding, Retaint, Status};
pub use input::{Eviction, Failure, Input, Reply, Source, Update, version};
pub use provisioning::{JudgeRequest, Judged, PlanRequest, Planned, PolicyRef};
pub use settings::{OPTIONAL_KINDS, Settings};
pub use state::State;
