//! `resources.NAME`.

use konsort_sdk::prelude::*;

use super::{ARCHIVE_KEYS, ByEnvironment, Settings, or_empty, unquoted};

#[derive(Deserialize)]
pub struct Resource {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(rename = "description")]
    _description: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub instances: ByEnvironment<Placement>,
    #[serde(flatten)]
    pub defaults: Placement,
}

/// Where and how large a resource is.
#[derive(Clone, Default, Deserialize)]
pub struct Placement {
    #[serde(default, deserialize_with = "unquoted")]
    pub external: Option<bool>,
    pub remote: Option<Remote>,
    #[serde(flatten)]
    pub settings: Settings,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Remote {
    pub path: Option<String>,
    pub refresh_interval: Option<String>,
    s3: Option<S3>,
}

/// Where an external bucket is. Its region and style are read from its Secret.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct S3 {
    endpoint: Option<String>,
    bucket: String,
    #[serde(rename = "region")]
    _region: Option<String>,
    #[serde(rename = "forcePathStyle")]
    _force_path_style: Option<Value>,
}

impl Placement {
    /// The resources that its settings name as buckets for backups.
    pub fn archives(&self) -> Vec<String> {
        let named =
            |(input, key): (&str, &str)| Some(self.settings.get(input)?[key].as_str()?.to_owned());
        if self.is_external() {
            Vec::new()
        } else {
            ARCHIVE_KEYS.into_iter().filter_map(named).collect()
        }
    }

    /// The `s3` of a `backup` or `restore` that names this bucket.
    pub(super) fn location(&self) -> Option<Value> {
        let s3 = self
            .remote
            .as_ref()?
            .s3
            .as_ref()
            .filter(|_| self.is_external())?;
        Some(match &s3.endpoint {
            Some(endpoint) => json!({"endpoint": endpoint, "bucket": s3.bucket}),
            None => json!({"bucket": s3.bucket}),
        })
    }

    pub fn is_external(&self) -> bool {
        self.external == Some(true)
    }
}

impl Resource {
    /// Each value from the instance, or else from the resource.
    pub fn placement(&self, environment: &str) -> Placement {
        let own = match self.instances.get(environment) {
            Some(Some(own)) => own.clone(),
            _ => Placement::default(),
        };
        let shared = self.defaults.clone();
        let own_remote = own.remote.unwrap_or_default();
        let shared_remote = shared.remote.unwrap_or_default();

        Placement {
            external: own.external.or(shared.external),
            remote: Some(Remote {
                path: own_remote.path.or(shared_remote.path),
                s3: own_remote.s3.or(shared_remote.s3),
                refresh_interval: own_remote
                    .refresh_interval
                    .or(shared_remote.refresh_interval),
            }),
            settings: shared.settings.into_iter().chain(own.settings).collect(),
        }
    }
}
