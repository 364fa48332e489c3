//! Requests that someone has asked this host for. Any replica makes them, whether it leads or not.

use konsort_domain::{Manifest, ObjectId};
use kube::api::PropagationPolicy;
use serde_json::Value;

use crate::{
    api::{Api, Patch, Permission},
    error::Error,
    filter::{Filter, selector},
    resource::Resource,
};

/// A write that the server refused.
#[derive(Debug)]
pub struct Rejection {
    /// The refusal as a whole.
    pub error: Error,
    /// Each field at fault, and what the server says of it.
    pub causes: Vec<(String, String)>,
}

/// A part of a list.
pub struct Page {
    /// Its objects.
    pub items: Vec<Value>,
    /// What asks for the next part, if there is one.
    pub next: Option<String>,
}

impl Api {
    fn unfenced(&self) -> Self {
        self.with_permission(Permission::Always)
    }

    /// Changes an object.
    pub async fn submit(
        &self,
        resource: &Resource,
        id: &ObjectId,
        patch: Patch<'_>,
    ) -> Result<Value, Rejection> {
        match self.unfenced().patch_raw(resource, id, patch).await {
            Ok(stored) => Ok(stored.whole()),
            Err(failed) => Err(Rejection {
                // They may quote a value.
                causes: if id.is_secret() {
                    Vec::new()
                } else {
                    failed.causes()
                },
                error: failed.error,
            }),
        }
    }

    /// Deletes this very object, and no other of its name.
    pub async fn remove(&self, resource: &Resource, object: &Value) -> Result<(), Error> {
        let api = self.unfenced();
        api.delete(
            resource,
            &object.id(),
            object.uid(),
            PropagationPolicy::Background,
        )
        .await?;
        Ok(())
    }

    /// Up to `limit` of the objects that a filter selects, from where an earlier page ended.
    pub async fn list_page(
        &self,
        resource: &Resource,
        filter: &Filter,
        limit: usize,
        from: &str,
    ) -> Result<Page, Error> {
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair("labelSelector", &selector(&filter.labels))
            .append_pair("fieldSelector", &selector(&filter.fields))
            .append_pair("limit", &limit.to_string())
            .append_pair("continue", from)
            .finish();
        let url = format!(
            "{}?{query}",
            resource.collection_url(filter.namespace.as_deref())
        );
        let list = self
            .read(&url, || format!("list {}", resource.plural))
            .await?
            .unwrap_or_default();

        let mut items = list["items"].items().to_vec();
        for item in &mut items {
            resource.name_kind(item);
        }
        let next = list["metadata"]["continue"]
            .as_str()
            .filter(|token| !token.is_empty());
        Ok(Page {
            items,
            next: next.map(Into::into),
        })
    }
}
