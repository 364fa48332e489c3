//! HTTP to granted hosts. Redirects are followed here, so that each hop is checked too.

use std::{error::Error, sync::LazyLock};

use konsort_domain::{Failure, Mode};
use reqwest::{Client, Method, Response, StatusCode, Url, header::LOCATION, redirect::Policy};

use super::Capabilities;
use crate::bindings::http::{HttpRequest, HttpResponse};

const MAX_REDIRECTS: usize = 5;
const MAX_BODY: usize = 4 << 20;

static CLIENT: LazyLock<Result<Client, String>> = LazyLock::new(|| {
    // This fails only if a provider is installed already.
    #[allow(
        deprecated,
        reason = "kube uses ring, and a second provider would double the build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .redirect(Policy::none())
        .referer(false)
        .user_agent("konsort")
        .build()
        .map_err(cause)
});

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
        let host = url
            .host_str()
            .filter(|_| matches!(url.scheme(), "http" | "https"));
        let host =
            host.ok_or_else(|| Failure::permanent("only http and https URLs can be called"))?;
        let spelt = url
            .port()
            .map_or_else(|| host.into(), |port| format!("{host}:{port}"));
        let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
        if self.access.permit.grants.http.iter().any(|granted| {
            granted.eq_ignore_ascii_case(&spelt) || granted.eq_ignore_ascii_case(&with_port)
        }) {
            return Ok(spelt);
        }
        Err(Failure::permanent(format!(
            "{spelt} is not in `grants.http`"
        )))
    }

    pub(super) async fn send(&mut self, mut request: HttpRequest) -> Result<HttpResponse, Failure> {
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
                self.used.wanted_http = true;
                return Err(Failure::transient("only a live run has HTTP"));
            }
            let failed =
                |error| Failure::transient(format!("cannot call {host}: {}", cause(error)));
            let start = CLIENT
                .as_ref()
                .map_err(Failure::transient)?
                .request(method.clone(), url.clone())
                .body(request.body.clone());
            let response = request
                .headers
                .iter()
                .fold(start, |builder, (name, value)| builder.header(name, value))
                .send()
                .await
                .map_err(failed)?;
            let location = response
                .headers()
                .get(LOCATION)
                .filter(|_| response.status().is_redirection());
            let Some(next) = location.and_then(|location| url.join(location.to_str().ok()?).ok())
            else {
                return collect(response).await.map_err(failed)?;
            };
            if !matches!(
                response.status(),
                StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
            ) {
                (method, request.body) = (Method::GET, Vec::new());
            }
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

async fn collect(mut response: Response) -> reqwest::Result<Result<HttpResponse, Failure>> {
    let headers = response
        .headers()
        .iter()
        .map(|(name, value)| {
            (
                name.to_string(),
                String::from_utf8_lossy(value.as_bytes()).into(),
            )
        })
        .collect();
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        if body.len() > MAX_BODY {
            return Ok(Err(Failure::permanent(format!(
                "the answer is over the limit of {} MiB",
                MAX_BODY >> 20
            ))));
        }
    }
    Ok(Ok(HttpResponse {
        status: response.status().as_u16(),
        headers,
        body,
    }))
}
