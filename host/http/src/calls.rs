//! The calls of a Katalog's `external` and `cross.source`.

use std::time::Duration;

use async_trait::async_trait;
use konsort_domain::{Failure, HttpCall, HttpReply, Outside, format_duration};
use parking_lot::Mutex;

use crate::{
    cache::Cache,
    send::{Destination, send},
};

/// Makes a Katalog's calls.
#[derive(Default)]
pub struct Calls {
    allowed: Vec<String>,
    cache: Mutex<Cache>,
}

impl Calls {
    /// Calls in which a template may choose any of these hosts.
    pub fn allowing(hosts: Vec<String>) -> Self {
        Self {
            allowed: hosts,
            cache: Mutex::default(),
        }
    }
}

#[async_trait]
impl Outside for Calls {
    async fn call(
        &self,
        call: HttpCall,
        written_host: Option<&str>,
        timeout: Duration,
        cache_for: Duration,
    ) -> Result<HttpReply, Failure> {
        let key = (!cache_for.is_zero()).then(|| Cache::key(&call, written_host));
        if let Some(reply) = key
            .as_ref()
            .and_then(|key| self.cache.lock().get(key, cache_for))
        {
            return Ok(reply);
        }

        let check = |destination: &Destination| {
            let mut allowed = self.allowed.iter().map(String::as_str).chain(written_host);
            if allowed.any(|name| destination.is(name)) {
                return Ok(());
            }
            let host = destination.host();
            Err(Failure::permanent(format!(
                "{host} is not written in the Katalog; to allow it, run with `--allow-http {host}`"
            )))
        };
        let Ok(sent) = tokio::time::timeout(timeout, send(call, check)).await else {
            return Err(Failure::transient(format!(
                "no answer within {}",
                format_duration(timeout)
            )));
        };

        let reply = sent?;
        if let Some(key) = key
            && reply.status < 400
        {
            self.cache.lock().put(key, reply.clone(), cache_for);
        }
        Ok(reply)
    }
}
