//! HTTP to granted hosts.

use konsort_domain::{Failure, HttpCall, Mode};
use konsort_http::Destination;

use super::Capabilities;
use crate::bindings::http::{HttpRequest, HttpResponse};

impl Capabilities {
    pub async fn send(&mut self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        let call = HttpCall {
            method: request.method,
            url: request.url,
            headers: request.headers,
            body: request.body,
        };
        let reply =
            konsort_http::send(call, |destination| self.check_destination(destination)).await?;
        Ok(HttpResponse {
            status: reply.status,
            headers: reply.headers,
            body: reply.body,
        })
    }

    fn check_destination(&mut self, destination: &Destination) -> Result<(), Failure> {
        let granted = &self.access.permit.grants.http;
        if !granted.iter().any(|name| destination.is(name)) {
            return Err(Failure::permanent(format!(
                "{} is not in `grants.http`",
                destination.host()
            )));
        }
        if self.request.mode != Mode::Live {
            self.usage.wanted_http = true;
            return Err(Failure::transient("only a live run has HTTP"));
        }
        Ok(())
    }
}
