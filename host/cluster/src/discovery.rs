//! How each kind is served. Only the groups in use are asked, so a broken unrelated API does no harm.

use std::{collections::HashMap, sync::Arc};

use konsort_domain::{Kind, Manifest, ObjectId};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{Api, Error};

/// A kind, and where the API server has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    /// The kind.
    pub kind: Kind,
    /// Its resource name.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// Whether status is a subresource.
    pub has_status: bool,
}

impl Resource {
    /// A kind that every cluster serves, by its name.
    ///
    /// For any other name this is a kind that no cluster serves.
    pub fn builtin(name: &str) -> Self {
        let known = konsort_domain::BuiltinKind::named(name);
        let kind = known.map_or_else(|| Kind::new("v1", name), |known| known.to_kind());
        let has_status = !matches!(
            kind.kind.as_str(),
            "ConfigMap" | "Secret" | "ServiceAccount" | "LimitRange" | "NetworkPolicy" | "Lease"
        ) && !kind.group().starts_with("rbac");
        Self {
            plural: kind.plural(),
            namespaced: known.is_none_or(|known| known.namespaced),
            has_status,
            kind,
        }
    }

    /// The identity of one of its objects. A namespace is dropped where there are none.
    pub fn id(&self, namespace: Option<&str>, name: &str) -> ObjectId {
        self.kind.id(namespace.filter(|_| self.namespaced), name)
    }

    pub(crate) fn collection_url(&self, namespace: Option<&str>) -> String {
        let scope = namespace
            .filter(|_| self.namespaced)
            .map(|namespace| format!("/namespaces/{}", segment(namespace)));
        format!(
            "{}{}/{}",
            group_url(&self.kind),
            scope.unwrap_or_default(),
            self.plural
        )
    }

    pub(crate) fn object_url(&self, id: &ObjectId) -> String {
        format!(
            "{}/{}",
            self.collection_url(id.namespace.as_deref()),
            segment(&id.name)
        )
    }

    /// The items of a list do not say what they are.
    pub(crate) fn name_kind(&self, object: &mut Value) {
        for (key, value) in [
            ("apiVersion", &self.kind.api_version),
            ("kind", &self.kind.kind),
        ] {
            if object[key] != *value {
                object.map_at(&[]).insert(key.into(), value.as_str().into());
            }
        }
    }
}

/// Keeps a name from a CR from leaving its place in a URL.
fn segment(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for byte in text.bytes() {
        match byte {
            b'.' if text.bytes().all(|byte| byte == b'.') => escaped += "%252E",
            b'/' => escaped += "%252F",
            _ if byte.is_ascii_alphanumeric() || b"-._:".contains(&byte) => {
                escaped.push(byte.into())
            }
            _ => escaped += &format!("%{byte:02X}"),
        }
    }
    escaped
}

pub(crate) fn group_url(kind: &Kind) -> String {
    match kind.group() {
        "" => format!("/api/{}", segment(kind.version())),
        group => format!("/apis/{}/{}", segment(group), segment(kind.version())),
    }
}

pub(crate) struct Discovery {
    api: Api,
    known: Mutex<HashMap<Kind, Arc<Resource>>>,
}

impl Discovery {
    pub fn new(api: Api) -> Self {
        Self {
            api,
            known: Mutex::default(),
        }
    }

    pub async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, Error> {
        if let Some(known) = self.known.lock().get(kind) {
            return Ok(known.clone());
        }
        let resource = Arc::new(if kind.builtin().is_some() {
            Resource::builtin(&kind.kind)
        } else {
            self.api.discover(kind).await?
        });
        self.known.lock().insert(kind.clone(), resource.clone());
        Ok(resource)
    }

    /// The kind has gone, and may come back with another scope.
    pub fn forget(&self, kind: &Kind) {
        self.known.lock().remove(kind);
    }
}

impl Api {
    /// Asks the server how it serves a kind.
    pub async fn discover(&self, kind: &Kind) -> Result<Resource, Error> {
        let list = self
            .read(&group_url(kind), || format!("discover {kind}"))
            .await?
            .unwrap_or_default();
        let all = list["resources"].items();
        let found = all.iter().find(|resource| {
            resource["kind"] == *kind.kind && !resource["name"].text().contains('/')
        });
        let found = found.ok_or_else(|| Error::NotServed(kind.clone()))?;
        let plural = found["name"].text();
        Ok(Resource {
            kind: kind.clone(),
            plural: plural.into(),
            namespaced: found["namespaced"] == true,
            has_status: all
                .iter()
                .any(|resource| resource["name"] == format!("{plural}/status")),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_place_in_a_url() {
        let maps = Resource::builtin("ConfigMap");
        let url = |namespace, name| maps.object_url(&maps.id(Some(namespace), name));
        assert_eq!(url("shop", "a.b"), "/api/v1/namespaces/shop/configmaps/a.b");
        assert_eq!(
            url("..", "../secrets/x?y"),
            "/api/v1/namespaces/%252E%252E/configmaps/..%252Fsecrets%252Fx%3Fy"
        );
    }
}
