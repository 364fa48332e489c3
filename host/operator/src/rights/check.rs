//! Asks the API server which rights this host lacks.

use std::{convert::Infallible, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use konsort_cluster::{Error, Resource};
use konsort_domain::Kind;
use serde_json::json;

use super::{Right, Rights, Scope, Setting, read_kinds};
use crate::{Operator, Program};

const CONCURRENCY: usize = 8;
/// How soon rights that were missing are asked for again.
const RECHECK: Duration = Duration::from_secs(15);

impl Operator {
    /// Names the missing rights at the start, and for each new revision.
    pub(crate) async fn check_rights(&self) -> Infallible {
        let mut revisions = self.revision.subscribe();
        let setting = Setting {
            namespace: self.options.namespace.as_deref(),
            elects: self.options.election.is_some(),
            serves_webhooks: self.options.webhooks.is_some(),
            given_secret: self
                .options
                .webhooks
                .as_ref()
                .and_then(|webhooks| webhooks.given_secret.as_deref()),
        };
        loop {
            let revision = revisions.borrow_and_update().clone();
            let programs: Vec<_> = revision.programs.iter().map(|program| &**program).collect();
            let needed = self
                .no_rights(&programs)
                .await
                .with_revision(&revision, setting);
            let missing = self.lacks(needed.all.into_iter().collect()).await;
            if let Ok(missing) = &missing
                && std::mem::replace(&mut *self.missing_rights.lock(), missing.clone()) != *missing
                && !missing.is_empty()
            {
                let rights = missing.join(", ");
                tracing::warn!(
                    rights,
                    "this host lacks rights; `konsort generate rbac` prints all that it needs"
                );
            }
            tokio::select! {
                _ = revisions.changed() => {}
                () = tokio::time::sleep(RECHECK), if !missing.is_ok_and(|missing| missing.is_empty()) => {}
            }
        }
    }

    /// The rights without which `new` would fail, that `old` did without, and that this host lacks.
    pub(crate) async fn lacks_for(
        &self,
        new: &Program,
        old: Option<&Program>,
    ) -> Result<Vec<String>, Error> {
        // With nothing to fall back on, a refusal would keep nothing safe.
        if self.host.records.with(|state| state.revision.is_empty()) {
            return Ok(Vec::new());
        }
        let mut needed = self.no_rights(&[new]).await;
        needed.learn(new);
        let mut had = needed.clone();
        needed.add_essentials(new);
        old.inspect(|old| had.add_essentials(old));
        self.lacks(needed.all.difference(&had.all).cloned().collect())
            .await
    }

    /// An empty set that knows how the cluster serves these programs' kinds.
    async fn no_rights(&self, programs: &[&Program]) -> Rights {
        let mut rights = Rights {
            is_confined: self.options.namespace.is_some(),
            ..Rights::default()
        };
        for program in programs {
            let watched = program.entry.watches.iter().map(|watch| watch.kind.clone());
            let read = program
                .entry
                .all_logic()
                .flat_map(|logic| read_kinds(logic));
            let kinds: Vec<_> = program
                .kinds()
                .into_iter()
                .chain(watched)
                .chain(read)
                .collect();
            for kind in kinds {
                if let Ok(resource) = self.host.cluster.resolve(&kind).await {
                    rights
                        .served
                        .insert(kind, (resource.plural.clone(), resource.namespaced));
                }
            }
        }
        rights
    }

    async fn lacks(&self, rights: Vec<Right>) -> Result<Vec<String>, Error> {
        let answers = stream::iter(rights)
            .map(|right| self.review(right))
            .buffered(CONCURRENCY);
        Ok(answers
            .try_collect::<Vec<_>>()
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    /// Gives the right's name if this host lacks it.
    async fn review(&self, right: Right) -> Result<Option<String>, Error> {
        let reviews = Resource {
            kind: Kind::new("authorization.k8s.io/v1", "SelfSubjectAccessReview"),
            plural: "selfsubjectaccessreviews".into(),
            namespaced: false,
            has_status: false,
        };
        let namespace = match right.scope {
            Scope::Cluster => None,
            Scope::Work => self.options.namespace.as_ref(),
            Scope::Home => Some(&self.options.records_namespace),
        };
        let (resource, subresource) = right
            .resource
            .split_once('/')
            .unwrap_or((&right.resource, ""));
        let attributes = json!({
            "group": right.group, "resource": resource, "subresource": subresource,
            "verb": right.verb, "namespace": namespace, "name": right.name,
        });
        let Kind { api_version, kind } = &reviews.kind;
        let review = json!({"apiVersion": api_version, "kind": kind, "spec": {"resourceAttributes": attributes}});
        // A review stores nothing, so a standby may ask too.
        let answer = self
            .host
            .cluster
            .api()
            .dry_run()
            .create(&reviews, &review)
            .await?;
        Ok((answer["status"]["allowed"] != true).then(|| right.to_string()))
    }
}
