//! The certificate of an Ingress.

use konsort_domain::{Failure, Manifest, Planned, Policy, marks};
use serde_json::{Value, json};

use super::{
    certificate::Inputs,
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
        if self
            .position(&id)
            .is_some_and(|at| self.items[at].is_listed)
        {
            return Ok(());
        }

        let block = json!({
            "commonName": tls["hosts"][0],
            "dnsNames": tls["hosts"],
            "validFor": origin.fields["tls"]["validFor"],
        });
        let inputs = Inputs::of(&block, &id, None)?;
        let hosts: Vec<_> = tls["hosts"].items().iter().map(Manifest::text).collect();
        let hosts = hosts.join(",");

        let live = self.request.child(&id).map(|child| child.unpack());
        let mut policy = Policy::Keep;
        if live.is_none() && !exists(&id, self.request).await? {
            secret["stringData"] = inputs.issue(&id, self.request)?.into();
            secret["type"] = "kubernetes.io/tls".into();
            secret.set_annotation(marks::HOSTS, hosts.as_str());
            policy = Policy::CreateIfAbsent;
        }
        self.push(Item::new(Planned::new(secret, policy), part, None))?;

        let (Some(mut live), Some(at)) = (live, self.position(&id)) else {
            return Ok(());
        };
        if live
            .annotation(marks::HOSTS)
            .is_some_and(|old| old != hosts)
        {
            live.set_annotation(marks::HOSTS, hosts);
            return self.reissue(at, &live, &inputs, "its hosts have changed");
        }
        self.renew(at, &live, Some(inputs))
    }

    /// Keeps the certificate of an Ingress that is only kept itself.
    pub(crate) fn keep_ingress_certificate(
        &mut self,
        part: usize,
        live: &Value,
    ) -> Result<(), Failure> {
        let name = live["spec"]["tls"][0]["secretName"].text();
        let secret = build::stub(&secret_kind(), live.namespace(), name);

        let child = self.request.child(&secret.id());
        if child.is_some_and(|child| child.redacted().annotation(marks::HOSTS).is_some()) {
            self.push(Item::unlisted(Planned::new(secret, Policy::Keep), part))?;
        }
        Ok(())
    }
}
