//! HTTP to granted hosts.

use konsort_domain::{
    Failure, GrantedHeader, HostGrant, HttpCall, HttpReply, Manifest, Mode, Unsent, secret_data,
};
use konsort_http::{Destination, first_hop};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Capabilities;
use crate::{
    bindings::http::{HttpRequest, HttpResponse},
    case::{bytes_json, json_bytes},
};

impl Capabilities {
    pub async fn send(&mut self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        let call = HttpCall {
            method: request.method,
            url: request.url,
            headers: request.headers,
            body: request.body,
        };
        let reply = match self.replayed() {
            Some(case) => self.replay(&call, &case["http"])?,
            None => self.send_and_record(call).await?,
        };
        Ok(HttpResponse {
            status: reply.status,
            headers: reply.headers,
            body: reply.body,
        })
    }

    async fn send_and_record(&mut self, mut call: HttpCall) -> Result<HttpReply, Failure> {
        let (method, url) = (call.method.clone(), call.url.clone());
        first_hop(&url, |destination| {
            self.check_destination(&method, destination)
        })??;
        // A redirect to another origin is sent without them.
        for header in first_hop(&url, |destination| {
            self.granted_headers(&method, destination)
        })?? {
            call.headers
                .retain(|(name, _)| !name.eq_ignore_ascii_case(&header.name));
            call.headers
                .push((header.name.clone(), self.value_of(&header).await?));
        }

        let reply = konsort_http::send(call, |destination| {
            self.check_destination(&method, destination)
        })
        .await;
        self.record_item("http", || match &reply {
            Ok(reply) => {
                let headers: Vec<_> = reply.headers.iter().filter(|(name, _)| name != "set-cookie").collect();
                json!({"method": method, "url": url, "status": reply.status, "headers": headers, "body": bytes_json(&reply.body)})
            }
            Err(failure) => json!({"method": method, "url": url, "failure": failure.message}),
        });
        reply
    }

    /// The next recorded answer to this request. With none, the call ends as it would in shadow.
    fn replay(&mut self, call: &HttpCall, recorded: &Value) -> Result<HttpReply, Failure> {
        let mut later = recorded
            .items()
            .iter()
            .enumerate()
            .skip(self.usage.replayed);
        let Some((at, exchange)) = later.find(|(_, exchange)| {
            exchange["method"] == *call.method && exchange["url"] == *call.url
        }) else {
            first_hop(&call.url, |destination| {
                self.check_destination(&call.method, destination)
            })??;
            return Err(Failure::permanent("the case has no answer to this request"));
        };
        self.usage.replayed = at + 1;
        let Ok(status) = u16::deserialize(&exchange["status"]) else {
            return Err(Failure::transient(exchange["failure"].text()));
        };
        Ok(HttpReply {
            status,
            headers: Vec::deserialize(&exchange["headers"]).unwrap_or_default(),
            body: json_bytes(&exchange["body"]),
        })
    }

    fn settings_of(&self, destination: &Destination) -> Option<&HostGrant> {
        self.access
            .reach
            .hosts
            .iter()
            .find(|grant| destination.is(&grant.host))
    }

    fn check_destination(
        &mut self,
        method: &str,
        destination: &Destination,
    ) -> Result<(), Failure> {
        let granted = &self.access.permit.grants.http;
        if !granted.iter().any(|name| destination.is(name)) {
            return Err(Failure::permanent(format!(
                "{} is not in `grants.http`: add it there",
                destination.host()
            )));
        }

        let is_read = matches!(method, "GET" | "HEAD");
        let may_send = match self.request.mode {
            Mode::Live => true,
            Mode::Shadow => {
                is_read
                    && self
                        .settings_of(destination)
                        .is_some_and(|grant| grant.reads_in_shadow)
            }
            Mode::Offline => false,
        };
        if may_send {
            return Ok(());
        }
        let method: String = method
            .chars()
            .filter(char::is_ascii_alphabetic)
            .take(16)
            .collect();
        self.usage.unsent = Some(if is_read {
            Unsent::Read
        } else {
            Unsent::Write(format!("{method} {}", destination.shown()))
        });
        Err(Failure::transient("only a live run has HTTP"))
    }

    fn granted_headers(
        &self,
        method: &str,
        destination: &Destination,
    ) -> Result<Vec<GrantedHeader>, Failure> {
        let Some(grant) = self
            .settings_of(destination)
            .filter(|grant| !grant.headers.is_empty())
        else {
            return Ok(Vec::new());
        };
        if method.eq_ignore_ascii_case("TRACE") {
            return Err(Failure::permanent(
                "TRACE would show the granted headers to the plugin",
            ));
        }
        // Or a plugin could have a credential sent in the clear, by choosing the scheme.
        let has_plain_port = grant
            .host
            .rsplit_once(':')
            .is_some_and(|(_, port)| port != "443");
        if !destination.is_private() && !has_plain_port {
            return Err(Failure::permanent(format!(
                "the headers for {} are sent only over HTTPS, unless its grant names another port",
                grant.host
            )));
        }
        Ok(grant.headers.clone())
    }

    async fn value_of(&self, header: &GrantedHeader) -> Result<String, Failure> {
        let GrantedHeader {
            name,
            prefix,
            namespace,
            secret,
            key,
            ..
        } = header;
        let found = self
            .request
            .reader
            .granted_secret(namespace.as_deref(), secret)
            .await?;
        let value =
            found.and_then(|found| String::from_utf8(secret_data(&found).remove(key)?).ok());
        match value.as_deref().map(str::trim) {
            None | Some("") => Err(Failure::transient(format!(
                "the header {name} needs the key `{key}` of the Secret {secret} in {}",
                namespace.as_deref().unwrap_or("the host's namespace")
            ))),
            Some(value) => Ok(format!("{prefix}{value}")),
        }
    }
}
