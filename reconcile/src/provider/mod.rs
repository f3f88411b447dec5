//! What the controller and a provider of machines say to each other.

mod machine;
mod view;

pub use machine::{MACHINE_LABEL, Machine, MachineState, PricedChoice, Request, SliceRequest};
pub use view::{ProviderView, RivalPool, is_within, set_by_cloud};

/// Why a provider did not do as it was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProviderError {
    /// The offering is sold out, and nothing was made. Try another under a new id.
    #[error("no capacity: {0}")]
    NoCapacity(String),
    /// There is no such machine. From `remove`, this means that it is gone.
    #[error("no such machine")]
    NotFound,
    /// The call may or may not have taken effect. Make it again later, unchanged.
    #[error("{0}")]
    Retry(String),
    /// The request cannot succeed as it stands, and nothing was made.
    #[error("{0}")]
    Rejected(String),
}
