//! Sorts an API server's or a cloud's answer into the ways that a provider can fail.

use super::ProviderError;

/// Sorts a failed call to the API server by whether the same call could succeed later.
pub(super) fn api_error(doing: &str, error: &kube::Error) -> ProviderError {
    match error {
        kube::Error::Api(status) if [400, 422].contains(&status.code) => {
            ProviderError::Rejected(format!("cannot {doing}: {}", status.message))
        }
        kube::Error::Api(status) => ProviderError::Retry(format!("cannot {doing}: {}", status.message)),
        _ => ProviderError::Retry(format!("cannot {doing}: {error}")),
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
