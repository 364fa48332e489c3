//! HTTP to granted hosts. Redirects are followed here, so that each hop is checked too.

use std::{error::Error, net::IpAddr, sync::LazyLock};

use konsort_domain::{Failure, Mode};
use reqwest::{
    Client, ClientBuilder, Method, Response, StatusCode, Url, header::LOCATION, redirect::Policy,
};

use super::Capabilities;
use crate::bindings::http::{HttpRequest, HttpResponse};

const MAX_REDIRECTS: usize = 5;
const MAX_BODY: usize = 4 << 20;

/// Follows `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
static CLIENT: LazyLock<Result<Client, String>> = LazyLock::new(|| build(Client::builder()));
/// A proxy would take loopback for its own.
static LOOPBACK_CLIENT: LazyLock<Result<Client, String>> =
    LazyLock::new(|| build(Client::builder().no_proxy()));

fn build(builder: ClientBuilder) -> Result<Client, String> {
    // This fails only if a provider is installed already.
    #[allow(
        deprecated,
        reason = "kube uses ring, and a second provider would double the build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();

    builder
        .redirect(Policy::none())
        .referer(false)
        .user_agent("konsort")
        .build()
        .map_err(cause)
}

fn client_for(url: &Url) -> Result<&'static Client, Failure> {
    let host = url.host_str().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    let client = if host == "localhost" || address.is_ok_and(|address| address.is_loopback()) {
        &*LOOPBACK_CLIENT
    } else {
        &*CLIENT
    };

    client.as_ref().map_err(Failure::transient)
}

/// The innermost cause. The outer ones quote the URL, which may hold a token.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();

    std::iter::successors(Some(&error as &dyn Error), |&error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}

impl Capabilities {
    /// Gives the URL's host as a grant would spell it.
    fn check_url(&self, url: &Url) -> Result<String, Failure> {
        let ("http" | "https", Some(host)) = (url.scheme(), url.host_str()) else {
            return Err(Failure::permanent("only http and https URLs can be called"));
        };

        // A grant may name the scheme's default port, or leave it out.
        let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
        let spelt = match url.port() {
            Some(_) => with_port.as_str(),
            None => host,
        };

        for granted in &self.access.permit.grants.http {
            if granted.eq_ignore_ascii_case(spelt) || granted.eq_ignore_ascii_case(&with_port) {
                return Ok(spelt.into());
            }
        }

        Err(Failure::permanent(format!(
            "{spelt} is not in `grants.http`"
        )))
    }

    pub async fn send(&mut self, mut request: HttpRequest) -> Result<HttpResponse, Failure> {
        let mut url = Url::parse(&request.url)
            .map_err(|error| Failure::permanent(format!("invalid URL: {error}")))?;
        let mut method =
            Method::from_bytes(request.method.as_bytes()).map_err(Failure::permanent)?;

        // Another `Host` would reach another site behind the same address.
        request.headers.retain(|(name, _)| {
            !["host", "content-length", "transfer-encoding"].contains(&name.to_lowercase().as_str())
        });
        for _ in 0..=MAX_REDIRECTS {
            let host = self.check_url(&url)?;
            if self.request.mode != Mode::Live {
                self.usage.wanted_http = true;
                return Err(Failure::transient("only a live run has HTTP"));
            }

            let client = client_for(&url)?;
            let mut builder = client.request(method.clone(), url.clone());
            for (name, value) in &request.headers {
                builder = builder.header(name, value);
            }

            let sent = builder.body(request.body.clone()).send().await;
            let response = sent.map_err(|error| cannot_call(&host, error))?;
            let Some(next) = redirect_target(&url, &response) else {
                return read_response(response, &host).await;
            };

            let keeps_method = matches!(
                response.status(),
                StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
            );

            if !keeps_method {
                method = Method::GET;
                request.body = Vec::new();
            }

            // Credentials must not follow a redirect to another site.
            if next.origin() != url.origin() {
                request.headers.retain(|(name, _)| {
                    ["accept", "content-type"].contains(&name.to_lowercase().as_str())
                });
            }

            url = next;
        }

        Err(Failure::permanent(format!(
            "there were over {MAX_REDIRECTS} redirects"
        )))
    }
}

fn cannot_call(host: &str, error: reqwest::Error) -> Failure {
    Failure::transient(format!("cannot call {host}: {}", cause(error)))
}

fn redirect_target(url: &Url, response: &Response) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }

    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    url.join(location).ok()
}

async fn read_response(mut response: Response, host: &str) -> Result<HttpResponse, Failure> {
    let mut headers = Vec::new();
    for (name, value) in response.headers() {
        let value = String::from_utf8_lossy(value.as_bytes());
        headers.push((name.to_string(), value.into_owned()));
    }

    let failed = |error| cannot_call(host, error);
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend(chunk);
        if body.len() > MAX_BODY {
            return Err(Failure::permanent(format!(
                "the answer is over the limit of {} MiB",
                MAX_BODY >> 20
            )));
        }
    }

    Ok(HttpResponse {
        status: response.status().as_u16(),
        headers,
        body,
    })
}
