//! A reconciler's view of a live cluster.

use std::sync::Arc;

use async_trait::async_trait;
use konsort_cluster::{Cluster, Reads, Resource};
use konsort_domain::{
    Child, Failure, Index, Kind, Labels, Manifest, Mode, Progress, Reader, Request, Schema,
};
use serde_json::Value;

use crate::{entry_state, sharding::Vitals};

pub(crate) struct LiveReader {
    pub reads: Reads,
    cluster: Cluster,
    vitals: Vitals,
    /// The CR itself.
    resource: Arc<Value>,
}

impl LiveReader {
    /// The request for a CR. Only a live run's reads are followed.
    pub fn request(
        cluster: &Cluster,
        vitals: Vitals,
        resource: Value,
        schema: Arc<Schema>,
        mode: Mode,
    ) -> (Request, Arc<Self>) {
        let resource = Arc::new(resource);
        let id = resource.id();
        let progress = Progress::new(cluster.children(&id));
        let reads = cluster.reads((mode == Mode::Live).then_some(id));
        let reader = Arc::new(Self {
            reads,
            cluster: cluster.clone(),
            vitals,
            resource: resource.clone(),
        });
        let request = Request {
            resource,
            schema,
            args: Value::Null,
            progress,
            now: jiff::Timestamp::now(),
            mode,
            reader: reader.clone(),
        };
        (request, reader)
    }
}

#[async_trait]
impl Reader for LiveReader {
    async fn get(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Arc<Value>>, Failure> {
        Ok(self.reads.get(kind, namespace, name).await?)
    }

    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        labels: &Labels,
    ) -> Result<Vec<Arc<Value>>, Failure> {
        Ok(self.reads.list(kind, namespace, labels).await?)
    }

    async fn find(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        index: &Index,
        keys: &[String],
    ) -> Result<Vec<Arc<Child>>, Failure> {
        // A cache that has seen this version of the CR has seen every older CR of its kind too.
        let version = self.resource["metadata"]["resourceVersion"]
            .text()
            .parse()
            .ok();
        let not_before = version
            .filter(|_| *kind == self.resource.kind())
            .unwrap_or(0);
        Ok(self
            .reads
            .find(kind, namespace, index, keys, not_before)
            .await?)
    }

    async fn granted_secret(
        &self,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Value>, Failure> {
        let api = self.cluster.api();
        let namespace = namespace
            .or(self.cluster.namespace())
            .unwrap_or(api.default_namespace());
        let secrets = Resource::builtin("Secret");
        Ok(api
            .get(&secrets, &secrets.id(Some(namespace), name))
            .await?)
    }

    async fn is_namespaced(&self, kind: &Kind) -> Result<bool, Failure> {
        match self.cluster.resolve(kind).await {
            // Applying it will fail, and say why. Meanwhile the rest of a plan can go on.
            Err(konsort_cluster::Error::NotServed(_)) => Ok(true),
            resolved => Ok(resolved?.namespaced),
        }
    }

    fn vitals(&self, entry: &str) -> Value {
        self.vitals
            .snapshot()
            .iter()
            .find(|snapshot| snapshot.name == entry)
            .map(entry_state::of)
            .unwrap_or_default()
    }
}
