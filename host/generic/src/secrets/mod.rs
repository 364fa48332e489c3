//! Secrets that are made once, and their rotation.
//!
//! A rotation takes three reconciles: save the old values, replace them, roll the workloads. Each step
//! is planned only when the one before is seen to be stored, so a crash in between loses nothing.

mod certificate;

use std::time::Duration;

use jiff::Timestamp;
use konsort_domain::{
    Event, Failure, Kind, Manifest, ObjectId, Planned, Policy, marks, parse_duration,
};
use serde_json::{Value, json};

use crate::{
    build::{self, apply_patch},
    draft::{Draft, Item, Origin},
};

fn secret_kind() -> Kind {
    Kind::new("v1", "Secret")
}

impl<'a> Draft<'a> {
    pub(crate) async fn settle_secrets(&mut self) -> Result<(), Failure> {
        for at in 0..self.items.len() {
            let item = &self.items[at];
            let Some(origin) = item.origin.clone().filter(|origin| origin.resource.once) else {
                continue;
            };
            let place = self.place(item.part, Some(origin.resource));
            self.settle(at, &origin)
                .await
                .map_err(|failure| failure.during(place))?;
        }
        Ok(())
    }

    async fn settle(&mut self, at: usize, origin: &Origin<'a>) -> Result<(), Failure> {
        let id = self.items[at].id.clone();
        let live = self.request.child(&id).map(|child| child.unpack());
        let was_retained = live
            .as_ref()
            .is_some_and(|live| live.annotation(marks::LIFETIME) == Some(marks::RETAINED));
        let guards_data = self
            .items
            .iter()
            .any(|item| uses(item, &id) && has_volumes(item));
        self.items[at].planned.retain = origin
            .resource
            .retain
            .unwrap_or(was_retained || guards_data);

        match live {
            Some(live) => {
                self.roll_users(&id, &live);
                match &origin.copy_of {
                    Some(first) => self.follow(at, first, &live),
                    None => self.rotate(at, origin, &live).await?,
                }
            }
            None if self.exists(&id).await? => {}
            None => {
                let mut secret = match self.sibling(&id, origin) {
                    Some(sibling) => renamed(&sibling, &id),
                    None => self.generate(origin, &id).await?,
                };
                secret
                    .map_at(&["metadata", "annotations"])
                    .remove(marks::ROTATED_AT);
                (self.items[at].planned.object, self.items[at].planned.policy) =
                    (secret, Policy::CreateIfAbsent);
            }
        }
        Ok(())
    }

    async fn exists(&self, id: &ObjectId) -> Result<bool, Failure> {
        Ok(self
            .request
            .reader
            .get(&secret_kind(), id.namespace.as_deref(), &id.name)
            .await?
            .is_some())
    }

    /// Another copy of the same Secret that has values already. All copies hold the same ones.
    fn sibling(&self, id: &ObjectId, origin: &Origin) -> Option<Value> {
        let first = origin.copy_of.as_ref().unwrap_or(id);
        let is_copy = |item: &&Item| {
            item.id == *first
                || item
                    .origin
                    .as_ref()
                    .is_some_and(|other| other.copy_of.as_ref() == Some(first))
        };
        self.items.iter().filter(is_copy).find_map(|item| {
            let planned =
                || (item.planned.policy != Policy::Keep).then(|| item.planned.object.clone());
            self.request
                .child(&item.id)
                .map(|child| child.unpack())
                .or_else(planned)
        })
    }

    /// Brings a copy in line with the first, once that has rotated.
    fn follow(&mut self, at: usize, first: &ObjectId, live: &Value) {
        let first = self.request.child(first).map(|child| child.unpack());
        if let Some(first) = first.filter(|first| {
            first.annotation(marks::ROTATED_AT) > live.annotation(marks::ROTATED_AT)
        }) {
            let item = &mut self.items[at];
            (item.planned.object, item.planned.policy) = (renamed(&first, &item.id), Policy::Apply);
        }
    }

    async fn generate(&mut self, origin: &Origin<'a>, id: &ObjectId) -> Result<Value, Failure> {
        let mut fields = origin.fields.clone();
        fields["data"] = origin
            .resource
            .fields
            .fill_keys(&origin.context, |key| key == "data")
            .map_err(Failure::permanent)?["data"]
            .take();
        if let Some(tls) = origin.fields.get("tls") {
            let keys = certificate::issue(tls, id, rotation_period(origin), self.request)?;
            fields.map_at(&["data"]).extend(keys);
            fields["type"] = "kubernetes.io/tls".into();
        }
        let stub = build::stub(&secret_kind(), id.namespace.as_deref(), &id.name);
        let mut secret = self.build(origin.resource, &fields, stub).await?;
        fields
            .get("patch")
            .inspect(|patch| apply_patch(&mut secret, patch));
        secret.set_annotation(marks::GENERATED_AT, format!("{:.0}", self.request.now));
        if let Some(period) = build::filled(&fields["rotateAfter"]) {
            secret.set_annotation(marks::ROTATE_AFTER, period);
        }
        Ok(secret)
    }

