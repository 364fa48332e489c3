//! `patches`: fields for objects that the CR does not own.

use std::collections::{BTreeMap, BTreeSet};

use konsort_domain::{Failure, Manifest, ObjectPatch};
use konsort_katalog::model::PatchItem;
use konsort_template::Context;
use serde_json::Value;

use crate::{build::filled, conditions::holds, draft::Draft, for_each::Scope};

/// Each is a read, and is noted on the CR.
const MAX_PATCHES: usize = 100;

impl<'a> Draft<'a> {
    pub async fn add_patches(&mut self, scope: &Scope<'a>) -> Result<(), Failure> {
        for item in &self.logic.patches {
            self.add_patch(item, scope)
                .await
                .map_err(|failure| failure.during(&item.label))?;
        }
        Ok(())
    }

    async fn add_patch(&mut self, item: &'a PatchItem, scope: &Scope<'a>) -> Result<(), Failure> {
        'elements: for Scope { context, .. } in scope.repeat(item.for_each.as_ref())? {
            for conditions in &item.when {
                if !holds(conditions, &context)? {
                    continue 'elements;
                }
            }
            let manifest = self.patch_manifest(item, &context).await?;
            self.size.add_value(&manifest)?;
            let patch = ObjectPatch::new(manifest, item.force)?;
            self.request.progress.effects().patches.push(patch);
        }
        Ok(())
    }

    async fn patch_manifest(&self, item: &PatchItem, context: &Context) -> Result<Value, Failure> {
        let mut fields = item.fields.fill(context).map_err(Failure::permanent)?;
        let mut manifest = fields["patch"].take();
        if !manifest.is_object() {
            return Err(Failure::permanent("`patch` must be a map"));
        }
        let mut keys = BTreeMap::new();
        for (written, template) in &item.keys {
            keys.insert(
                written.as_str(),
                template.text(context).map_err(Failure::permanent)?,
            );
        }
        rename_keys(&mut manifest, &keys);

        let kind = fields.kind();
        manifest["apiVersion"] = fields["apiVersion"].take();
        manifest["kind"] = fields["kind"].take();
        let metadata = manifest.map_at(&["metadata"]);
        metadata.insert("name".into(), fields["name"].take());
        metadata.remove("namespace");
        if self.request.reader.is_namespaced(&kind).await? {
            metadata.insert(
                "namespace".into(),
                filled(&fields["namespace"])
                    .unwrap_or(self.namespace())
                    .into(),
            );
        }
        Ok(manifest)
    }

    /// Checks the patches of both the YAML and the plugin, and withholds those for barred namespaces.
    pub fn check_patches(&mut self) -> Result<(), Failure> {
        let patches = std::mem::take(&mut self.request.progress.effects().patches);
        if patches.len() > MAX_PATCHES {
            return Err(Failure::permanent(format!(
                "the plan is over the limit of {MAX_PATCHES} patches"
            )));
        }

        let mut seen = BTreeSet::new();
        for patch in patches {
            let id = patch.manifest.id();
            if self.position(&id).is_some() || id == self.request.resource.id() {
                return Err(Failure::permanent(format!(
                    "{id} is the CR or its own child, so it cannot be patched"
                )));
            }
            if !seen.insert(id.clone()) {
                return Err(Failure::permanent(format!("{id} is patched twice")));
            }
            if self.admit(&id, None)? {
                self.request.progress.effects().patches.push(patch);
            }
        }
        Ok(())
    }
}

fn rename_keys(value: &mut Value, keys: &BTreeMap<&str, String>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rename_keys(item, keys)),
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                rename_keys(&mut field, keys);
                fields.insert(keys.get(key.as_str()).cloned().unwrap_or(key), field);
            }
        }
        _ => {}
    }
}
