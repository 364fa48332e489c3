//! How a registry is reached: with or without TLS, and through which proxy.

use std::{error::Error, time::Duration};

use oci_client::{
    Reference,
    client::{ClientConfig, ClientProtocol},
};

pub const TIMEOUT: Duration = Duration::from_secs(30);
const LOCAL_HOSTS: [&str; 2] = ["localhost", "127.0.0.1"];

/// As with Docker, only a registry on this machine may do without TLS.
pub fn is_local(image: &Reference) -> bool {
    let host = image.registry().split(':').next().unwrap_or_default();
    LOCAL_HOSTS.contains(&host)
}

/// Call this before any client is made.
pub fn install_tls() {
    // This fails only if a provider is installed already.
    #[allow(
        deprecated,
        reason = "kube uses ring, and a second provider would double the build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub fn config(image: &Reference) -> ClientConfig {
    let mut config = ClientConfig {
        connect_timeout: Some(TIMEOUT),
        read_timeout: Some(TIMEOUT),
        ..ClientConfig::default()
    };

    if is_local(image) {
        config.protocol = ClientProtocol::Http;

        // A proxy would see the password, and look for the registry on its own machine.
        // The client takes exceptions only together with the proxies themselves.
        let everything = variable("ALL_PROXY");
        config.http_proxy = variable("HTTP_PROXY").or(everything.clone());
        config.https_proxy = variable("HTTPS_PROXY").or(everything);

        let exceptions = variable("NO_PROXY").unwrap_or_default();
        config.no_proxy = Some(format!("{},{exceptions}", LOCAL_HOSTS.join(",")));
    }

    config
}

/// A proxy variable, which may be spelt in either case.
fn variable(name: &str) -> Option<String> {
    [name.to_owned(), name.to_lowercase()]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok())
        .find(|value| !value.is_empty())
}

/// The cause at the root of an error. Those around it say only that a request failed.
pub fn innermost(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}
