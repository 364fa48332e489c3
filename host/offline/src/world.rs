//! Objects in memory that stand in for a cluster.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use konsort_domain::{
    Child, Failure, Kind, Labels, Manifest, Mode, ObjectId, Plan, Planned, Policy, Progress,
    Reader, Request, Schema, SecretData, marks,
};
use konsort_katalog::refusals;
use konsort_revision::{Program, Revision};
use konsort_template::{GENERATED, nearest};
use serde_json::{Value, json};

/// Objects that stand in for a cluster.
#[derive(Clone, Default)]
pub struct World {
    pub(crate) objects: BTreeMap<ObjectId, Arc<Value>>,
    definitions: Vec<Value>,
    entry_states: BTreeMap<String, Value>,
}

impl World {
    /// A cluster that has a revision's CRDs, and these objects.
    pub fn new(revision: &Revision, objects: Vec<Value>) -> Self {
        let entries = || revision.programs.iter().map(|program| &program.entry);
        let given = objects
            .iter()
            .filter(|object| object["kind"] == "CustomResourceDefinition")
            .cloned();
        let idle = |workers: usize| {
            let metrics = json!({
                "queueDepth": 0, "workers": workers, "workersBusyPercent": 0, "workersIdlePercent": 100,
                "reconcileDurationP95Ms": 0, "errorRatePercent": 0, "autoscaleActive": false,
            });
            json!({
                "metrics": metrics,
                "health": {"state": "started", "status": 200, "started": true, "healthy": false},
            })
        };
        let mut world = Self {
            objects: BTreeMap::new(),
            definitions: given
                .chain(entries().filter_map(|entry| entry.definition()))
                .collect(),
            entry_states: entries()
                .map(|entry| (entry.name.clone(), idle(entry.pool.workers)))
                .collect(),
        };
        for object in objects {
            world.store(object);
        }
        world
    }

    fn definition(&self, kind: &Kind) -> Option<&Value> {
        self.definitions
            .iter()
            .map(|crd| &crd["spec"])
            .find(|spec| defines(spec, kind))
    }

    pub(crate) fn schema(&self, kind: &Kind) -> Schema {
        let crd = self
            .definitions
            .iter()
            .find(|crd| defines(&crd["spec"], kind));
        crd.map(|crd| Schema::of_definition(crd, kind.version()))
            .unwrap_or_default()
    }

    /// Why an API server would refuse a CR, as a new one or in place of the one that is stored.
    pub fn refusal(&self, resource: &Value) -> Option<String> {
        let earlier = self.objects.get(&resource.id()).map(Arc::as_ref);
        let causes = refusals(&self.schema(&resource.kind()), resource, earlier);
        (!causes.is_empty()).then(|| format!("{} is invalid: {}", resource.id(), causes.join("; ")))
    }

    /// A warning for each field of a CR that an API server would drop.
    pub fn unknown_fields(&self, resource: &Value) -> Vec<String> {
        let schema = self.schema(&resource.kind());
        let describe = |path: String| {
            let mut steps: Vec<_> = path
                .split(['.', '[', ']'])
                .filter(|step| !step.is_empty())
                .collect();
            let last = steps.pop().unwrap_or_default();
            format!(
                "{}: the schema has no `{path}`, so it is dropped{}",
                resource.id(),
                hint(last, schema.keys_at(&steps))
            )
        };
        schema
            .dropped_from(resource)
            .into_iter()
            .map(describe)
            .collect()
    }

    /// The kinds that the CRDs define.
    pub(crate) fn defined_kinds(&self) -> impl Iterator<Item = Kind> {
        self.definitions.iter().map(|crd| {
            let spec = &crd["spec"];
            let api_version = format!(
                "{}/{}",
                spec["group"].text(),
                spec["versions"][0]["name"].text()
            );
            Kind::new(api_version, spec["names"]["kind"].text())
        })
    }

    fn has_namespaces(&self, kind: &Kind) -> bool {
        kind.builtin().map_or_else(
            || {
                self.definition(kind)
                    .is_none_or(|spec| spec["scope"] != "Cluster")
            },
            |known| known.namespaced,
        )
    }

    pub(crate) fn plural(&self, kind: &Kind) -> String {
        self.definition(kind).map_or_else(
            || kind.plural(),
            |spec| spec["names"]["plural"].text().into(),
        )
    }

    /// Stores an object as an API server would: with a namespace, defaults, and a Secret's values encoded.
    pub fn store(&mut self, mut object: Value) -> Arc<Value> {
        let kind = object.kind();
        let namespace = self
            .has_namespaces(&kind)
            .then(|| object.namespace().unwrap_or("default").to_owned());
        let metadata = object.map_at(&["metadata"]);
        metadata.remove("namespace");
        metadata.extend(namespace.map(|namespace| ("namespace".into(), namespace.into())));
        metadata.entry("generation").or_insert(1.into());
        self.schema(&kind).conform(&[], &mut object);
        if object.id().is_secret() {
            let values = konsort_domain::secret_data(&object);
            object.map_at(&[]).remove("stringData");
            object["data"] = values
                .into_iter()
                .map(|(key, value)| (key, BASE64_STANDARD.encode(value)))
                .collect();
        }
        let object = Arc::new(object);
        self.objects.insert(object.id(), object.clone());
        object
    }

