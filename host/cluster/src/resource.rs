//! A kind, and the URLs of its objects.

use konsort_domain::{Kind, Manifest, ObjectId};
use serde_json::Value;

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

    /// A cluster-scoped kind with no status, as `k8s-openapi` describes it.
    pub fn of<K: k8s_openapi::Resource<Scope = k8s_openapi::ClusterResourceScope>>() -> Self {
        Self {
            kind: Kind::new(K::API_VERSION, K::KIND),
            plural: K::URL_PATH_SEGMENT.into(),
            namespaced: false,
            has_status: false,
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

/// Whether an HPA can scale objects of this kind.
pub(crate) fn is_scalable(kind: &Kind) -> bool {
    kind.group() == "apps" && kind.kind != "DaemonSet"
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