    async fn rotate(
        &mut self,
        at: usize,
        origin: &Origin<'a>,
        live: &Value,
    ) -> Result<(), Failure> {
        let (id, part) = (self.items[at].id.clone(), self.items[at].part);
        let Planned { retain, pinned, .. } = self.items[at].planned;
        let made = live
            .annotation(marks::GENERATED_AT)
            .or(live["metadata"]["creationTimestamp"].as_str());
        let age = made
            .and_then(|made| made.parse::<Timestamp>().ok())
            .map(|made| self.request.now.duration_since(made));
        let age = age.map_or(Duration::MAX, |age| age.try_into().unwrap_or_default());
        let remaining = rotation_period(origin).map(|period| period.saturating_sub(age));
        let is_due = remaining == Some(Duration::ZERO);

        let mut is_saved = true;
        for (suffix, policy, is_needed) in [
            ("previous", Policy::Apply, true),
            ("initial", Policy::CreateIfAbsent, retain),
        ] {
            let backup_id = ObjectId {
                name: format!("{}-{suffix}", id.name),
                ..id.clone()
            };
            let stored = self.request.child(&backup_id).map(|child| child.unpack());
            let is_current = stored
                .as_ref()
                .is_some_and(|stored| policy != Policy::Apply || stored["data"] == live["data"]);
            let mut backup = build::stub(&secret_kind(), id.namespace.as_deref(), &backup_id.name);
            let policy = if is_due && is_needed && !is_current {
                is_saved = false;
                backup["data"] = live["data"].clone();
                // Applied, so that a stranger's Secret of this name is reported rather than taken for the backup.
                Policy::Apply
            } else if stored.is_some() {
                Policy::Keep
            } else {
                continue;
            };
            self.push(Item {
                is_listed: policy == Policy::Apply,
                ..Item::new(
                    Planned {
                        retain,
                        pinned,
                        ..Planned::new(backup, policy)
                    },
                    part,
                    None,
                )
            })?;
        }

        if is_due && is_saved {
            let mut secret = self.generate(origin, &id).await?;
            secret.set_annotation(marks::ROTATED_AT, format!("{:.3}", self.request.now));
            (self.items[at].planned.object, self.items[at].planned.policy) =
                (secret, Policy::Apply);
            self.plan.events.push(Event::normal(
                "SecretRotated",
                format!("rotated {id}; its last values are in {}-previous", id.name),
            ));
        } else if let Some(remaining) = remaining.filter(|_| !is_due) {
            self.plan.requeue_within(remaining);
        }
        Ok(())
    }

    fn roll_users(&mut self, id: &ObjectId, live: &Value) {
        let Some(rotated_at) = live.annotation(marks::ROTATED_AT) else {
            return;
        };
        for item in self
            .items
            .iter_mut()
            .filter(|item| item.id.group == "apps" && uses(item, id))
        {
            let annotations =
                item.planned
                    .object
                    .map_at(&["spec", "template", "metadata", "annotations"]);
            let latest = annotations
                .get(marks::ROTATED_AT)
                .map_or("", Manifest::text)
                .max(rotated_at)
                .to_owned();
            annotations.insert(marks::ROTATED_AT.into(), latest.into());
        }
    }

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
        if is_outdated || live.is_none() && !self.exists(&id).await? {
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

/// Text that is not a duration, such as `never`, turns rotation off.
fn rotation_period(origin: &Origin) -> Option<Duration> {
    // The stored time has whole seconds, so a shorter period would always be due.
    parse_duration(origin.fields["rotateAfter"].text())
        .ok()
        .filter(|period| period.as_secs() > 0)
}

/// A Secret's contents under another identity.
fn renamed(secret: &Value, id: &ObjectId) -> Value {
    let mut copy = build::stub(&secret_kind(), id.namespace.as_deref(), &id.name);
    for key in ["type", "data", "stringData"]
        .into_iter()
        .filter(|key| secret.get(key).is_some())
    {
        copy[key] = secret[key].clone();
    }
    for field in ["labels", "annotations"] {
        let is_portable = |key: &str| key == marks::ROTATED_AT || !key.starts_with("konsort.dev/");
        let pairs = secret["metadata"][field]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| is_portable(key));
        copy.map_at(&["metadata", field])
            .extend(pairs.map(|(key, value)| (key.clone(), value.clone())));
    }
    copy
}

fn uses(workload: &Item, secret: &ObjectId) -> bool {
    let Some(pod) = workload
        .pod_spec()
        .filter(|_| workload.id.namespace == secret.namespace)
    else {
        return false;
    };
    let containers = || {
        pod["containers"]
            .items()
            .iter()
            .chain(pod["initContainers"].items())
    };
    let variables = containers()
        .flat_map(|container| container["env"].items())
        .map(|variable| &variable["valueFrom"]["secretKeyRef"]["name"]);
    let sources = containers()
        .flat_map(|container| container["envFrom"].items())
        .map(|source| &source["secretRef"]["name"]);
    let volumes = pod["volumes"]
        .items()
        .iter()
        .map(|volume| &volume["secret"]["secretName"]);
    variables
        .chain(sources)
        .chain(volumes)
        .any(|name| *name == *secret.name)
}

fn has_volumes(workload: &Item) -> bool {
    let has_claim = |pod: &Value| {
        pod["volumes"]
            .items()
            .iter()
            .any(|volume| volume.get("persistentVolumeClaim").is_some())
    };
    !workload.planned.object["spec"]["volumeClaimTemplates"]
        .items()
        .is_empty()
        || workload.pod_spec().is_some_and(has_claim)
}
