//! Calls to servers outside the cluster's API.

use std::time::Duration;

use async_trait::async_trait;

use crate::Failure;

/// One HTTP request. Its URL and headers may hold credentials, so it is never shown.
#[derive(Clone, Default)]
pub struct HttpCall {
    /// The method, in capitals.
    pub method: String,
    /// The URL.
    pub url: String,
    /// The headers.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
}

/// What a server answered.
#[derive(Clone)]
pub struct HttpReply {
    /// The status code.
    pub status: u16,
    /// The headers.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
}

/// Makes the calls that a Katalog asks for.
#[async_trait]
pub trait Outside: Send + Sync {
    /// Sends a call to `written_host`, which the Katalog has as plain text, or to a host that is allowed for all.
    ///
    /// A successful reply to the very same call is used again for `cache_for`.
    async fn call(
        &self,
        call: HttpCall,
        written_host: Option<&str>,
        timeout: Duration,
        cache_for: Duration,
    ) -> Result<HttpReply, Failure>;
}
