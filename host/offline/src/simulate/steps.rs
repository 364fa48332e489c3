//! Plays a step: what people, controllers and the clock do between reconciles.

use konsort_domain::{BuiltinKind, Manifest, merge_patch};
use konsort_katalog::model::Step;
use serde_json::Value;

use super::{Denial, Run, Simulator, apply::set_generation, statuses};

impl Simulator<'_> {
    /// Fails with the step's mistake, if it names what does not exist.
    pub(super) fn play(&mut self, step: &Step, run: &mut Run) -> Result<(), String> {
        self.pass(step.wait);
        for object in &step.apply {
            self.store_or_merge(object)?;
        }
        self.set_statuses(&step.ready, statuses::ready)?;
        self.set_statuses(&step.fail, statuses::failed)?;
        if let Some(patch) = &step.edit {
            self.edit(step, patch, run)?;
        }
        for name in &step.delete {
            for object in self.existing(name)? {
                self.world.objects.remove(&object.id());
            }
        }

        if step.deletes_resource {
            let (_, resource) = self.subject(step.entry.as_deref())?;
            let mut resource = Value::clone(&resource);
            resource["metadata"]["deletionTimestamp"] = format!("{:.0}", self.now).into();
            self.world.store(resource);
        }
        Ok(())
    }

    fn store_or_merge(&mut self, written: &Value) -> Result<(), String> {
        let mut object = Value::Null;
        match self.manifest_named(written) {
            Some(live) => {
                object.clone_from(&live);
                merge_patch(&mut object, written);
                set_generation(&mut object, &live);
                // So that the next reconcile repairs a child that has been changed.
                if ["spec", "data", "stringData"]
                    .iter()
                    .any(|key| written.get(key).is_some())
                {
                    self.applied.remove(&live.id());
                }
            }
            None => {
                merge_patch(&mut object, written);
                if object["apiVersion"].is_null() {
                    let kind = object["kind"].text();
                    let Some(builtin) = BuiltinKind::named(kind) else {
                        return Err(format!("apply: the new {kind} needs its `apiVersion`"));
                    };
                    object["apiVersion"] = builtin.to_kind().api_version.into();
                }
            }
        }
        self.world.store(object);
        Ok(())
    }

    fn set_statuses(
        &mut self,
        names: &[String],
        status_of: fn(&Value) -> Value,
    ) -> Result<(), String> {
        for name in names {
            for live in self.existing(name)? {
                let mut object = Value::clone(&live);
                object["status"] = status_of(&live);
                self.world.store(object);
            }
        }
        Ok(())
    }

    fn edit(&mut self, step: &Step, patch: &Value, run: &mut Run) -> Result<(), String> {
        let (entry, live) = self.subject(step.entry.as_deref())?;
        let mut resource = Value::clone(&live);
        merge_patch(&mut resource, patch);
        if resource.id() != live.id() {
            return Err("edit: a CR's kind, name and namespace cannot change".into());
        }
        if let Some(unknown) = self.world.unknown_fields(&resource).pop() {
            return Err(format!("edit: {unknown}"));
        }

        match self.world.refusal(&resource) {
            Some(message) => run.denials.push(Denial {
                entry,
                message,
                is_by_schema: true,
            }),
            None => {
                set_generation(&mut resource, &live);
                self.world.store(resource);
            }
        }
        Ok(())
    }
}
