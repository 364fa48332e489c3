//! Runs a plugin natively, under `cargo test`.

mod case;

use std::{cell::RefCell, collections::BTreeMap, rc::Rc, time::SystemTime};

use konsort_contract::OCCASIONAL_KINDS;
use serde_json::{Map, Value, json};

use crate::{
    about::{About, Kind, schema_of},
    error::{Error, Result},
    host::{Host, HttpRequest, HttpResponse},
    instance::Instance,
    plan::{Object, Plan},
    plugin::{Motif, Reconciler},
    request::{Mode, MotifRequest, Request, parse},
};

type Responder = Rc<dyn Fn(&HttpRequest) -> Result<HttpResponse>>;
type Renderer = fn(&Harness, &Instance, &Value) -> Result<Plan>;

/// A CR and the world around it. It checks no grants.
#[derive(Clone)]
pub struct Harness {
    resource: Value,
    inputs: Value,
    children: Vec<Value>,
    others: Vec<Value>,
    files: BTreeMap<String, Vec<u8>>,
    motifs: Vec<(About, Renderer)>,
    responder: Option<Responder>,
    calls: Rc<RefCell<Vec<HttpRequest>>>,
    now: SystemTime,
    /// The case that it was loaded from, or null.
    case: Value,
}

impl Harness {
    /// A CR of this name, in the namespace `default`, at the start of 1970.
    pub fn new(name: &str) -> Self {
        Self {
            resource: json!({"metadata": {"name": name, "namespace": "default", "generation": 1}}),
            inputs: json!({}),
            children: Vec::new(),
            others: Vec::new(),
            files: BTreeMap::new(),
            motifs: Vec::new(),
            responder: None,
            calls: Rc::default(),
            now: SystemTime::UNIX_EPOCH,
            case: Value::Null,
        }
    }

    /// Merges fields into the CR.
    #[must_use]
    pub fn resource(self, fields: Value) -> Self {
        Self {
            resource: Object::from(&self.resource).merge(fields).manifest,
            ..self
        }
    }

    /// Merges fields into the CR's spec.
    #[must_use]
    pub fn spec(self, spec: Value) -> Self {
        self.resource(json!({"spec": spec}))
    }

    /// Sets a motif's inputs, or a reconciler's `args`.
    #[must_use]
    pub fn inputs(self, inputs: Value) -> Self {
        Self { inputs, ..self }
    }

    /// Merges fields into a child, or adds it.
    #[must_use]
    pub fn child(mut self, child: Value) -> Self {
        let is_same = |known: &&mut Value| {
            known["kind"] == child["kind"] && known["metadata"]["name"] == child["metadata"]["name"]
        };
        match self.children.iter_mut().find(is_same) {
            Some(known) => *known = Object::from(&*known).merge(child).manifest,
            None => self.children.push(child),
        }

        self
    }

    /// The world after `plan`: its objects and those retained are the children, and its status is the CR's.
    #[must_use]
    pub fn after(mut self, plan: &Plan) -> Self {
        let is_planned = |child: &Value| {
            let kind = child["kind"].as_str().unwrap_or_default();
            let name = child["metadata"]["name"].as_str().unwrap_or_default();
            plan.find(kind, name).is_some()
        };

        self.children.retain(|child| {
            is_planned(child)
                || child["metadata"]["annotations"]["konsort.dev/lifetime"] == "retained"
        });

        for object in &plan.objects {
            let lifetime = if object.retain {
                json!({"metadata": {"annotations": {"konsort.dev/lifetime": "retained"}}})
            } else {
                json!({})
            };
            self = self.child(object.clone().merge(lifetime).manifest);
        }

        if plan.status.is_null() {
            self
        } else {
            self.resource(json!({"status": plan.status}))
        }
    }

    /// Adds an object that can be read.
    #[must_use]
    pub fn object(mut self, object: Value) -> Self {
        self.others.push(object);
        self
    }

    /// Adds a file that can be read.
    #[must_use]
    pub fn file(mut self, path: &str, contents: impl Into<Vec<u8>>) -> Self {
        self.files.insert(path.into(), contents.into());
        self
    }

    /// Adds a motif that a reconciler can render.
    #[must_use]
    pub fn motif<M: Motif>(mut self) -> Self {
        self.motifs.push((M::about(), Self::render_instance::<M>));
        self
    }

    /// Answers HTTP requests.
    #[must_use]
    pub fn http(self, responder: impl Fn(&HttpRequest) -> Result<HttpResponse> + 'static) -> Self {
        Self {
            responder: Some(Rc::new(responder)),
            ..self
        }
    }

    /// Sets the time.
    #[must_use]
    pub fn at(self, now: SystemTime) -> Self {
        Self { now, ..self }
    }

    /// The HTTP requests so far.
    pub fn calls(&self) -> Vec<HttpRequest> {
        self.calls.borrow().clone()
    }

