//! What is planned for a CR: an `operatorBox` with its imports.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use konsort_domain::{BuiltinKind, Kind, Motif, Outside, Permit, Reconciler, matches_pattern};
use konsort_template::UserNotes;

use super::{
    call::{Call, RemoteCross},
    cast::Cast,
    condition::{Condition, Conditions},
    profiles::Profiles,
    resource::{Block, ForEach, Resource},
    tree::Tree,
};

/// Everything that decides a CR's plan.
#[derive(Default)]
pub struct Logic {
    /// The entry's name.
    pub entry: String,
    /// The namespace for the children of a cluster-scoped CR.
    pub fallback_namespace: String,
    /// The Katalog's own functions.
    pub notes: Arc<UserNotes>,
    /// Built-in and declared presets.
    pub profiles: Arc<Profiles>,
    /// The context roots that any template or condition reads, and each `children.<key>`. An empty
    /// name stands for all.
    pub roots: BTreeSet<String>,
    /// The paths that a `unique` condition tests.
    pub unique_paths: BTreeSet<String>,
    /// Where CRs and children may be.
    pub namespaces: NamespaceGuard,
    /// Conditions without which a CR is left alone.
    pub gates: Vec<Gate>,
    /// Labels for the CR itself.
    pub labels: Tree,
    /// Whether mutation goes before validation.
    pub mutate_first: bool,
    /// Other entries' CRs to read.
    pub cross: Vec<Cross>,
    /// Other objects to read.
    pub lookups: Vec<Lookup>,
    /// The imports in merge order, then the `operatorBox` itself.
    pub parts: Vec<Part>,
    /// Its `patches`.
    pub patches: Vec<super::PatchItem>,
    /// A plugin whose plan is added to the templates' plan, or stands in its place.
    pub plugin: Option<PluginUse>,
    /// When to run again.
    pub requeue: Option<Requeue>,
    /// `onDelete`.
    pub deletion: Option<Deletion>,
    /// What is tidied in a CR's spec before anything reads it.
    pub normalize: Option<Normalize>,
    /// What is added to `.children` for status, and when.
    pub enrich: Vec<(Enrichment, Conditions)>,
    /// Other operators' CRs to read.
    pub remote_cross: Vec<RemoteCross>,
    /// What makes calls. Without it they are skipped.
    pub outside: Option<Arc<dyn Outside>>,
    /// Whether each CR gets the label that protects it from deletion.
    pub deletion_label: Option<DeletionLabel>,
}

/// Whether the label that protects a CR from deletion can be taken off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeletionLabel {
    /// It can.
    Removable,
    /// It cannot.
    Strict,
}

/// `normalize`.
#[derive(Debug)]
pub struct Normalize {
    /// Each path under `spec`, its new value, and its type if one was written.
    pub fields: Vec<(String, Tree, Option<Cast>)>,
    /// Whether templates see what changed.
    pub audits: bool,
}

/// Something that `enrich` adds to children.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Enrichment {
    /// A workload's pods.
    Pods,
    /// The pods behind a Service.
    BackingPods,
    /// A Deployment's ReplicaSets.
    ReplicaSets,
    /// The object that controls a child.
    Owner,
    /// The Warning Events of a child and its pods.
    Warnings,
}

impl Enrichment {
    /// Every spelling.
    pub const NAMES: [(&str, Self); 10] = [
        ("pods", Self::Pods),
        ("pod", Self::Pods),
        ("backingpods", Self::BackingPods),
        ("replicasets", Self::ReplicaSets),
        ("replicaset", Self::ReplicaSets),
        ("owner", Self::Owner),
        ("events", Self::Warnings),
        ("warnings", Self::Warnings),
        ("event", Self::Warnings),
        ("ev", Self::Warnings),
    ];

    /// The built-in kinds that it reads.
    pub fn kinds(self) -> &'static [&'static str] {
        match self {
            Self::Pods | Self::BackingPods => &["Pod"],
            Self::ReplicaSets => &["ReplicaSet"],
            Self::Owner => &[],
            Self::Warnings => &["Event", "Pod"],
        }
    }
}

impl Logic {
    /// Whether any template or condition may read this root of the context.
    pub fn reads(&self, root: &str) -> bool {
        self.roots.contains(root) || self.roots.contains("")
    }