    /// Whether an object has a CR's mark, or names it as its owner.
    pub(crate) fn is_child(object: &Value, owner: &ObjectId) -> bool {
        let is_owner = |reference: &Value| {
            reference["name"] == *owner.name && reference["kind"] == *owner.kind
        };
        object.annotation(marks::OWNER) == Some(&owner.mark())
            || object["metadata"]["ownerReferences"]
                .items()
                .iter()
                .any(is_owner)
    }

    /// A CR's children, oldest first.
    pub(crate) fn children(&self, owner: &ObjectId) -> Vec<&Arc<Value>> {
        let mut children: Vec<_> = self
            .objects
            .values()
            .filter(|object| Self::is_child(object, owner))
            .collect();
        children.sort_by_key(|child| child["metadata"]["creationTimestamp"].text().to_owned());
        children
    }

    /// The plan for a CR, with the values that the host would make shown as `<generated>`.
    pub async fn plan(
        &self,
        program: &Program,
        resource: Arc<Value>,
        now: jiff::Timestamp,
    ) -> Result<Plan, Failure> {
        Self::plan_for(program, &self.request(resource, now)).await
    }

    /// A cluster that has nothing but these objects.
    pub fn of(objects: Vec<Value>) -> Self {
        let objects = objects
            .into_iter()
            .map(|object| (object.id(), Arc::new(object)));
        Self {
            objects: objects.collect(),
            ..Self::default()
        }
    }

    /// The request for a CR.
    pub fn request(&self, resource: Arc<Value>, now: jiff::Timestamp) -> Request {
        Request {
            schema: self.schema(&resource.kind()).into(),
            args: Value::Null,
            progress: Progress::new(
                self.children(&resource.id())
                    .into_iter()
                    .map(|child| Arc::new(Child::new(child)))
                    .collect(),
            ),
            now,
            mode: Mode::Offline,
            reader: Arc::new(self.clone()),
            resource,
        }
    }

    /// Like [`plan`](Self::plan), for a caller that also reads the request's effects.
    pub async fn plan_for(program: &Program, request: &Request) -> Result<Plan, Failure> {
        let mut plan = program.plan(request).await?;
        spell_secret_values(&mut plan.objects)?;
        Ok(plan)
    }
}

fn defines(spec: &Value, kind: &Kind) -> bool {
    spec["group"] == kind.group() && spec["names"]["kind"] == *kind.kind
}

/// The end of a message about an unknown word: the nearest known one, if any is near.
pub(crate) fn hint<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, known).map_or_else(String::new, |near| format!("; did you mean `{near}`?"))
}

fn spell_secret_values(objects: &mut [Planned]) -> Result<(), Failure> {
    for derived in [false, true] {
        let values: BTreeMap<_, _> = objects
            .iter()
            .map(|planned| (planned.id(), konsort_domain::secret_data(&planned.object)))
            .collect();
        for planned in objects
            .iter_mut()
            .filter(|planned| !planned.secret_values.is_empty() && planned.is_derived() == derived)
        {
            let id = planned.id();
            let other = |name: &str| {
                values
                    .get(&ObjectId {
                        name: name.into(),
                        ..id.clone()
                    })
                    .cloned()
                    .unwrap_or_default()
            };
            for (key, value) in
                planned.assemble(&SecretData::new(), |_, _| GENERATED.into(), other)?
            {
                let text = String::from_utf8_lossy(&value).replace(&GENERATED.repeat(2), GENERATED);
                planned
                    .object
                    .map_at(&["stringData"])
                    .insert(key, text.into());
            }
        }
    }
    Ok(())
}

/// What `render` shows of a plan: the objects that it would write, and its status fields.
pub fn rendered(plan: Plan) -> (Vec<Value>, Value) {
    let objects = plan
        .objects
        .into_iter()
        .filter(|planned| planned.policy != Policy::Keep)
        .map(|planned| planned.object)
        .collect();
    let mut status = json!({});
    konsort_domain::merge_patch(&mut status, &plan.status.into());
    (objects, status)
}

#[async_trait]
impl Reader for World {
    async fn get(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Arc<Value>>, Failure> {
        Ok(self
            .objects
            .get(&kind.id(namespace.filter(|_| self.has_namespaces(kind)), name))
            .cloned())
    }

    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        labels: &Labels,
    ) -> Result<Vec<Arc<Value>>, Failure> {
        let matches = |(id, object): &(&ObjectId, &Arc<Value>)| {
            let is_in_namespace = namespace
                .zip(id.namespace.as_deref())
                .is_none_or(|(wanted, own)| wanted == own);
            id.is(kind.group(), &kind.kind)
                && is_in_namespace
                && labels
                    .iter()
                    .all(|(key, value)| object.label(key) == Some(value))
        };
        Ok(self
            .objects
            .iter()
            .filter(matches)
            .map(|(_, object)| object.clone())
            .collect())
    }

    async fn is_namespaced(&self, kind: &Kind) -> Result<bool, Failure> {
        Ok(self.has_namespaces(kind))
    }

    fn vitals(&self, entry: &str) -> Value {
        self.entry_states.get(entry).cloned().unwrap_or_default()
    }
}
