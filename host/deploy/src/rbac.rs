//! Rights as roles and bindings.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::{
    api::{
        core::v1::ServiceAccount,
        rbac::v1::{
            ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, RoleRef, Subject,
        },
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use konsort_domain::marks;
use konsort_revision::rights::{Right, Rights, Scope, Setting};
use serde_json::{Value, json};

pub(crate) const ACCOUNT: &str = "konsort";

/// Where an operator is installed.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// The host's namespace.
    pub namespace: &'a str,
    /// Whether it works in that namespace alone.
    pub is_confined: bool,
}

impl Target<'_> {
    /// How a host runs there. In a cluster it holds a Lease.
    pub fn setting(&self, serves_webhooks: bool) -> Setting<'_> {
        Setting {
            namespace: self.confinement(),
            elects: true,
            serves_webhooks,
            given_secret: None,
        }
    }

    pub(crate) fn confinement(&self) -> Option<&str> {
        self.is_confined.then_some(self.namespace)
    }

    /// The rules of the ClusterRole, and those of the Role.
    pub(crate) fn rules(&self, rights: &Rights) -> (Vec<PolicyRule>, Vec<PolicyRule>) {
        let is_wide = |right: &&Right| {
            right.scope == Scope::Cluster || right.scope == Scope::Work && !self.is_confined
        };
        let (wide, near): (Vec<_>, Vec<_>) = rights.all.iter().partition(is_wide);
        (rules(&wide, &[]), rules(&near, &wide))
    }
}

/// Whether `wider` is the same right for every object, and so makes `right` needless.
fn covers(wider: &Right, right: &Right) -> bool {
    wider.name.is_none()
        && wider.group == right.group
        && wider.resource == right.resource
        && wider.verb == right.verb
}

/// One rule for each set of verbs, without the rights that a wider one covers.
fn rules(rights: &[&Right], elsewhere: &[&Right]) -> Vec<PolicyRule> {
    let mut verbs = BTreeMap::<_, BTreeSet<_>>::new();
    for right in rights {
        let is_covered_here =
            right.name.is_some() && rights.iter().any(|other| covers(other, right));
        if !is_covered_here && !elsewhere.iter().any(|other| covers(other, right)) {
            verbs
                .entry((&right.group, &right.resource, &right.name))
                .or_default()
                .insert(right.verb.clone());
        }
    }

    let mut resources = BTreeMap::<_, Vec<_>>::new();
    for ((group, resource, name), verbs) in verbs {
        resources
            .entry((group, name, verbs))
            .or_default()
            .push(resource.clone());
    }
    resources
        .into_iter()
        .map(|((group, name, verbs), resources)| PolicyRule {
            api_groups: Some(vec![group.clone()]),
            resources: Some(resources),
            resource_names: name.clone().map(|name| vec![name]),
            verbs: verbs.into_iter().collect(),
            non_resource_urls: None,
        })
        .collect()
}

fn metadata(name: &str, namespace: Option<&str>) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.into()),
        namespace: namespace.map(Into::into),
        ..ObjectMeta::default()
    }
}

fn role_ref(kind: &str, name: &str) -> RoleRef {
    RoleRef {
        api_group: "rbac.authorization.k8s.io".into(),
        kind: kind.into(),
        name: name.into(),
    }
}

/// The ServiceAccount `konsort`, and the roles that give it these rights.
pub fn rbac(katalog: &str, rights: &Rights, target: Target) -> Vec<Value> {
    let (cluster_rules, rules) = target.rules(rights);
    let subjects = vec![Subject {
        kind: "ServiceAccount".into(),
        name: ACCOUNT.into(),
        namespace: Some(target.namespace.into()),
        api_group: None,
    }];
    let account = ServiceAccount {
        metadata: metadata(ACCOUNT, Some(target.namespace)),
        ..ServiceAccount::default()
    };
    let mut objects = vec![json!(account)];

    if !cluster_rules.is_empty() {
        let name = marks::cluster_wide_name(katalog, target.confinement());
        let role = ClusterRole {
            metadata: metadata(&name, None),
            rules: Some(cluster_rules),
            aggregation_rule: None,
        };
        let binding = ClusterRoleBinding {
            metadata: role.metadata.clone(),
            role_ref: role_ref("ClusterRole", &name),
            subjects: Some(subjects.clone()),
        };
        objects.extend([json!(role), json!(binding)]);
    }
    if !rules.is_empty() {
        let name = marks::operator_name(katalog);
        let role = Role {
            metadata: metadata(&name, Some(target.namespace)),
            rules: Some(rules),
        };
        let binding = RoleBinding {
            metadata: role.metadata.clone(),
            role_ref: role_ref("Role", &name),
            subjects: Some(subjects),
        };
        objects.extend([json!(role), json!(binding)]);
    }
    objects
}
