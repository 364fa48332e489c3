//! Sets fields on objects that a CR does not own, and gives them up again.
//!
//! Each CR has a field manager of its own, so the API server knows which fields are whose.

use konsort_contract::label_value;
use konsort_domain::{Failure, Kind, Manifest, ObjectId, ObjectPatch, digest, marks};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Applier, Change};
use crate::{api::Patch, error::Error};

/// The objects on which a CR may have fields. It is stored on the CR before any is patched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PatchRecord(Vec<Target>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Target {
    kind: Kind,
    namespace: Option<String>,
    name: String,
    /// A digest of the patch that was last applied to it.
    applied: Option<String>,
}

impl Target {
    fn id(&self) -> ObjectId {
        self.kind.id(self.namespace.as_deref(), &self.name)
    }

    /// An apply with no fields gives up all that its manager had.
    fn nothing(&self) -> Value {
        let mut metadata = json!({"name": self.name});
        if let Some(namespace) = &self.namespace {
            metadata["namespace"] = namespace.as_str().into();
        }
        json!({"apiVersion": self.kind.api_version, "kind": self.kind.kind, "metadata": metadata})
    }
}

impl PatchRecord {
    /// What is stored on a CR.
    pub fn of(resource: &Value) -> Self {
        resource
            .annotation(marks::PATCHED)
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default()
    }

    /// Whether it names no object.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The same, with the objects of these patches too.
    #[must_use]
    pub fn with(mut self, patches: &[ObjectPatch]) -> Self {
        for patch in patches {
            let id = patch.manifest.id();
            if self.0.iter().all(|target| target.id() != id) {
                self.0.push(Target {
                    kind: patch.manifest.kind(),
                    namespace: id.namespace,
                    name: id.name,
                    applied: None,
                });
            }
        }
        self
    }

    /// The value of the CR's annotation, or null if it needs none.
    pub fn annotation(&self) -> Value {
        if self.is_empty() {
            Value::Null
        } else {
            json!(self).to_string().into()
        }
    }
}

/// What patching did, or would do.
#[derive(Debug, Default)]
pub struct Patched {
    /// What the CR is to store now.
    pub record: PatchRecord,
    /// Each object that was written, as it was and as it is.
    pub changes: Vec<Change>,
    /// The objects that do not exist yet.
    pub awaited: Vec<ObjectId>,
    /// The writes that failed.
    pub failures: Vec<Failure>,
}

impl Applier<'_> {
    /// Applies these patches, and gives up those that the CR had besides. In a preview nothing is stored.
    pub async fn patch_others(&self, patches: &[ObjectPatch], is_preview: bool) -> Patched {
        let mut patched = Patched::default();
        for mut target in PatchRecord::of(self.owner.resource).with(patches).0 {
            let wanted = patches
                .iter()
                .find(|patch| patch.manifest.id() == target.id());
            let result = self
                .patch_one(&mut target, wanted, is_preview, &mut patched)
                .await;
            if wanted.is_some() || result.is_err() {
                patched.record.0.push(target);
            }
            patched.failures.extend(result.err());
        }
        patched
    }

    async fn patch_one(
        &self,
        target: &mut Target,
        wanted: Option<&ObjectPatch>,
        is_preview: bool,
        patched: &mut Patched,
    ) -> Result<(), Failure> {
        if let Some(patch) = wanted {
            target.kind = patch.manifest.kind();
        }
        let id = target.id();
        let Some(live) = self
            .reads
            .get(&target.kind, id.namespace.as_deref(), &id.name)
            .await?
        else {
            patched.awaited.extend(wanted.map(|_| id));
            return Ok(());
        };

        let mut object = wanted.map_or_else(|| target.nothing(), |patch| patch.manifest.clone());
        let is_in_place = holds(&live, &object);
        // With this, an apply cannot create the object. It also salts the digest, which others can read.
        object["metadata"]["uid"] = live.uid().into();
        let applied = Some(digest(&object.to_bytes()));
        let is_repair = applied == target.applied;
        if wanted.is_some() && is_repair && is_in_place {
            return Ok(());
        }

        let resource = self.cluster.resolve(&target.kind).await?;
        let api = if is_preview {
            self.cluster.api().dry_run()
        } else {
            self.cluster.api().clone()
        };
        let force = is_repair || wanted.is_some_and(|patch| patch.force);
        let stored = api
            .patch(
                &resource,
                &id,
                Patch::Apply {
                    object: &object,
                    manager: &self.patch_manager(),
                    force,
                },
            )
            .await
            .map_err(explain)?;

        target.applied = applied;
        patched.changes.push(Change {
            id,
            before: Some(Value::clone(&live)),
            desired: Some(stored),
        });
        Ok(())
    }

    fn patch_manager(&self) -> String {
        let owner = &self.owner.id;
        let name = format!(
            "{}.{}.{}",
            owner.name,
            owner.namespace.as_deref().unwrap_or_default(),
            owner.kind
        );
        let scope =
            digest(format!("{}/{}", self.cluster.katalog_label, self.owner.mark).as_bytes());
        format!(
            "konsort-patch-{}-{}",
            label_value(&name),
            &scope[scope.len() - 8..]
        )
    }
}

fn explain(error: Error) -> Failure {
    if error.code() == Some(409) {
        return Failure::transient(format!(
            "{error}. To take a field that another manager has set, force the patch"
        ));
    }
    error.into()
}

/// Whether all that is in `wanted` is in `live`. An item of a list may be anywhere in it.
fn holds(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(key, field)| holds(&live[key], field)),
        Value::Array(items) => items
            .iter()
            .all(|item| live.items().iter().any(|known| holds(known, item))),
        scalar => live == scalar,
    }
}
