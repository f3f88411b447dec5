//! Whether an endpoint is on this machine, where plain HTTP and no proxy are in order.

use std::net::IpAddr;

use reqwest::Url;

pub(crate) fn is_loopback(url: &Url) -> bool {
    is_loopback_host(url.host_str().unwrap_or_default())
}

/// `host` is as a URL has it: no port, and an IPv6 address in brackets.
pub(crate) fn is_loopback_host(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
