//! One operator, packed for a cluster.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use konsort_artifacts::bundle_key;
use konsort_domain::{Manifest, marks};
use konsort_katalog::model::TokenSource;
use konsort_revision::{
    Revision,
    rights::{Rights, Setting},
};
use serde_json::{Value, json};

use crate::{Error, MAX_FILES, Target};

const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";

/// A revision's files as a ConfigMap's keys, and what else a host needs to run it.
pub struct Package<'a> {
    pub(crate) revision: &'a Revision,
    pub(crate) target: Target<'a>,
    /// The flags that name its files.
    pub(crate) sources: Vec<String>,
    pub(crate) texts: BTreeMap<String, String>,
    pub(crate) binaries: BTreeMap<String, String>,
}

/// Whether every YAML and JSON writer on the way will leave it as it is.
fn is_plain(text: &str) -> bool {
    !text.contains(|c: char| {
        c.is_control() && c != '\n' || matches!(c, '\u{feff}' | '\u{2028}' | '\u{2029}')
    })
}

/// Tells Argo CD not to copy an object into an annotation, which holds only 256 KiB.
///
/// The options that the object has already are kept.
pub(crate) fn applied_server_side(mut object: Value) -> Value {
    let options = match object.annotation(SYNC_OPTIONS) {
        Some(own) if own.contains("ServerSideApply=") => return object,
        Some(own) => format!("{own},ServerSideApply=true"),
        None => "ServerSideApply=true".into(),
    };

    object.set_annotation(SYNC_OPTIONS, options);
    object
}

impl<'a> Package<'a> {
    /// Packs all that was read for `revision`, which `sources` loaded.
    pub fn new(
        revision: &'a Revision,
        sources: Vec<String>,
        target: Target<'a>,
    ) -> Result<Self, Error> {
        let files = &revision.snapshot.as_ref().ok_or(Error::TooLarge)?.files;
        if files.values().map(|bytes| bytes.len()).sum::<usize>() > MAX_FILES {
            return Err(Error::TooLarge);
        }
        let mut package = Self {
            revision,
            target,
            sources,
            texts: BTreeMap::new(),
            binaries: BTreeMap::new(),
        };
        let mut keys = BTreeSet::new();
        for (path, bytes) in files {
            let key = bundle_key(path);
            if key.len() > 253 || !keys.insert(key.clone()) {
                return Err(Error::Key(path.clone()));
            }
            match str::from_utf8(bytes).ok().filter(|text| is_plain(text)) {
                Some(text) => package.texts.insert(key, text.into()),
                None => package.binaries.insert(key, BASE64_STANDARD.encode(bytes)),
            };
        }
        Ok(package)
    }

    /// What the person who installs it must see to.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings =
            Vec::from_iter(Rights::of(self.revision, self.target.setting(false)).warnings);
        for token in self
            .revision
            .gateway
            .iter()
            .flat_map(|gateway| &gateway.tokens)
        {
            if let TokenSource::Variable(name) = &token.source {
                warnings.push(format!("the token {} needs the variable {name}: give it to the host, as with the chart's `env`", token.name));
            }
        }
        for entry in self.revision.programs.iter().map(|program| &program.entry) {
            if entry.crd.is_none() && entry.kind.builtin().is_none() {
                warnings.push(format!(
                    "{} has no `schema` or `crdFile`, so its CRD is not included: install it, as with `konsort generate crds`",
                    entry.name
                ));
            }
            let plugins = entry.all_logic().filter_map(|logic| logic.plugin.as_ref());
            for (_, folder) in plugins.flat_map(|plugin| &plugin.permit.grants.files) {
                let folder = std::path::Path::new("/").join(folder);
                warnings.push(format!(
                    "{} is granted a folder: mount it at {}",
                    entry.name,
                    folder.display()
                ));
            }
        }
        warnings
    }

    /// Only those from a `schema` or a `crdFile`: one that allows any field must never replace someone's real one.
    pub(crate) fn definitions(&self) -> impl Iterator<Item = Value> {
        self.revision
            .programs
            .iter()
            .filter(|program| program.entry.crd.is_some())
            .filter_map(|program| program.entry.definition())
            .map(applied_server_side)
    }

    /// Values for the Helm chart, which adds the rights for its own Lease and webhooks.
    pub fn values(&self) -> Value {
        let rights = Rights::of(
            self.revision,
            Setting {
                elects: false,
                ..self.target.setting(false)
            },
        );
        let (wide, near) = self.target.rules(&rights);
        let kept = |mut crd: Value| {
            // Deleting a CRD deletes every CR. As text, since Helm would turn a large integer into a float.
            crd.set_annotation("helm.sh/resource-policy", "keep");
            (crd.name().to_owned(), crd.to_string())
        };
        json!({"operator": {
            "gateway": self.revision.gateway.is_some(),
            "needsWebhooks": self.revision.needs_webhooks(),
            "name": marks::operator_name(&self.revision.name),
            "namespaced": self.target.is_confined,
            "args": self.sources,
            "clusterRules": wide,
            "rules": near,
            "crds": self.definitions().map(kept).collect::<Value>(),
            "files": self.texts,
            "binaryFiles": self.binaries,
        }})
    }
}
