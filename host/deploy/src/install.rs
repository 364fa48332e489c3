//! What `--local` puts into its empty cluster.

use std::time::Duration;

use k8s_openapi::{api::core::v1::Namespace, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use konsort_cluster::{Api, Error, Patch, Resource};
use konsort_domain::{Failure, Manifest, format_duration};
use konsort_revision::{Loader, Revision};
use serde_json::{Value, json};

const POLL_PERIOD: Duration = Duration::from_millis(50);
/// A CRD is served within a moment of being applied.
const SERVE_TIMEOUT: Duration = Duration::from_secs(30);

/// Applies every entry's CRD, and its `setup` files.
pub async fn install_definitions(
    api: &Api,
    loader: &Loader,
    revision: &Revision,
) -> Result<(), Failure> {
    for entry in revision.programs.iter().map(|program| &program.entry) {
        apply_all(api, entry.definition()).await?;
    }
    for entry in revision.programs.iter().map(|program| &program.entry) {
        apply_all(
            api,
            loader
                .manifests(&entry.setup.apply)
                .await
                .map_err(Failure::permanent)?,
        )
        .await?;
        served(api, &entry.kind).await?;
    }
    Ok(())
}

/// Waits for each entry's `setup.wait`, and applies its sample CRs.
pub async fn install_samples(
    api: &Api,
    loader: &Loader,
    revision: &Revision,
) -> Result<(), Failure> {
    for entry in revision.programs.iter().map(|program| &program.entry) {
        for wait in &entry.setup.wait {
            let resource = served(api, &wait.kind).await?;
            let id = resource.id(wait.namespace.as_deref().or(Some("default")), &wait.name);
            let exists = async {
                while !matches!(api.get(&resource, &id).await, Ok(Some(_))) {
                    tokio::time::sleep(POLL_PERIOD).await;
                }
            };
            if tokio::time::timeout(wait.timeout, exists).await.is_err() {
                tracing::warn!(
                    entry = entry.name,
                    "{id} did not appear within {}; going on without it",
                    format_duration(wait.timeout)
                );
            }
        }
        apply_all(
            api,
            loader
                .manifests(&entry.setup.samples)
                .await
                .map_err(Failure::permanent)?,
        )
        .await?;
    }
    Ok(())
}

async fn served(api: &Api, kind: &konsort_domain::Kind) -> Result<Resource, Error> {
    let deadline = tokio::time::Instant::now() + SERVE_TIMEOUT;
    loop {
        match api.discover(kind).await {
            Err(Error::NotServed(_)) if tokio::time::Instant::now() < deadline => {
                tokio::time::sleep(POLL_PERIOD).await
            }
            found => return found,
        }
    }
}

async fn apply_all(api: &Api, objects: impl IntoIterator<Item = Value>) -> Result<(), Error> {
    for object in objects {
        let resource = served(api, &object.kind()).await?;
        if resource.namespaced
            && let Some(namespace) = object.namespace()
        {
            ensure_namespace(api, namespace).await?;
        }
        apply(api, &resource, &object).await?;
    }
    Ok(())
}

async fn ensure_namespace(api: &Api, name: &str) -> Result<(), Error> {
    let namespaces = Resource::builtin("Namespace");
    if api
        .get(&namespaces, &namespaces.id(None, name))
        .await?
        .is_some()
    {
        return Ok(());
    }
    let metadata = ObjectMeta {
        name: Some(name.into()),
        ..ObjectMeta::default()
    };
    apply(
        api,
        &namespaces,
        &json!(Namespace {
            metadata,
            ..Namespace::default()
        }),
    )
    .await
}

async fn apply(api: &Api, resource: &Resource, object: &Value) -> Result<(), Error> {
    let id = resource.id(object.namespace().or(Some("default")), object.name());
    api.patch(
        resource,
        &id,
        Patch::Apply {
            object,
            manager: "konsort-local",
            force: true,
        },
    )
    .await?;
    Ok(())
}
