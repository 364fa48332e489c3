//! The rights that a revision needs. `generate rbac` grants exactly these, and a host checks that it has them.

mod gateway;
mod reach;
mod roles;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use konsort_domain::{BuiltinKind, Kind, marks};
use konsort_katalog::model::{Block, Credential, Logic};

use crate::{program::Program, revision::Revision};

const READ: &[&str] = &["get", "list", "watch"];
const FOLLOW: &[&str] = &["list", "watch"];
const WRITE: &[&str] = &["create", "patch", "delete"];

/// Where a right is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// On a cluster-scoped kind.
    Cluster,
    /// Wherever there are CRs: in every namespace, or with `--namespace` in that one.
    Work,
    /// In the host's own namespace.
    Home,
}

/// One verb on one resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Right {
    /// Where.
    pub scope: Scope,
    /// The API group.
    pub group: String,
    /// The resource, with any subresource after a slash.
    pub resource: String,
    /// The one object that it is needed for, if there is only one.
    pub name: Option<String>,
    /// The verb.
    pub verb: String,
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (resource, part) = self
            .resource
            .split_at(self.resource.find('/').unwrap_or(self.resource.len()));
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(f, "{} {resource}{dot}{}{part}", self.verb, self.group)?;
        match &self.name {
            Some(name) => write!(f, " named {name}"),
            None => Ok(()),
        }
    }
}

/// How a host runs, as far as its rights depend on that.
#[derive(Clone, Copy, Debug)]
pub struct Setting<'a> {
    /// The one namespace that it works in.
    pub namespace: Option<&'a str>,
    /// Whether it holds a Lease.
    pub elects: bool,
    /// Whether it serves webhooks.
    pub serves_webhooks: bool,
    /// The Secret of their certificate, if someone else makes it.
    pub given_secret: Option<&'a str>,
}

/// How a cluster serves a kind.
#[derive(Clone, Debug)]
pub struct ServedAs {
    /// Its resource name.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
}

/// A set of rights.
#[derive(Clone, Debug, Default)]
pub struct Rights {
    /// The rights.
    pub all: BTreeSet<Right>,
    /// Where they are wider than they look, or cannot be known.
    pub warnings: BTreeSet<String>,
    /// What is known of each kind. The rest are guessed from their names.
    served: BTreeMap<Kind, ServedAs>,
    is_confined: bool,
}

fn builtin(name: &str) -> Kind {
    BuiltinKind::named(name).map_or_else(|| Kind::new("v1", name), BuiltinKind::to_kind)
}

impl Rights {
    /// All that a host needs to run a revision.
    pub fn of(revision: &Revision, setting: Setting) -> Self {
        Self::in_cluster(revision, setting, BTreeMap::new())
    }

    /// Like [`of`](Self::of), in a cluster that is known to serve some kinds in this way.
    pub fn in_cluster(
        revision: &Revision,
        setting: Setting,
        served: BTreeMap<Kind, ServedAs>,
    ) -> Self {
        let mut rights = Self {
            served,
            is_confined: setting.namespace.is_some(),
            ..Self::default()
        };
        for program in &revision.programs {
            rights.learn(program);
        }
        for program in &revision.programs {
            rights.add_essentials(program);
            rights.add_surroundings(program);
        }
        rights.add_gateway(revision);
        rights.add_own_objects(&revision.name, setting);
        rights
    }

    /// The rights without which `new` would fail, and that `old` did without.
    pub fn added(
        new: &Program,
        old: Option<&Program>,
        namespace: Option<&str>,
        served: BTreeMap<Kind, ServedAs>,
    ) -> Vec<Right> {
        let mut had = Self {
            served,
            is_confined: namespace.is_some(),
            ..Self::default()
        };
        had.learn(new);
        let mut needed = had.clone();
        needed.add_essentials(new);
        if let Some(old) = old {
            had.add_essentials(old);
        }
        needed.all.difference(&had.all).cloned().collect()
    }

    /// Adds the rights to prune the children of a kind that is no longer planned.
    pub fn add_pruning(&mut self, kind: &Kind) {
        self.grant_kind(kind, "", &[FOLLOW, &["delete"]].concat());
    }

    /// Adds the rights of a host with `--shards`. Each replica's Lease has a name of its own, so none can be named.
    pub fn add_shards(&mut self) {
        let verbs = ["list", "create", "patch", "delete"];
        self.grant_all(Scope::Home, "coordination.k8s.io", "leases", &verbs);
    }