    /// The kinds of object that an item's `restartOn` may mean.
    ///
    /// A bare name is of the kind of the item that has that name. Where none has, it is of either kind.
    pub fn restart_kinds(&self, workload: &Resource) -> Vec<Kind> {
        let named = workload.fields.get("restartOn");
        let makes = |block: Block, name: &Tree| {
            self.resources()
                .any(|item| item.block == block && name.written() == Some(&item.written_name()))
        };

        let mut kinds = Vec::new();
        for (key, block, other) in [
            ("configMaps", Block::ConfigMap, Block::Secret),
            ("secrets", Block::Secret, Block::ConfigMap),
        ] {
            let is_meant = match named {
                Tree::Absent => false,
                Tree::Map(_) => !named.get(key).is_absent(),
                Tree::List(names) => names
                    .iter()
                    .any(|name| makes(block, name) || !makes(other, name)),
                _ => true,
            };
            if is_meant {
                kinds.extend(block.builtin().map(BuiltinKind::to_kind));
            }
        }
        kinds
    }

    /// Every call, those of `cross` too.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        let external = self.parts.iter().flat_map(|part| &part.calls);
        external.chain(self.remote_cross.iter().map(|cross| &cross.call))
    }

    /// Every resource entry, those of `onDelete` too.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        let on_delete = self
            .deletion
            .iter()
            .flat_map(|deletion| &deletion.groups)
            .flat_map(|(_, group)| group);
        self.parts
            .iter()
            .flat_map(|part| &part.resources)
            .chain(on_delete)
    }
}

/// One source of objects, status and rules: an imported Motif, or the `operatorBox`.
#[derive(Default)]
pub struct Part {
    /// Where it was imported, such as `imports[0] (postgres)`. Empty for the `operatorBox`.
    pub label: String,
    /// The imports on the way here, outermost first. Each is filled with the one before as `.inputs`.
    pub bindings: Vec<Arc<Binding>>,
    /// Its resource entries, `onCreate` first.
    pub resources: Vec<Resource>,
    /// The plugin that makes its objects, if it is one.
    pub plugin: Option<MotifPlugin>,
    /// Its status fields.
    pub status: Vec<StatusField>,
    /// Its own status conditions.
    pub conditions: Vec<StatusCondition>,
    /// Its validation rules.
    pub validation: Vec<ValidationRule>,
    /// Its mutation rules.
    pub mutation: Vec<MutationRule>,
    /// Its `external` calls.
    pub calls: Vec<Call>,
}

impl Part {
    /// Whether an import on the way here has a `forEach`.
    pub fn is_repeated(&self) -> bool {
        self.bindings
            .iter()
            .any(|binding| binding.for_each.is_some())
    }

    /// Whether it depends on the CR how often this part applies.
    pub fn is_conditional(&self) -> bool {
        self.is_repeated() || self.bindings.iter().any(|binding| !binding.when.is_empty())
    }

    /// Whether this is the import with this label, or was brought in by it.
    pub fn is_within(&self, import: &str) -> bool {
        self.bindings.iter().any(|binding| binding.import == import)
    }
}

/// The inputs that one import gives.
pub struct Binding {
    /// That import's [`Part::label`].
    pub import: String,
    /// Its `with`, and the defaults of what that leaves out.
    pub with: Tree,
    /// When the import applies.
    pub when: Conditions,
    /// What it is repeated over.
    pub for_each: Option<ForEach>,
}

/// An imported motif plugin.
pub struct MotifPlugin {
    /// The plugin.
    pub motif: Arc<dyn Motif>,
    /// What `uses` calls it: the import's `as`, or else the plugin's name.
    pub name: String,
    /// Its `as`, if that is a template. It is filled in the importer's context.
    pub templated_name: Tree,
    /// The import's `external`, `secretStore` and `remote`, filled in the importer's context.
    pub placement: Tree,
}

/// `hooks` or `constructor`.
pub struct PluginUse {
    /// The plugin.
    pub reconciler: Arc<dyn Reconciler>,
    /// What it may do.
    pub permit: Permit,
    /// Where it was found: a path, a name or an `oci://` reference.
    pub reference: String,
    /// What it may do to what is not its own.
    pub reach: konsort_domain::Reach,
    /// Its `args`.
    pub args: Tree,
    /// Whether the templates win over it where both plan the same thing.
    pub runs_first: bool,
}

