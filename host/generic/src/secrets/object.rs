//! What the other modules need to know of a Secret as an object.

use konsort_domain::{Failure, Kind, Manifest, ObjectId, Request, marks};
use serde_json::Value;

use crate::build;

pub(super) fn secret_kind() -> Kind {
    Kind::new("v1", "Secret")
}

/// A Secret with nothing but its identity.
pub(super) fn empty_secret(id: &ObjectId) -> Value {
    build::stub(&secret_kind(), id.namespace.as_deref(), &id.name)
}

/// Whether the Secret exists, whoever made it.
pub(super) async fn exists(id: &ObjectId, request: &Request) -> Result<bool, Failure> {
    let kind = secret_kind();
    let found = request
        .reader
        .get(&kind, id.namespace.as_deref(), &id.name)
        .await?;
    Ok(found.is_some())
}

/// A Secret's contents under another identity.
pub(super) fn renamed(secret: &Value, id: &ObjectId) -> Value {
    let mut copy = empty_secret(id);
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
