//! What a plugin may read.

use std::sync::Arc;

use async_trait::async_trait;
use konsort_domain::{Failure, Kind, Labels, Manifest, Reader, Request};
use konsort_katalog::model::Logic;
use serde_json::Value;

/// The request's reader, but blind to the barred namespaces that a pattern in `grants.namespaces` would open.
pub(crate) fn for_plugin(logic: &Arc<Logic>, request: &Request) -> Arc<dyn Reader> {
    Arc::new(Guarded {
        inner: request.reader.clone(),
        logic: logic.clone(),
        home: request.resource.namespace().map(Into::into),
    })
}

struct Guarded {
    inner: Arc<dyn Reader>,
    logic: Arc<Logic>,
    /// The CR's own namespace, which its cleanup may read even if that has been barred since.
    home: Option<String>,
}

impl Guarded {
    fn bars(&self, namespace: &str) -> bool {
        let is_granted_by_name = self.logic.plugin.as_ref().is_some_and(|plugin| {
            let granted = &plugin.permit.grants.namespaces;
            granted.iter().any(|name| name == namespace)
        });

        self.logic.namespaces.bars(namespace)
            && !is_granted_by_name
            && self.home.as_deref() != Some(namespace)
    }

    async fn check(&self, kind: &Kind, namespace: Option<&str>) -> Result<(), Failure> {
        if let Some(namespace) = namespace
            && self.bars(namespace)
            && self.inner.is_namespaced(kind).await.unwrap_or(true)
        {
            return Err(Failure::permanent(format!(
                "the namespace {namespace} is barred"
            )));
        }
        Ok(())
    }
}

#[async_trait]
impl Reader for Guarded {
    async fn get(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Arc<Value>>, Failure> {
        self.check(kind, namespace).await?;
        self.inner.get(kind, namespace, name).await
    }

    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        labels: &Labels,
    ) -> Result<Vec<Arc<Value>>, Failure> {
        self.check(kind, namespace).await?;

        let mut found = self.inner.list(kind, namespace, labels).await?;
        found.retain(|object| !object.namespace().is_some_and(|own| self.bars(own)));
        Ok(found)
    }

    async fn granted_secret(
        &self,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Value>, Failure> {
        self.inner.granted_secret(namespace, name).await
    }

    async fn is_namespaced(&self, kind: &Kind) -> Result<bool, Failure> {
        self.inner.is_namespaced(kind).await
    }

    fn vitals(&self, entry: &str) -> Value {
        self.inner.vitals(entry)
    }
}
