//! Which proxy, if any, leads to the API server.
//!
//! kube takes `HTTPS_PROXY` more literally than kubectl does. This makes up the difference.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use kube::Config;

/// Applies kubectl's rules to a proxy from the environment. A kubeconfig's own `proxy-url` is kept.
pub(crate) fn choose(config: &Config) -> Option<Uri> {
    let proxy = config.proxy_url.clone()?;
    if !is_from_environment(&proxy) {
        return Some(proxy);
    }

    if is_exempt(&config.cluster_url, &Matcher::from_env()) {
        return None;
    }

    if proxy.scheme().is_none()
        && let Ok(with_scheme) = format!("http://{proxy}").parse()
    {
        return Some(with_scheme);
    }

    Some(proxy)
}

/// A proxy's host and port, without the password that its URL may hold.
pub(crate) fn name(proxy: &Uri) -> String {
    let host = proxy.host().unwrap_or_default();
    match proxy.port() {
        Some(port) => format!("{host}:{port}"),
        None => host.into(),
    }
}

fn is_from_environment(proxy: &Uri) -> bool {
    ["HTTPS_PROXY", "https_proxy"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok()?.parse::<Uri>().ok())
        .any(|named| named == *proxy)
}

fn is_exempt(server: &Uri, matcher: &Matcher) -> bool {
    let host = server.host().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    let is_loopback = host == "localhost" || address.is_ok_and(|address| address.is_loopback());

    is_loopback || matcher.intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_and_what_no_proxy_covers_are_reached_directly() {
        let matcher = Matcher::builder()
            .https("http://proxy.example:3128")
            .no("corp.example,2001:db8::/32")
            .build();

        for (server, expected) in [
            ("https://localhost:6443", true),
            ("https://127.0.0.2:6443", true),
            ("https://[::1]:6443", true),
            ("https://api.corp.example", true),
            ("https://[2001:db8::1]:6443", true),
            ("https://othercorp.example", false),
            ("https://192.0.2.1", false),
        ] {
            let actual = is_exempt(&server.parse().unwrap(), &matcher);
            assert_eq!(actual, expected, "{server}");
        }
    }
}
