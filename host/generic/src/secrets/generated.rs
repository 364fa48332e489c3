//! Secrets that are made once.

use std::collections::BTreeMap;

use konsort_domain::{Failure, Manifest, ObjectId, Policy, marks};
use serde_json::Value;

use super::{
    certificate::Inputs,
    issued::Issued,
    object::{empty_secret, exists, renamed},
    rotation::rotation_period,
    users::Users,
};
use crate::{
    build::{self, apply_patch},
    draft::{Draft, Item, Origin},
};

/// How a draft's objects bear on its Secrets, worked out once for all of them.
struct Relations {
    users: Users,
    /// For each Secret, its own position and those of its copies in `toNamespaces`.
    copies: BTreeMap<ObjectId, Vec<usize>>,
}

impl Relations {
    fn among(items: &[Item]) -> Self {
        let mut copies: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (at, item) in items.iter().enumerate() {
            if item.id.is_secret() {
                let first = item
                    .origin
                    .as_ref()
                    .and_then(|origin| origin.copy_of.as_ref());
                copies
                    .entry(first.unwrap_or(&item.id).clone())
                    .or_default()
                    .push(at);
            }
        }

        Self {
            users: Users::among(items),
            copies,
        }
    }
}

impl<'a> Draft<'a> {
    pub(crate) async fn plan_generated_secrets(&mut self) -> Result<(), Failure> {
        if !self.items.iter().any(|item| item.id.is_secret()) {
            return Ok(());
        }

        let relations = Relations::among(&self.items);
        for at in 0..self.items.len() {
            let item = &self.items[at];
            if !item.is_listed && item.id.is_secret() {
                self.renew_kept(at, &relations.users)?;
                continue;
            }

            let Some(origin) = item.origin.clone().filter(|origin| origin.resource.once) else {
                continue;
            };

            let place = self.place(item.part, Some(origin.resource));
            self.plan_generated_secret(at, &origin, &relations)
                .await
                .map_err(|failure| failure.during(place))?;
        }
        Ok(())
    }

    /// A certificate is still in use after the conditions under which it was made have stopped holding.
    fn renew_kept(&mut self, at: usize, users: &Users) -> Result<(), Failure> {
        let id = self.items[at].id.clone();
        if let Some(live) = self.request.child(&id).map(|child| child.unpack())
            && Issued::in_secret(&live).is_some()
        {
            self.roll_users(&id, &live, users);
            self.renew(at, &live, None)?;
        }
        Ok(())
    }

    async fn plan_generated_secret(
        &mut self,
        at: usize,
        origin: &Origin<'a>,
        relations: &Relations,
    ) -> Result<(), Failure> {
        let id = self.items[at].id.clone();
        let live = self.request.child(&id).map(|child| child.unpack());
        let was_retained = live
            .as_ref()
            .is_some_and(|live| live.annotation(marks::LIFETIME) == Some(marks::RETAINED));
        let guards_data = self.guards_data(&id, &relations.users);
        self.items[at].planned.retain = origin
            .resource
            .retain
            .unwrap_or(was_retained || guards_data);

        match live {
            Some(live) => {
                self.roll_users(&id, &live, &relations.users);
                match &origin.copy_of {
                    Some(first) => self.follow_rotation(at, first, &live)?,
                    None => {
                        self.rotate(at, origin, &live).await?;

                        // A rotation makes a new certificate too.
                        if self.items[at].planned.policy == Policy::Keep
                            && let Some(tls) = origin.fields.get("tls")
                        {
                            let wanted = Inputs::of(tls, &id, rotation_period(origin))?;
                            self.renew(at, &live, Some(wanted))?;
                        }
                    }
                }
            }
            // Someone else's Secret of this name is used as it is.
            None if exists(&id, self.request).await? => {}
            None => {
                let mut secret = match self.sibling(&id, origin, relations) {
                    Some(sibling) => renamed(&sibling, &id),
                    None => self.generate(origin, &id).await?,
                };
                secret
                    .map_at(&["metadata", "annotations"])
                    .remove(marks::ROTATED_AT);
                self.replace(at, secret, Policy::CreateIfAbsent)?;
            }
        }
        Ok(())
    }

    /// Another copy of the same Secret that has values already. All copies hold the same ones.
    fn sibling(&self, id: &ObjectId, origin: &Origin, relations: &Relations) -> Option<Value> {
        let first = origin.copy_of.as_ref().unwrap_or(id);
        for &at in relations.copies.get(first)? {
            let item = &self.items[at];
            if let Some(child) = self.request.child(&item.id) {
                return Some(child.unpack());
            }

            if item.planned.policy != Policy::Keep {
                return Some(item.planned.object.clone());
            }
        }
        None
    }

    pub(super) async fn generate(
        &mut self,
        origin: &Origin<'a>,
        id: &ObjectId,
    ) -> Result<Value, Failure> {
        let mut generated = origin
            .resource
            .fields
            .fill_keys(&origin.context, |key| key == "data")
            .map_err(Failure::permanent)?;
        let mut fields = origin.fields.clone();
        fields["data"] = generated["data"].take();
        if let Some(tls) = origin.fields.get("tls") {
            let keys = Inputs::of(tls, id, rotation_period(origin))?.issue(id, self.request)?;
            fields.map_at(&["data"]).extend(keys);
            fields["type"] = "kubernetes.io/tls".into();
        }

        let mut secret = self
            .build(origin.resource, &fields, empty_secret(id), &[])
            .await?;
        if let Some(patch) = fields.get("patch") {
            apply_patch(&mut secret, patch)?;
        }

        secret.set_annotation(marks::GENERATED_AT, format!("{:.0}", self.request.now));
        if let Some(period) = build::filled(&fields["rotateAfter"]) {
            secret.set_annotation(marks::ROTATE_AFTER, period);
        }
        Ok(secret)
    }
}
