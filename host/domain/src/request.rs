//! What a reconciler is given.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    Dependency, Effects, Failure, Index, Kind, Manifest, ObjectId, Schema, compressed::Compressed,
    redact,
};

/// Labels that an object must all have.
pub type Labels = BTreeMap<String, String>;

/// One CR, and the world around it.
#[derive(Clone)]
pub struct Request {
    /// The custom resource.
    pub resource: Arc<Value>,
    /// The schema of its CRD, where that is known.
    pub schema: Arc<Schema>,
    /// A plugin's `args`, rendered for this CR.
    pub args: Value,
    /// What earlier plans have led to.
    pub progress: Arc<Progress>,
    /// The time. Reconcilers read no other clock.
    pub now: Timestamp,
    /// What the plan is for.
    pub mode: Mode,
    /// Other objects.
    pub reader: Arc<dyn Reader>,
}

impl Request {
    /// The children that exist, oldest first.
    pub fn children(&self) -> &[Arc<Child>] {
        self.progress.note_read();
        self.progress.peek()
    }

    /// The child with this identity, if it exists.
    pub fn child(&self, id: &ObjectId) -> Option<&Arc<Child>> {
        self.progress.note_read();
        self.progress.find(id)
    }
}

/// Judges a live child in place of the usual rules. `Err` says what is unmet, and holds no Secret's value.
pub type ReadyRule = Arc<dyn Fn(&Value) -> Result<(), String> + Send + Sync>;

/// A CR's children, and whether a planner has read them or the CR's status.
///
/// Those are what carrying out a plan changes. So a plan that rests on neither need not be made again after its writes.
///
/// It also carries a planner's [`ReadyRule`]s, [`Dependency`]s and [`Effects`] back to the host, so it serves one plan only.
pub struct Progress {
    children: Vec<Arc<Child>>,
    /// The same, sorted by identity when one is first looked up.
    by_id: OnceLock<Vec<Arc<Child>>>,
    was_read: AtomicBool,
    ready_rules: Mutex<BTreeMap<ObjectId, ReadyRule>>,
    dependencies: OnceLock<Vec<Dependency>>,
    effects: Mutex<Effects>,
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Progress")
            .field("children", &self.children)
            .field("was_read", &self.was_read)
            .finish_non_exhaustive()
    }
}

impl Progress {
    /// The progress of a CR with these children, oldest first.
    pub fn new(children: Vec<Arc<Child>>) -> Arc<Self> {
        Arc::new(Self {
            children,
            by_id: OnceLock::new(),
            was_read: AtomicBool::new(false),
            ready_rules: Mutex::default(),
            dependencies: OnceLock::new(),
            effects: Mutex::default(),
        })
    }

    /// The children, for a caller that knows better whether the plan rests on them.
    pub fn peek(&self) -> &[Arc<Child>] {
        &self.children
    }

    fn find(&self, id: &ObjectId) -> Option<&Arc<Child>> {
        let sorted = self.by_id.get_or_init(|| {
            let mut sorted = self.children.clone();
            sorted.sort_by(|a, b| a.id.cmp(&b.id));
            sorted
        });

        let at = sorted.binary_search_by(|child| child.id.cmp(id)).ok()?;
        sorted.get(at)
    }

    /// Records that the plan rests on the children or on the status.
    pub fn note_read(&self) {
        self.was_read.store(true, Ordering::Relaxed);
    }

    /// Whether the plan rests on the children or on the status.
    pub fn was_read(&self) -> bool {
        self.was_read.load(Ordering::Relaxed)
    }

    /// Says how one child is to be judged, once the plan has been carried out.
    pub fn set_ready_rule(&self, id: ObjectId, rule: ReadyRule) {
        let mut rules = self
            .ready_rules
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        rules.insert(id, rule);
    }

    /// The rule that the planner gave for this child, if it gave one.
    pub fn ready_rule(&self, id: &ObjectId) -> Option<ReadyRule> {
        let rules = self
            .ready_rules
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        rules.get(id).cloned()
    }

    /// Says which of the plan's objects wait for which. Only the first call counts.
    pub fn set_dependencies(&self, dependencies: Vec<Dependency>) {
        self.dependencies.get_or_init(|| dependencies);
    }

    /// What this plan leads to besides its objects.
    pub fn effects(&self) -> MutexGuard<'_, Effects> {
        self.effects.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Which of the plan's objects wait for which.
    pub fn dependencies(&self) -> &[Dependency] {
        self.dependencies.get().map_or(&[], Vec::as_slice)
    }
}

/// What a plan is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It will be carried out.
    Live,
    /// It is tried against a cluster, with no side effects.
    Shadow,
    /// There is no cluster.
    Offline,
}

/// An observed child. Most reconciles never look inside one, so it stays compressed until asked for.
#[derive(Debug)]
pub struct Child {
    /// Its identity.
    pub id: ObjectId,
    json: Compressed,
}

impl Child {
    /// Packs an object.
    pub fn new(object: &Value) -> Self {
        Self::packed(
            object.id(),
            &String::from_utf8(object.to_bytes()).unwrap_or_default(),
        )
    }

    /// An object that is JSON text already.
    pub fn packed(id: ObjectId, json: &str) -> Self {
        Self {
            id,
            json: Compressed::new(json),
        }
    }

    /// The whole object, with a Secret's values.
    pub fn unpack(&self) -> Value {
        serde_json::from_str(&self.json.text()).unwrap_or_default()
    }

    /// The object without a Secret's values.
    pub fn redacted(&self) -> Value {
        let mut object = self.unpack();
        redact(&mut object);
        object
    }

    /// [`redacted`](Self::redacted), as JSON text.
    pub fn redacted_json(&self) -> String {
        if self.id.is_secret() {
            self.redacted().to_string()
        } else {
            self.json.text()
        }
    }
}

/// Reads objects other than the CR and its children. A change to what was read requeues the CR.
#[async_trait]
pub trait Reader: Send + Sync {
    /// One object. `None` means that it is confirmed absent.
    async fn get(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Arc<Value>>, Failure>;

    /// The objects that have all of `labels`, in one namespace or in all, sorted by namespace and name.
    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        labels: &Labels,
    ) -> Result<Vec<Arc<Value>>, Failure>;

    /// The objects that have all of `keys` in an index, in the order of [`list`](Self::list).
    ///
    /// A reader that keeps no index looks at every object.
    async fn find(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        index: &Index,
        keys: &[String],
    ) -> Result<Vec<Arc<Child>>, Failure> {
        let all = self.list(kind, namespace, &Labels::new()).await?;
        Ok(index.search(&all, keys))
    }

    /// A Secret that the Katalog names, by default in the host's own namespace. It is neither cached nor followed.
    async fn granted_secret(
        &self,
        _namespace: Option<&str>,
        _name: &str,
    ) -> Result<Option<Value>, Failure> {
        Ok(None)
    }

    /// Whether objects of this kind live in namespaces.
    async fn is_namespaced(&self, kind: &Kind) -> Result<bool, Failure>;

    /// The `metrics` and `health` of a Katalog entry, or null if it is not running.
    fn vitals(&self, entry: &str) -> Value;
}
