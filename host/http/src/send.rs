//! One call. Redirects are followed here, so that each hop is checked too.

use std::{error::Error, net::IpAddr, sync::LazyLock};

use konsort_domain::{Failure, HttpCall, HttpReply};
use reqwest::{
    Client, ClientBuilder, Method, Response, StatusCode, Url, header::LOCATION, redirect::Policy,
};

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
    let client = if is_loopback(url) {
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

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

/// Where one hop of a call goes.
pub struct Destination<'a>(&'a Url);

impl Destination<'_> {
    /// The host, with its port unless that is the scheme's default.
    pub fn host(&self) -> String {
        let host = self.0.host_str().unwrap_or_default();
        match self.0.port() {
            Some(port) => format!("{host}:{port}"),
            None => host.into(),
        }
    }

    /// Whether `HOST[:PORT]` means it. That may name the scheme's default port, or leave it out.
    pub fn is(&self, name: &str) -> bool {
        let port = self.0.port_or_known_default().unwrap_or_default();
        let with_port = format!("{}:{port}", self.0.host_str().unwrap_or_default());
        name.eq_ignore_ascii_case(&self.host()) || name.eq_ignore_ascii_case(&with_port)
    }

    /// The URL without its login and its query, either of which may hold a token.
    pub fn shown(&self) -> String {
        format!("{}://{}{}", self.0.scheme(), self.host(), self.0.path())
    }

    /// Whether no one on the way can read or change the call.
    pub fn is_private(&self) -> bool {
        self.0.scheme() == "https" || is_loopback(self.0)
    }
}

/// What `judge` says of where a URL leads.
pub fn first_hop<T>(url: &str, judge: impl FnOnce(&Destination) -> T) -> Result<T, Failure> {
    Ok(judge(&Destination(&parse(url)?)))
}

fn parse(url: &str) -> Result<Url, Failure> {
    Url::parse(url).map_err(|error| Failure::permanent(format!("invalid URL: {error}")))
}

/// Makes a call, if `check` allows each of its hops.
pub async fn send(
    mut call: HttpCall,
    mut check: impl FnMut(&Destination) -> Result<(), Failure>,
) -> Result<HttpReply, Failure> {
    let mut url = parse(&call.url)?;
    let mut method = Method::from_bytes(call.method.as_bytes()).map_err(Failure::permanent)?;

    // Another `Host` would reach another site behind the same address.
    call.headers.retain(|(name, _)| {
        !["host", "content-length", "transfer-encoding"].contains(&name.to_lowercase().as_str())
    });
    for _ in 0..=MAX_REDIRECTS {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Failure::permanent("only http and https URLs can be called"));
        }
        check(&Destination(&url))?;
        let host = Destination(&url).host();

        let mut builder = client_for(&url)?.request(method.clone(), url.clone());
        for (name, value) in &call.headers {
            builder = builder.header(name, value);
        }
        let sent = builder.body(call.body.clone()).send().await;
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
            call.body = Vec::new();
        }

        // Credentials must not follow a redirect to another site.
        if next.origin() != url.origin() {
            call.headers.retain(|(name, _)| {
                ["accept", "content-type"].contains(&name.to_lowercase().as_str())
            });
        }
        url = next;
    }

    Err(Failure::permanent(format!(
        "there were over {MAX_REDIRECTS} redirects"
    )))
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

async fn read_response(mut response: Response, host: &str) -> Result<HttpReply, Failure> {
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

    Ok(HttpReply {
        status: response.status().as_u16(),
        headers,
        body,
    })
}
