//! Asks the API server which rights this host lacks.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use konsort_cluster::{Cluster, Error, Resource};
use konsort_controller::Context;
use konsort_domain::Kind;
use konsort_revision::{
    Program, Revision,
    rights::{Right, Rights, Scope, ServedAs, Setting, kinds_used_by},
};
use serde_json::json;

const CONCURRENCY: usize = 8;

/// The rights that a revision needs, and this host lacks.
pub async fn missing_rights(
    context: &Context,
    revision: &Revision,
    setting: Setting<'_>,
) -> Result<Vec<String>, Error> {
    let unpruned: Vec<_> = context
        .records
        .with(|state| state.unpruned_kinds.values().flatten().cloned().collect());
    let mut served = served_kinds(&context.cluster, unpruned.clone()).await;
    for program in &revision.programs {
        served.extend(served_kinds(&context.cluster, kinds_used_by(program)).await);
    }
    let mut needed = Rights::in_cluster(revision, setting, served);
    if context.shards().is_some() {
        needed.add_shards();
    }
    for kind in &unpruned {
        needed.add_pruning(kind);
    }
    lacking(context, needed.all.into_iter().collect()).await
}

/// The rights without which `new` would fail, that `old` did without, and that this host lacks.
pub(crate) async fn missing_for_change(
    context: &Context,
    new: &Program,
    old: Option<&Program>,
) -> Result<Vec<String>, Error> {
    let served = served_kinds(&context.cluster, kinds_used_by(new)).await;
    lacking(
        context,
        Rights::added(new, old, context.cluster.namespace(), served),
    )
    .await
}

async fn served_kinds(cluster: &Cluster, kinds: Vec<Kind>) -> BTreeMap<Kind, ServedAs> {
    let mut served = BTreeMap::new();
    for kind in kinds {
        if let Ok(resource) = cluster.resolve(&kind).await {
            served.insert(
                kind,
                ServedAs {
                    plural: resource.plural.clone(),
                    namespaced: resource.namespaced,
                },
            );
        }
    }
    served
}

async fn lacking(context: &Context, rights: Vec<Right>) -> Result<Vec<String>, Error> {
    let reviews: Vec<_> = rights
        .iter()
        .map(|right| is_allowed(context, right))
        .collect();
    let answers: Vec<bool> = stream::iter(reviews)
        .buffered(CONCURRENCY)
        .try_collect()
        .await?;
    let denied = rights
        .iter()
        .zip(answers)
        .filter(|(_, is_allowed)| !is_allowed);
    Ok(denied.map(|(right, _)| right.to_string()).collect())
}

async fn is_allowed(context: &Context, right: &Right) -> Result<bool, Error> {
    let namespace = match right.scope {
        Scope::Cluster => None,
        Scope::Work => context.cluster.namespace(),
        Scope::Home => Some(context.records.namespace()),
    };
    let (resource, subresource) = right
        .resource
        .split_once('/')
        .unwrap_or((&right.resource, ""));
    let attributes = ResourceAttributes {
        group: Some(right.group.clone()),
        resource: Some(resource.into()),
        subresource: Some(subresource.into()),
        verb: Some(right.verb.clone()),
        namespace: namespace.map(Into::into),
        name: right.name.clone(),
        ..ResourceAttributes::default()
    };
    let review = SelfSubjectAccessReview {
        spec: SelfSubjectAccessReviewSpec {
            resource_attributes: Some(attributes),
            non_resource_attributes: None,
        },
        ..SelfSubjectAccessReview::default()
    };

    // A review stores nothing, so a standby may ask too.
    let api = context.cluster.api().dry_run();
    let answer = api
        .create(&Resource::of::<SelfSubjectAccessReview>(), &json!(review))
        .await?;
    Ok(answer["status"]["allowed"] == true)
}
