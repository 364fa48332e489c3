//! Keeps a record in an HTTP API for each `DnsRecord`, and removes it when the CR is deleted.

use konsort_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
struct DnsRecord {
    /// The API's URL. Its host must be in `grants.http`.
    api: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Spec {
    host: String,
    address: String,
}

impl DnsRecord {
    /// The record is named after the CR, so every call can be repeated, and none depends on an earlier answer.
    fn url(&self, request: &Request<Spec>) -> String {
        format!(
            "{}/records/{}.{}",
            self.api,
            request.name,
            request.namespace.as_deref().unwrap_or_default()
        )
    }
}

impl Reconciler for DnsRecord {
    type Spec = Spec;

    fn about() -> About {
        about!("dns-record").spec::<Spec>().finalizes()
    }

    fn reconcile(&self, request: &Request<Spec>) -> Result<Plan> {
        let url = self.url(request);
        let wanted = json!(request.spec);

        // The host adds the token, and `success` passes on the delay of a `Retry-After`.
        let found = request.http(HttpRequest::new("GET", &url))?;
        if found.status == 404 || found.success()?.json::<Value>()? != wanted {
            request
                .http(HttpRequest::new("PUT", &url).json(&wanted))?
                .success()?;
            log::info(format!(
                "pointed {} at {}",
                request.spec.host, request.spec.address
            ));
        }

        Ok(Plan::new().status(json!({"record": url})))
    }

    fn finalize(&self, request: &Request<Spec>) -> Result<Plan> {
        let answer = request.http(HttpRequest::new("DELETE", self.url(request)))?;
        if answer.status != 404 {
            answer.success()?;
        }

        Ok(Plan::new())
    }
}

export_reconciler!(DnsRecord);

#[cfg(test)]
mod tests {
    use konsort_sdk::{HttpResponse, testing::Harness};

    use super::*;

    fn answering(status: u16, body: &'static str) -> Harness {
        Harness::new("www")
            .inputs(json!({"api": "https://dns.example.com"}))
            .spec(json!({"host": "www.example.com", "address": "192.0.2.1"}))
            .http(move |request| {
                Ok(HttpResponse::new(
                    if request.method == "PUT" { 200 } else { status },
                    body,
                ))
            })
    }

    #[test]
    fn a_record_is_written_only_when_it_differs() {
        let same = r#"{"host": "www.example.com", "address": "192.0.2.1"}"#;
        for (harness, calls) in [
            (answering(404, ""), 2),
            (answering(200, "{}"), 2),
            (answering(200, same), 1),
        ] {
            harness.reconcile::<DnsRecord>().unwrap();
            assert_eq!(harness.calls().len(), calls);
        }
    }

    #[test]
    fn the_cr_is_held_while_the_api_is_down() {
        assert!(matches!(
            answering(503, "").finalize::<DnsRecord>(),
            Err(Error::Transient(_))
        ));

        assert_eq!(
            answering(404, "").finalize::<DnsRecord>().unwrap().awaiting,
            None
        );
    }
}