/// `allowedNamespaces` and `restrictedNamespaces`.
#[derive(Debug, Default)]
pub struct NamespaceGuard {
    /// Names or patterns. Empty allows all.
    pub allowed: Vec<String>,
    /// Names or patterns, which win over `allowed`.
    pub restricted: Vec<String>,
}

impl NamespaceGuard {
    /// Whether nothing may be done in this namespace.
    pub fn bars(&self, namespace: &str) -> bool {
        let listed = |patterns: &[String]| {
            patterns
                .iter()
                .any(|pattern| matches_pattern(pattern, namespace))
        };

        listed(&self.restricted) || (!self.allowed.is_empty() && !listed(&self.allowed))
    }
}

/// A `preReconcile` gate.
#[derive(Debug)]
pub struct Gate {
    /// What must hold.
    pub when: Conditions,
    /// Whether it opens when its conditions cannot be evaluated.
    pub fails_open: bool,
}

/// One item of `cross`.
#[derive(Debug)]
pub struct Cross {
    /// Its key under `.cross`.
    pub alias: String,
    /// The other entry's kind.
    pub kind: Kind,
    /// `name`, `namespace` and `matchLabels`.
    pub selector: Tree,
    /// Whether that entry has `crossAccess: false`, so that nothing is found.
    pub is_closed: bool,
}

/// One item of `lookup`.
#[derive(Debug)]
pub struct Lookup {
    /// Its key under `.lookup`.
    pub alias: String,
    /// The object's kind.
    pub kind: Kind,
    /// Its name.
    pub name: Tree,
    /// Its namespace.
    pub namespace: Tree,
}

/// `requeue`.
#[derive(Debug)]
pub struct Requeue {
    /// A duration.
    pub after: Tree,
    /// When it applies.
    pub when: Conditions,
}

/// `onDelete`.
#[derive(Debug)]
pub struct Deletion {
    /// Named groups. In each, Jobs run to their end, and then the other objects are deleted.
    pub groups: Vec<(String, Vec<Resource>)>,
    /// How long all groups may take before the CR's status says that they are stuck.
    pub timeout: Duration,
}

/// One item of `status.fields`.
#[derive(Debug)]
pub struct StatusField {
    /// Keys under `status`, joined by dots.
    pub path: String,
    /// The value.
    pub value: Tree,
    /// Its `type`, if one was written.
    pub cast: Option<Cast>,
    /// When it is written.
    pub when: Conditions,
    /// Whether it is emptied otherwise.
    pub clear_on_false: bool,
}

/// One item of `status.conditions`.
#[derive(Debug)]
pub struct StatusCondition {
    /// Its `type`.
    pub kind: String,
    /// When it is `True`.
    pub when: Conditions,
    /// Its `reason`, whether it is true or false.
    pub reason: Tree,
    /// Its `message`, whether it is true or false.
    pub message: Tree,
}

impl StatusCondition {
    /// Whether Kubernetes allows this as a condition's `reason`.
    pub fn is_valid_reason(reason: &str) -> bool {
        reason.len() <= 1024
            && reason.starts_with(|c: char| c.is_ascii_alphabetic())
            && !reason.ends_with([',', ':'])
            && reason
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_,:".contains(c))
    }
}

/// Something that must be true of a CR.
#[derive(Debug)]
pub struct ValidationRule {
    /// What must be true.
    pub requirement: Condition,
    /// When the rule applies.
    pub when: Conditions,
    /// What to say when it is not.
    pub message: Tree,
    /// The key of an intent that it is about.
    pub link: Option<String>,
    /// Whether it only warns.
    pub warns: bool,
    /// Whether it runs in a reconcile, and not only at admission.
    pub on_reconcile: bool,
}

/// A default or an override for a CR's field.
#[derive(Debug)]
pub struct MutationRule {
    /// The dotted path.
    pub field: Tree,
    /// The value.
    pub value: Tree,
    /// Whether it replaces a value that is set.
    pub overrides: bool,
    /// Its `valueType`, for where the CRD's schema does not say.
    pub cast: Option<Cast>,
    /// When the rule applies.
    pub when: Conditions,
    /// Whether it runs in a reconcile, and not only at admission.
    pub on_reconcile: bool,
}
