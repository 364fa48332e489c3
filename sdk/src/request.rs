//! What a plugin is given.

use std::{
    cell::{Cell, OnceCell},
    rc::Rc,
    time::SystemTime,
};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    about::{About, Kind},
    error::{Error, Result},
    host::{Host, HttpRequest, HttpResponse},
    instance::Instance,
    plan::Plan,
};

/// What a plan is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// It will be carried out.
    #[default]
    Live,
    /// It is only tried. HTTP is refused, but for reads that its grant allows.
    Shadow,
    /// There is no cluster. HTTP is refused.
    Offline,
}

/// Reads `value` as a type. Null is an empty map, so that defaults apply. An error names `what`, and the key.
pub fn parse<T: DeserializeOwned>(what: &str, value: &Value) -> Result<T> {
    let read = |value: &Value| serde_path_to_error::deserialize(value);
    let parsed = match value {
        // A type that is no map, such as `()`, may take the null itself.
        Value::Null => match read(&json!({})) {
            Ok(defaults) => Ok(defaults),
            Err(error) => read(value).map_err(|_| error),
        },
        _ => read(value),
    };

    parsed.map_err(|error| Error::permanent(error).during(what))
}

fn find<'a>(children: &'a [Value], kind: &Kind, name: &str) -> Option<&'a Value> {
    children
        .iter()
        .find(|child| kind.describes(child) && child["metadata"]["name"] == name)
}

/// One CR, and the world around it.
#[non_exhaustive]
pub struct Request<Spec> {
    /// The CR's name.
    pub name: String,
    /// Its namespace, unless it is cluster-scoped.
    pub namespace: Option<String>,
    /// Its `spec`.
    pub spec: Spec,
    /// The time. A plugin has no other clock.
    pub now: SystemTime,
    /// What the plan is for.
    pub mode: Mode,
    resource: Value,
    has_read_status: Cell<bool>,
    /// JSON text, parsed on first use.
    raw_children: Vec<String>,
    children: OnceCell<Vec<Value>>,
    host: Rc<dyn Host>,
}

impl<Spec: DeserializeOwned> Request<Spec> {
    pub(crate) fn new(
        resource: Value,
        raw_children: Vec<String>,
        now: SystemTime,
        mode: Mode,
        host: Rc<dyn Host>,
    ) -> Result<Self> {
        let metadata = |key: &str| resource["metadata"][key].as_str().map(String::from);

        Ok(Self {
            name: metadata("name").unwrap_or_default(),
            namespace: metadata("namespace"),
            spec: parse("spec", &resource["spec"])?,
            resource,
            has_read_status: Cell::new(false),
            raw_children,
            children: OnceCell::new(),
            now,
            mode,
            host,
        })
    }
}

impl<Spec> Request<Spec> {
    /// The CR's `metadata`.
    pub fn metadata(&self) -> &Value {
        &self.resource["metadata"]
    }

    /// The whole CR.
    pub fn resource(&self) -> &Value {
        self.has_read_status.set(true);
        &self.resource
    }

    /// The CR's status, as the last plans left it.
    pub fn status<T: DeserializeOwned>(&self) -> Result<T> {
        parse("status", &self.resource()["status"])
    }

    /// The children that exist, oldest first. Secrets come without their values.
    pub fn children(&self) -> &[Value] {
        let parse_child = |text: &String| serde_json::from_str(text).unwrap_or_default();
        self.children
            .get_or_init(|| self.raw_children.iter().map(parse_child).collect())
    }

    /// The child with this kind and name, if it exists.
    pub fn child(&self, kind: &Kind, name: &str) -> Option<&Value> {
        find(self.children(), kind, name)
    }

    /// Whether nothing has been read that carrying out a plan changes.
    pub(crate) fn is_stateless(&self) -> bool {
        !self.has_read_status.get() && self.children.get().is_none()
    }

    /// Reads an object, in the CR's namespace unless one is given. Needs `grants.read`.
    ///
    /// A change to it requeues the CR.
    pub fn get(&self, kind: &Kind, namespace: Option<&str>, name: &str) -> Result<Option<Value>> {
        self.host
            .get(kind, namespace.or(self.namespace.as_deref()), name)
    }

    /// Reads the objects that have all of `labels`, in one namespace or in all that are granted.
    pub fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        labels: &[(&str, &str)],
    ) -> Result<Vec<Value>> {
        self.host.list(kind, namespace, labels)
    }

    /// Calls an HTTP API. Needs `grants.http`. Any status is a response, and not an error.
    pub fn http(&self, request: HttpRequest) -> Result<HttpResponse> {
        self.host.http(request)
    }

    /// Reads a file, by a path that starts with a folder of `grants.files`.
    pub fn read_file(&self, path: &str) -> Result<Vec<u8>> {
        self.host.read_file(path)
    }

    /// The names in a granted folder, sorted.
    pub fn read_folder(&self, path: &str) -> Result<Vec<String>> {
        self.host.read_folder(path)
    }

    /// The motifs that the host has loaded. There are none without [`About::renders_motifs`].
    pub fn motifs(&self) -> Vec<About> {
        self.host.motifs()
    }

    /// Renders one of [`motifs`](Self::motifs). Add the result to your plan with [`Plan::and`].
    pub fn render(&self, motif: &str, instance: &Instance, inputs: &Value) -> Result<Plan> {
        self.host.render(motif, instance, inputs)
    }
}

/// One instance of a motif, and what exists of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MotifRequest {
    /// The instance to render.
    pub instance: Instance,
    /// The inputs of its objects that exist, if there are any.
    pub last_inputs: Option<Value>,
    /// The CR's `apiVersion`, `kind`, and name, namespace and UID.
    pub owner: Value,
    /// Those of the CR's annotations by which a person [asks](konsort_contract::annotations::REQUESTS) for something.
    pub annotations: Value,
    /// Its objects, retained ones too. Secrets come without their values.
    pub children: Vec<Value>,
    /// The time.
    pub now: SystemTime,
    /// What the plan is for.
    pub mode: Mode,
}

impl MotifRequest {
    /// The instance's object with this kind and name, if it exists.
    pub fn child(&self, kind: &Kind, name: &str) -> Option<&Value> {
        find(&self.children, kind, name)
    }
}
