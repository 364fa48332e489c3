//! What a reconciler can ask of the host. Each call is checked against its grants.

mod files;
mod http;

use std::sync::Arc;

use cap_std::{ambient_authority, fs::Dir};
use konsort_domain::{
    Failure, Instance, Kind, Manifest, Motif, MotifRequest, ObjectId, Permit, Reach, Request, Tape,
    Unsent,
};

use serde_json::{Value, json};

use crate::{
    bindings::types as wit,
    case::{plan_json, without_secrets},
    check::check_namespace,
    error::Error,
};

/// A permit, with its folders opened.
pub(crate) struct Access {
    pub permit: Permit,
    pub reach: Reach,
    folders: Vec<(String, Dir)>,
    motifs: Vec<Arc<dyn Motif>>,
}

impl Access {
    pub fn open(permit: Permit, reach: Reach, motifs: Vec<Arc<dyn Motif>>) -> Result<Self, Error> {
        let mut folders = Vec::new();
        for (name, path) in &permit.grants.files {
            let folder = Dir::open_ambient_dir(path, ambient_authority())
                .map_err(|error| Error::Folder(name.clone(), error))?;
            folders.push((name.clone(), folder));
        }

        Ok(Self {
            permit,
            reach,
            folders,
            motifs,
        })
    }
}

pub(crate) struct Capabilities {
    access: Arc<Access>,
    request: Request,
    pub usage: Usage,
}

/// What a call did that bears on its plan.
#[derive(Default)]
pub(crate) struct Usage {
    /// It tried HTTP where there is none.
    pub unsent: Option<Unsent>,
    /// How many recorded HTTP exchanges it has had again.
    replayed: usize,
    /// The kinds of the motifs that it rendered.
    pub motif_kinds: Vec<Kind>,
    /// The objects that those motifs may take over.
    pub adoptions: Vec<ObjectId>,
}

impl Capabilities {
    pub fn new(access: Arc<Access>, request: Request) -> Self {
        Self {
            access,
            request,
            usage: Usage::default(),
        }
    }

    /// Adds to the recording, if there is one.
    fn record(&self, add: impl FnOnce(&mut Value)) {
        if let Tape::Recording(case) = &mut self.request.progress.effects().tape {
            add(case);
        }
    }

    fn record_item(&self, list: &str, item: impl FnOnce() -> Value) {
        self.record(|case| {
            if let Some(Value::Array(items)) = case.get_mut(list) {
                items.push(item());
            }
        });
    }

    fn replayed(&self) -> Option<Arc<Value>> {
        match &self.request.progress.effects().tape {
            Tape::Replaying(case) => Some(case.clone()),
            Tape::Off | Tape::Recording(_) => None,
        }
    }

    /// An object as the guest gets it. While it is recorded it gets no Secret's values, so none can reach the recording.
    fn hand_over(&self, object: &Value) -> String {
        let mut recorded = None;
        self.record_item("objects", || {
            recorded.insert(without_secrets(object.clone())).clone()
        });
        recorded.as_ref().unwrap_or(object).to_string()
    }

    fn check_namespace(&self, namespace: &str) -> Result<(), Failure> {
        check_namespace(
            namespace,
            self.request.resource.namespace(),
            &self.access.permit.grants.namespaces,
        )
    }

    /// Checks a read, and says whether its kind is namespaced.
    async fn check_read(&self, kind: &Kind, namespace: Option<&str>) -> Result<bool, Failure> {
        let readable = &self.access.permit.grants.read;
        if !readable.iter().any(|granted| granted.same_kind(kind)) {
            return Err(Failure::permanent(format!(
                "{kind} is not in `grants.read`: add {{apiVersion: {}, kind: {}}} to it",
                kind.api_version, kind.kind
            )));
        }

        // A kind that is not served has no objects, in whatever scope.
        let reader = &self.request.reader;
        let is_namespaced = reader.is_namespaced(kind).await.unwrap_or(true);
        if is_namespaced && let Some(namespace) = namespace {
            self.check_namespace(namespace)?;
        }

        Ok(is_namespaced)
    }

    pub async fn get(&self, object: wit::ObjectRef) -> Result<Option<String>, Failure> {
        let kind = Kind::from(object.kind);
        let home = self.request.resource.namespace();
        let namespace = object.namespace.as_deref().or(home);

        let is_namespaced = self.check_read(&kind, namespace).await?;
        if is_namespaced && namespace.is_none() {
            return Err(Failure::permanent(format!(
                "reading a {kind} needs a namespace"
            )));
        }

        let reader = &self.request.reader;
        let found = reader.get(&kind, namespace, &object.name).await?;
        Ok(found.map(|found| self.hand_over(&found)))
    }

    pub async fn list(
        &self,
        kind: Kind,
        mut namespace: Option<&str>,
        labels: Vec<(String, String)>,
    ) -> Result<Vec<String>, Failure> {
        self.check_read(&kind, namespace).await?;

        // With no other namespace granted, there is no need to look further than the CR's own.
        if namespace.is_none() && self.access.permit.grants.namespaces.is_empty() {
            namespace = self.request.resource.namespace();
        }

        let labels = labels.into_iter().collect();
        let found = self.request.reader.list(&kind, namespace, &labels).await?;

        let granted = found.iter().filter(|object| match object.namespace() {
            Some(namespace) => self.check_namespace(namespace).is_ok(),
            None => true,
        });

        Ok(granted.map(|object| self.hand_over(object)).collect())
    }

    pub fn motifs(&self) -> Vec<wit::Description> {
        let motifs = self.access.motifs.iter();
        self.record(|case| case["motifs"] = motifs.clone().map(|motif| json!({"name": motif.description().name, "contract": motif.description().contract})).collect());
        motifs.map(|motif| motif.description().into()).collect()
    }

    pub async fn render(
        &mut self,
        name: &str,
        instance: Instance,
        inputs: &str,
    ) -> Result<wit::Plan, Failure> {
        self.check_namespace(&instance.namespace)?;

        let motifs = &self.access.motifs;
        let Some(motif) = motifs.iter().find(|motif| motif.description().name == name) else {
            let hint = if motifs.is_empty() {
                ": the plugin's description must say that it renders motifs"
            } else {
                ""
            };
            return Err(Failure::permanent(format!(
                "no motif `{name}` is loaded{hint}"
            )));
        };

        let inputs = serde_json::from_str(inputs)
            .map_err(|_| Failure::permanent("a motif's inputs must be JSON"))?;
        let request = MotifRequest::within(&self.request, instance, inputs);
        let plan = motif.render(&request).await?;

        self.record_item(
            "renders",
            || json!({"motif": name, "instance": request.instance.name, "plan": plan_json(&plan)}),
        );

        let kinds = motif.description().kinds_for(&request.inputs);
        self.usage.motif_kinds.extend(kinds);
        for planned in &plan.objects {
            if planned.adopt {
                self.usage.adoptions.push(planned.id());
            }
        }

        Ok(plan.into())
    }
}
