//! How a provider fails, and how an API server's or a cloud's answer is sorted into that.

/// Why a provider did not do as it was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Error {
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

/// Sorts a failed call to the API server by whether the same call could succeed later.
pub(super) fn api_error(doing: &str, error: &kube::Error) -> Error {
    match error {
        kube::Error::Api(status) if [400, 422].contains(&status.code) => {
            Error::Rejected(format!("cannot {doing}: {}", status.message))
        }
        kube::Error::Api(status) => Error::Retry(format!("cannot {doing}: {}", status.message)),
        _ => Error::Retry(format!("cannot {doing}: {error}")),
    }
}

pub(super) fn has_code(error: &kube::Error, code: u16) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == code)
}

/// Whether a cloud's message says that it is out of machines, or that we are out of quota for them.
/// Neither Cluster API nor GKE has a code that covers this.
pub(super) fn tells_of_no_capacity(message: &str) -> bool {
    let letters: String = message.chars().filter(char::is_ascii_alphabetic).collect();
    let letters = letters.to_ascii_lowercase();
    [
        "stockout",
        "insufficientinstancecapacity",
        "insufficientcapacity",
        "insufficientresources",
        "resourcepoolexhausted",
        "doesnothaveenoughresources",
        "allocationfailed",
        "skunotavailable",
        "vcpulimitexceeded",
        "insufficientquota",
        "insufficientregionalquota",
        "gcequotaexceeded",
    ]
    .iter()
    .any(|sign| letters.contains(sign))
}
