//! How each kind is served. Only the groups in use are asked, so a broken unrelated API does no harm.

use std::{collections::HashMap, sync::Arc};

use konsort_domain::{Kind, Manifest};
use parking_lot::Mutex;

use crate::{
    api::Api,
    error::Error,
    resource::{Resource, group_url},
};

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
    /// The kinds outside the core group that a person may mean by a name such as `Site`, `sites` or `sites.example.com`.
    pub async fn resources_called(&self, words: &str) -> Result<Vec<Resource>, Error> {
        let (name, wanted_group) = words.split_once('.').unwrap_or((words, ""));
        let groups = self
            .read("/apis", || "discover the API groups".into())
            .await?
            .unwrap_or_default();

        let mut found = Vec::new();
        for group in groups["groups"].items() {
            if !wanted_group.is_empty() && group["name"] != wanted_group {
                continue;
            }
            let api_version = group["preferredVersion"]["groupVersion"].text();
            // A broken unrelated API does no harm.
            let Ok(Some(list)) = self
                .read(&format!("/apis/{api_version}"), String::new)
                .await
            else {
                continue;
            };
            for served in list["resources"]
                .items()
                .iter()
                .filter(|served| !served["name"].text().contains('/'))
            {
                let mut names = [&served["name"], &served["kind"]]
                    .into_iter()
                    .chain(served["shortNames"].items());
                if names.any(|known| known.text().eq_ignore_ascii_case(name)) {
                    found.push(
                        self.discover(&Kind::new(api_version, served["kind"].text()))
                            .await?,
                    );
                }
            }
        }
        Ok(found)
    }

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