    /// The rights for the host's records, Events, Lease and webhooks.
    fn add_own_objects(&mut self, katalog: &str, setting: Setting) {
        let name = marks::operator_name(katalog);
        for record in ["state", "revision"] {
            // An apply that creates is checked under the object's name, unlike a POST.
            self.grant_one(
                Scope::Home,
                "",
                "configmaps",
                &format!("{name}-{record}"),
                &["get", "create", "patch"],
            );
        }
        // Standbys follow the accepted revision through this, and the leader hears of commands.
        self.grant_one(
            Scope::Home,
            "",
            "configmaps",
            &format!("{name}-state"),
            FOLLOW,
        );
        // The Control Center shows a CR's Events.
        self.grant_all(Scope::Work, "", "events", &["create", "list"]);

        if setting.elects {
            self.grant_one(
                Scope::Home,
                "coordination.k8s.io",
                "leases",
                &name,
                &["get", "patch"],
            );
            self.grant_all(Scope::Home, "coordination.k8s.io", "leases", &["create"]);
        }

        if setting.serves_webhooks {
            let own_secret = marks::webhook_secret_name(katalog);
            self.grant_one(
                Scope::Home,
                "",
                "secrets",
                setting.given_secret.unwrap_or(&own_secret),
                READ,
            );
            if setting.given_secret.is_none() {
                self.grant_one(
                    Scope::Home,
                    "",
                    "secrets",
                    &own_secret,
                    &["create", "patch"],
                );
            }
            let name = marks::cluster_wide_name(katalog, setting.namespace);
            for resource in [
                "mutatingwebhookconfigurations",
                "validatingwebhookconfigurations",
            ] {
                self.grant_one(
                    Scope::Cluster,
                    "admissionregistration.k8s.io",
                    resource,
                    &name,
                    &[READ, &["patch"]].concat(),
                );
            }
        }
    }

    fn learn(&mut self, program: &Program) {
        let entry = &program.entry;
        let served = ServedAs {
            plural: entry.plural.clone(),
            namespaced: entry.namespaced,
        };
        self.served.entry(entry.kind.clone()).or_insert(served);
    }

    fn grant_all(&mut self, scope: Scope, group: &str, resource: &str, verbs: &[&str]) {
        self.grant(scope, group, resource, None, verbs);
    }

    fn grant_one(&mut self, scope: Scope, group: &str, resource: &str, name: &str, verbs: &[&str]) {
        self.grant(scope, group, resource, Some(name), verbs);
    }

    fn grant(
        &mut self,
        scope: Scope,
        group: &str,
        resource: &str,
        name: Option<&str>,
        verbs: &[&str],
    ) {
        let right = |&verb: &&str| Right {
            scope,
            group: group.into(),
            resource: resource.into(),
            name: name.map(Into::into),
            verb: verb.into(),
        };
        self.all.extend(verbs.iter().map(right));
    }

    /// `part` is empty, or a subresource with its slash.
    fn grant_kind(&mut self, kind: &Kind, part: &str, verbs: &[&str]) {
        let guess = || ServedAs {
            plural: kind.plural(),
            namespaced: kind.builtin().is_none_or(|known| known.namespaced),
        };
        let ServedAs { plural, namespaced } = self.served.get(kind).cloned().unwrap_or_else(guess);
        let scope = if namespaced {
            Scope::Work
        } else {
            Scope::Cluster
        };
        self.grant_all(scope, kind.group(), &format!("{plural}{part}"), verbs);
    }

    /// A host that is confined to one namespace makes no other.
    fn child_kinds(&self, program: &Program) -> Vec<Kind> {
        program
            .kinds()
            .into_iter()
            .filter(|kind| !self.is_confined || *kind != builtin("Namespace"))
            .collect()
    }

    /// The rights without which an entry's reconciles fail.
    fn add_essentials(&mut self, program: &Program) {
        let entry = &program.entry;
        self.grant_kind(&entry.kind, "", &[READ, &["patch"]].concat());
        if entry.status.enabled {
            self.grant_kind(&entry.kind, "/status", &["patch"]);
        }
        for watch in &entry.watches {
            self.grant_kind(&watch.kind, "", FOLLOW);
        }
        for kind in self.child_kinds(program) {
            self.grant_kind(&kind, "", &[READ, WRITE].concat());
        }

        for logic in entry.all_logic() {
            for kind in read_kinds(logic) {
                self.grant_kind(&kind, "", READ);
            }
            self.add_roles(logic);
            self.add_reach(logic);
            for custom in logic
                .resources()
                .filter(|resource| resource.block == Block::Custom)
            {
                match custom.kind() {
                    Some(_) if custom.fields.get("status").is_absent() => {}
                    Some(kind) => self.grant_kind(&kind, "/status", &["patch"]),
                    None => {
                        self.warnings.insert(format!(
                        "{}: {} takes its kind from a template, so grant the rights for that kind yourself",
                        entry.name, custom.label));
                    }
                }
            }
        }
    }

