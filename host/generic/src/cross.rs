//! `cross`: another entry's CR, as templates see it.

use std::sync::Arc;

use konsort_domain::{Failure, Index, Labels, Manifest, Request};
use konsort_katalog::model::{Cross, NamespaceGuard, Tree};
use konsort_template::Context;
use serde_json::{Value, json};

use crate::{build::filled, guards::Withheld};

/// The outcome of looking for the other CR.
enum Found {
    Object(Arc<Value>),
    Nothing,
    /// The search led into this barred namespace.
    Barred(String),
}

pub(crate) async fn read(
    cross: &Cross,
    guard: &NamespaceGuard,
    request: &Request,
    context: &Context,
    withheld: &mut Withheld,
) -> Result<Value, Failure> {
    let other = match find(cross, guard, request, context).await? {
        Found::Object(object) => Some(object),
        Found::Nothing => None,
        Found::Barred(namespace) => {
            withheld.add(format_args!("cross {} in {namespace}", cross.alias));
            None
        }
    };

    let object = other.as_deref().unwrap_or(&Value::Null);
    let map = |key: &str| object.get(key).cloned().unwrap_or_else(|| json!({}));
    Ok(json!({
        "found": other.is_some().to_string(),
        "name": object.name(),
        "namespace": object.namespace().unwrap_or_default(),
        "spec": map("spec"),
        "status": map("status"),
    }))
}

async fn find(
    cross: &Cross,
    guard: &NamespaceGuard,
    request: &Request,
    context: &Context,
) -> Result<Found, Failure> {
    if cross.is_closed {
        return Ok(Found::Nothing);
    }
    let reader = &request.reader;
    let selector = cross.selector.fill(context).map_err(Failure::permanent)?;
    let given = filled(&selector["namespace"]);
    if let Some(namespace) = given
        && matches!(cross.selector.get("namespace"), Tree::Template(..))
        && guard.bars(namespace)
        && reader.is_namespaced(&cross.kind).await.unwrap_or(true)
    {
        return Ok(Found::Barred(namespace.into()));
    }

    let namespace = given.or(request.resource.namespace());
    let pairs = selector["matchLabels"].as_object().into_iter().flatten();
    let labels: Labels = pairs
        .map(|(key, value)| (key.clone(), value.text().into()))
        .collect();
    let has_labels = |other: &Arc<Value>| {
        labels
            .iter()
            .all(|(key, value)| other.label(key) == Some(value))
    };

    // With neither a name nor labels, the other CR has this one's name.
    let name = match selector["name"].as_str() {
        None if labels.is_empty() => Some(request.resource.name()),
        written => written,
    };

    // A cluster-scoped CR that names no namespace searches them all.
    let barred = |own: Option<&str>| {
        own.filter(|own| namespace.is_none() && guard.bars(own))
            .map(String::from)
    };
    let Some(name) = name else {
        let keys: Vec<_> = labels
            .iter()
            .map(|(key, value)| Index::label_key(key, value))
            .collect();
        let mut found = Found::Nothing;
        for candidate in reader
            .find(&cross.kind, namespace, &Index::of_labels(), &keys)
            .await?
        {
            match barred(candidate.id.namespace.as_deref()) {
                Some(own) => found = Found::Barred(own),
                None => return Ok(Found::Object(candidate.unpack().into())),
            }
        }
        return Ok(found);
    };

    if name.is_empty() {
        return Ok(Found::Nothing);
    }
    let Some(other) = reader
        .get(&cross.kind, namespace, name)
        .await?
        .filter(has_labels)
    else {
        return Ok(Found::Nothing);
    };
    Ok(barred(other.namespace()).map_or(Found::Object(other), Found::Barred))
}
