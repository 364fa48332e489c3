//! The certificate of an Ingress.

use konsort_domain::{Failure, Manifest, Planned, Policy, marks};
use serde_json::{Value, json};

use super::{
    certificate,
    object::{exists, secret_kind},
};
use crate::{
    build,
    draft::{Draft, Item, Origin},
};

impl<'a> Draft<'a> {
    /// The self-signed Secret of an Ingress with `tls.create`.
    pub(crate) async fn add_ingress_certificate(
        &mut self,
        part: usize,
        ingress: &Value,
        origin: &Origin<'a>,
    ) -> Result<(), Failure> {
        let tls = &ingress["spec"]["tls"][0];
        let mut secret = build::stub(
            &secret_kind(),
            ingress.namespace(),
            tls["secretName"].text(),
        );
        let id = secret.id();
        if self.items.iter().any(|item| item.id == id) {
            return Ok(());
        }

        let mut policy = Policy::Keep;
        let hosts = tls["hosts"]
            .items()
            .iter()
            .map(Manifest::text)
            .collect::<Vec<_>>()
            .join(",");
        let live = self.request.child(&id).map(|child| child.redacted());
        let is_outdated = live
            .as_ref()
            .and_then(|live| live.annotation(marks::HOSTS))
            .is_some_and(|old| old != hosts);
        let is_absent = live.is_none() && !exists(&id, self.request).await?;
        if is_outdated || is_absent {
            let subject = json!({
                "commonName": tls["hosts"][0],
                "dnsNames": tls["hosts"],
                "validFor": origin.fields["tls"]["validFor"],
            });
            secret["stringData"] = certificate::issue(&subject, &id, None, self.request)?.into();
            secret["type"] = "kubernetes.io/tls".into();
            secret.set_annotation(marks::HOSTS, hosts);
            policy = if is_outdated {
                Policy::Apply
            } else {
                Policy::CreateIfAbsent
            };
        }

        self.push(Item::new(Planned::new(secret, policy), part, None))
    }
}
