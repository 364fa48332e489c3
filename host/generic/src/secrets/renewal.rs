//! Keeps a generated certificate true to its inputs, and valid.

use std::time::Duration;

use konsort_domain::{Event, Failure, Manifest, Policy, marks};
use serde_json::Value;

use super::{certificate::Inputs, issued::Issued, object::renamed};
use crate::draft::Draft;

/// A timer does not run while its machine is suspended, so a long wait is taken in steps.
const MAX_WAIT: Duration = Duration::from_secs(86_400);

impl Draft<'_> {
    /// Plans a new certificate for the Secret at `at`, if it needs one. With no `wanted`, its inputs stay.
    pub(super) fn renew(
        &mut self,
        at: usize,
        live: &Value,
        wanted: Option<Inputs>,
    ) -> Result<(), Failure> {
        let Some(issued) = Issued::in_secret(live) else {
            return Ok(());
        };
        let wanted = wanted.unwrap_or_else(|| issued.inputs.clone());

        // A certificate's times have whole seconds, so a shorter term would always be over.
        let term = (issued.inputs.validity / 3 * 2).max(Duration::from_secs(1));
        let age = self.request.now.duration_since(issued.at);
        let remaining = term.saturating_sub(age.try_into().unwrap_or_default());

        let cause = if wanted != issued.inputs {
            "its inputs have changed"
        } else if remaining.is_zero() {
            "two thirds of its lifetime have passed"
        } else {
            self.plan.requeue_within(remaining.min(MAX_WAIT));
            return Ok(());
        };
        self.reissue(at, live, &wanted, cause)
    }

    /// Replaces the certificate, its key and its CA. The Secret's other values and its lifetime stay.
    pub(super) fn reissue(
        &mut self,
        at: usize,
        live: &Value,
        inputs: &Inputs,
        cause: &str,
    ) -> Result<(), Failure> {
        let id = live.id();
        let keys = inputs.issue(&id, self.request)?;

        let mut secret = renamed(live, &id);
        secret
            .map_at(&["data"])
            .retain(|key, _| !keys.contains_key(key));
        secret["stringData"] = keys.into();
        secret.set_annotation(marks::ROTATED_AT, format!("{:.3}", self.request.now));
        if let Some(hosts) = live.annotation(marks::HOSTS) {
            secret.set_annotation(marks::HOSTS, hosts);
        }
        self.replace(at, secret, Policy::Apply)?;

        let lifetime = live.annotation(marks::LIFETIME);
        let planned = &mut self.items[at].planned;
        planned.retain |= lifetime == Some(marks::RETAINED);
        planned.pinned |= lifetime == Some(marks::ONCE);

        let message = format!("renewed the certificate in {id}, since {cause}");
        self.plan
            .events
            .push(Event::normal("CertificateRenewed", message));
        Ok(())
    }
}
