//! What a reconciler can ask of the host, which is the real one or the test harness.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    about::{About, Kind},
    error::{Error, Result},
    instance::Instance,
    plan::Plan,
};

pub(crate) trait Host {
    fn get(&self, kind: &Kind, namespace: Option<&str>, name: &str) -> Result<Option<Value>>;
    fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        labels: &[(&str, &str)],
    ) -> Result<Vec<Value>>;
    fn http(&self, request: HttpRequest) -> Result<HttpResponse>;
    fn read_file(&self, path: &str) -> Result<Vec<u8>>;
    fn read_folder(&self, path: &str) -> Result<Vec<String>>;
    fn motifs(&self) -> Vec<About>;
    fn render(&self, motif: &str, instance: &Instance, inputs: &Value) -> Result<Plan>;
}

/// A request to an HTTP API.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HttpRequest {
    /// Such as `GET`.
    pub method: String,
    /// An `http` or `https` URL.
    pub url: String,
    /// The headers.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
}

impl HttpRequest {
    /// A request with no headers and no body.
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self {
            method: method.into(),
            url: url.into(),
            headers: Vec::new(),
            body: Vec::new(),
        }
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets a JSON body.
    #[must_use]
    pub fn json(mut self, body: &Value) -> Self {
        self.body = body.to_string().into();
        self.header("content-type", "application/json")
    }
}

/// An HTTP API's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HttpResponse {
    /// The status code.
    pub status: u16,
    /// The headers, with names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
}

impl HttpResponse {
    /// An answer with no headers, for tests.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.into(),
        }
    }

    /// This, if its status is 2xx. Otherwise an error, which is transient for 408, 429 and 5xx, and has
    /// the delay of a `Retry-After` in seconds.
    pub fn success(self) -> Result<Self> {
        let message = format!("the API answered {}", self.status);
        match self.status {
            200..=299 => Ok(self),
            408 | 429 | 500.. => {
                let asked = self.headers.iter().find(|(name, _)| name == "retry-after");
                match asked.and_then(|(_, seconds)| seconds.parse().ok()) {
                    Some(seconds) => Err(Error::Delayed(message, Duration::from_secs(seconds))),
                    None => Err(Error::Transient(message)),
                }
            }
            _ => Err(Error::Permanent(message)),
        }
    }

    /// The body as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body)
            .map_err(|error| Error::transient(error).during("the API's answer"))
    }
}
