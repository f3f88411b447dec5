//! All that is said to an API server: lists, watches, writes, Events, the Lease, the state and the CRDs.

mod collection;
pub(crate) mod connect;
pub(crate) mod crds;
mod deadlines;
pub(crate) mod election;
pub(crate) mod events;
pub(crate) mod pager;
pub(crate) mod state;
pub(crate) mod watch;
pub(crate) mod writes;

pub(crate) use collection::{Collection, Raw, path_of};

/// The HTTP status with which the API server refused, if that is what went wrong.
pub(crate) fn status_code(error: &anyhow::Error) -> Option<u16> {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    }
}
