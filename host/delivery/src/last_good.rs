//! Finds the revision that the cluster has kept, for a host whose Katalog does not load.

use std::sync::Arc;

use konsort_cluster::Api;
use konsort_records::Records;
use konsort_revision::Revision;

use crate::Source;

impl Source {
    /// The last good revision of the Katalog with this name.
    ///
    /// A file that is empty has no name. Then it is that of the only records that this host can tell are its own.
    pub async fn last_good(
        &self,
        api: &Api,
        namespace: &str,
        katalog: Option<&str>,
    ) -> Option<Arc<Revision>> {
        let records = match katalog {
            Some(katalog) => Records::new(api.clone(), namespace, katalog),
            None => Records::find(api, namespace, &self.location()).await?,
        };
        self.load_stored(records.stored_files().await.ok()?.accepted()?)
            .await
    }
}