    /// The rights with which it also sees what bears on its work.
    fn add_surroundings(&mut self, program: &Program) {
        let entry = &program.entry;
        let kinds = self.child_kinds(program);
        if entry.kind.builtin().is_none() && !self.is_confined {
            let name = format!("{}.{}", entry.plural, entry.kind.group());
            self.grant_one(
                Scope::Cluster,
                "apiextensions.k8s.io",
                "customresourcedefinitions",
                &name,
                FOLLOW,
            );
        }
        if entry
            .conversion
            .as_ref()
            .is_some_and(|conversion| conversion.updates_crd)
        {
            let name = format!("{}.{}", entry.plural, entry.kind.group());
            let verbs = [READ, &["patch"]].concat();
            self.grant_one(
                Scope::Cluster,
                "apiextensions.k8s.io",
                "customresourcedefinitions",
                &name,
                &verbs,
            );
        }
        for logic in entry.all_logic().filter(|logic| logic.reads("children")) {
            for name in logic
                .enrich
                .iter()
                .flat_map(|(enrichment, _)| enrichment.kinds())
            {
                self.grant_kind(&builtin(name), "", FOLLOW);
            }
        }
        for kind in program.occasional_kinds() {
            self.grant_kind(&kind, "", &[READ, WRITE].concat());
        }
        if !kinds.is_empty() {
            // Some clusters ask for this before they accept `blockOwnerDeletion`.
            self.grant_kind(&entry.kind, "/finalizers", &["update"]);
        }
        if kinds
            .iter()
            .any(|kind| kind.group() == "apps" && kind.kind != "DaemonSet")
        {
            self.grant_kind(&builtin("HorizontalPodAutoscaler"), "", FOLLOW);
        }
        if kinds
            .iter()
            .any(|kind| kind.group() == "apps" || *kind == builtin("Job"))
        {
            // To say why a workload is not ready.
            self.grant_kind(&builtin("Pod"), "", FOLLOW);
        }
        if entry.rollout.steps.is_some() && kinds.contains(&builtin("StatefulSet")) {
            // Kubernetes does not replace a StatefulSet's broken pod when its spec goes back.
            self.grant_kind(&builtin("Pod"), "", &["delete"]);
        }
        if kinds.contains(&builtin("Namespace")) {
            self.grant_kind(&builtin("PersistentVolumeClaim"), "", FOLLOW);
        }
        if program
            .plugins()
            .iter()
            .any(|plugin| plugin.contract.is_some())
        {
            // A connection Secret is taken over only once its ExternalSecret has gone.
            self.grant_kind(&konsort_domain::external_secret_kind(), "", READ);
        }
    }
}

/// Every kind that a program plans, watches or reads.
pub fn kinds_used_by(program: &Program) -> Vec<Kind> {
    let mut kinds = program.kinds();
    kinds.extend(program.entry.watches.iter().map(|watch| watch.kind.clone()));
    kinds.extend(
        program
            .entry
            .all_logic()
            .flat_map(|logic| read_kinds(logic)),
    );
    kinds
}

/// The kinds that some logic reads, besides its CRs and their children.
fn read_kinds(logic: &Logic) -> Vec<Kind> {
    let granted = logic
        .plugin
        .iter()
        .flat_map(|plugin| plugin.permit.grants.read.iter().cloned());
    let reads_slices = logic
        .roots
        .iter()
        .any(|root| root.starts_with("children.endpointslice"));
    let crossed = logic.cross.iter().map(|cross| cross.kind.clone());
    let reads_secrets = logic
        .calls()
        .any(|call| matches!(call.credential, Some((_, Credential::Secret(_)))));
    granted
        .chain(crossed)
        .chain(reach::patched_kinds(logic))
        .chain(reads_secrets.then(|| builtin("Secret")))
        .chain(logic.lookups.iter().map(|lookup| lookup.kind.clone()))
        .chain(
            logic
                .resources()
                .flat_map(|resource| logic.restart_kinds(resource)),
        )
        .chain(reads_slices.then(|| builtin("EndpointSlice")))
        .collect()
}