    /// Renders a motif, as an import with no `as`.
    pub fn render<M: Motif>(&self) -> Result<Plan> {
        let metadata = |key: &str| self.resource["metadata"][key].as_str().unwrap_or_default();

        self.render_instance::<M>(
            &Instance::new(metadata("name"), &M::about().name, metadata("namespace")),
            &self.inputs,
        )
    }

    fn render_instance<M: Motif>(&self, instance: &Instance, inputs: &Value) -> Result<Plan> {
        let request = MotifRequest {
            instance: instance.clone(),
            last_inputs: None,
            owner: self.resource.clone(),
            annotations: self.resource["metadata"]["annotations"].clone(),
            children: self.children.clone(),
            now: self.now,
            mode: Mode::Live,
        };

        let plan = parse::<M>("inputs", inputs)?.render(&request)?.checked()?;

        let mut kinds = M::about().kinds;
        let schema = schema_of::<M>();
        for input in inputs.as_object().into_iter().flat_map(Map::keys) {
            let occasional = schema["properties"][input][OCCASIONAL_KINDS].as_array();
            for kind in occasional.into_iter().flatten() {
                let text = |key: &str| kind[key].as_str().unwrap_or_default();
                kinds.push(Kind::dynamic(text("apiVersion"), text("kind")));
            }
        }
        for object in &plan.objects {
            if !kinds.iter().any(|kind| kind.describes(&object.manifest)) {
                return Err(Error::permanent(format!(
                    "`about` does not say that it makes {}",
                    object.manifest["kind"]
                )));
            }
        }

        Ok(plan)
    }

    /// Reconciles the CR.
    pub fn reconcile<R: Reconciler>(&self) -> Result<Plan> {
        let reconciler: R = parse("args", &self.inputs)?;
        reconciler.reconcile(&self.request()?)?.checked()
    }

    /// Finalizes the CR.
    pub fn finalize<R: Reconciler>(&self) -> Result<Plan> {
        if !R::about().finalizes {
            return Err(Error::permanent(
                "the host would never call `finalize`: add `.finalizes()` to `about`",
            ));
        }

        let reconciler: R = parse("args", &self.inputs)?;
        reconciler.finalize(&self.request()?)?.checked()
    }

    fn request<Spec: serde::de::DeserializeOwned>(&self) -> Result<Request<Spec>> {
        Request::new(
            self.resource.clone(),
            self.children.iter().map(Value::to_string).collect(),
            self.now,
            Mode::Live,
            Rc::new(self.clone()),
        )
    }
}

impl Host for Harness {
    fn get(&self, kind: &Kind, namespace: Option<&str>, name: &str) -> Result<Option<Value>> {
        let mut all = self.list(kind, namespace, &[])?.into_iter();
        Ok(all.find(|object| object["metadata"]["name"] == name))
    }

    fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        labels: &[(&str, &str)],
    ) -> Result<Vec<Value>> {
        let matches = |object: &&Value| {
            let metadata = &object["metadata"];
            let is_in_namespace = match (namespace, metadata["namespace"].as_str()) {
                (Some(wanted), Some(own)) => wanted == own,
                _ => true,
            };

            kind.describes(object)
                && is_in_namespace
                && labels
                    .iter()
                    .all(|&(key, value)| metadata["labels"][key] == value)
        };

        Ok(self.others.iter().filter(matches).cloned().collect())
    }

    fn http(&self, request: HttpRequest) -> Result<HttpResponse> {
        self.calls.borrow_mut().push(request.clone());
        match &self.responder {
            Some(responder) => responder(&request),
            None => Err(Error::permanent("the harness has no `http` responder")),
        }
    }

    fn read_file(&self, path: &str) -> Result<Vec<u8>> {
        self.files
            .get(path)
            .cloned()
            .ok_or_else(|| Error::permanent(format!("the harness has no file {path}")))
    }

    fn read_folder(&self, path: &str) -> Result<Vec<String>> {
        if let Some(names) = self.case["folders"].get(path) {
            return parse("folders", names);
        }
        let prefix = format!("{}/", path.trim_end_matches('/'));
        let mut names = Vec::new();
        for file in self.files.keys() {
            if let Some(inside) = file.strip_prefix(&prefix) {
                let (name, _) = inside.split_once('/').unwrap_or((inside, ""));
                names.push(name.to_owned());
            }
        }

        names.dedup();
        Ok(names)
    }

    fn motifs(&self) -> Vec<About> {
        let added = self.motifs.iter().map(|(about, _)| about.clone());
        added.chain(self.recorded_motifs()).collect()
    }

    fn render(&self, motif: &str, instance: &Instance, inputs: &Value) -> Result<Plan> {
        match self.motifs.iter().find(|(about, _)| about.name == motif) {
            Some((_, render)) => render(self, instance, inputs),
            None => self.recorded_render(motif, instance),
        }
    }
}
