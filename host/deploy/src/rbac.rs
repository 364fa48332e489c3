//! Rights as roles and bindings.

use std::collections::{BTreeMap, BTreeSet};

use konsort_domain::marks;
use konsort_operator::{
    rights::{Right, Rights, Scope, Setting},
    webhooks::configuration_name,
};
use serde_json::{Value, json};

const RBAC: &str = "rbac.authorization.k8s.io";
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
    pub(crate) fn rules(&self, rights: &Rights) -> (Vec<Value>, Vec<Value>) {
        let is_wide = |right: &&Right| {
            right.scope == Scope::Cluster || right.scope == Scope::Work && !self.is_confined
        };
        let (wide, near): (Vec<_>, Vec<_>) = rights.all.iter().partition(is_wide);
        (rules(&wide, &[]), rules(&near, &wide))
    }
}

/// One rule for each set of verbs, without the rights that a wider one covers.
fn rules(rights: &[&Right], elsewhere: &[&Right]) -> Vec<Value> {
    let mut verbs = BTreeMap::<_, BTreeSet<_>>::new();
    for right in rights {
        let covers = |other: &&Right| {
            other.name.is_none()
                && (&other.group, &other.resource, &other.verb)
                    == (&right.group, &right.resource, &right.verb)
        };
        if !(elsewhere.iter().any(covers) || right.name.is_some() && rights.iter().any(covers)) {
            verbs
                .entry((&right.group, &right.resource, &right.name))
                .or_default()
                .insert(&right.verb);
        }
    }
    let mut resources = BTreeMap::<_, Vec<_>>::new();
    for ((group, resource, name), verbs) in verbs {
        resources
            .entry((group, name, verbs))
            .or_default()
            .push(resource);
    }
    let rule = |((group, name, verbs), resources): ((_, &Option<String>, _), _)| {
        let mut rule = json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
        name.iter()
            .for_each(|name| rule["resourceNames"] = json!([name]));
        rule
    };
    resources.into_iter().map(rule).collect()
}

/// The ServiceAccount `konsort`, and the roles that give it these rights.
pub fn rbac(katalog: &str, rights: &Rights, target: Target) -> Vec<Value> {
    let (wide, near) = target.rules(rights);
    let account = json!({"name": ACCOUNT, "namespace": target.namespace});
    let roles = [
        (
            "ClusterRole",
            json!({"name": configuration_name(katalog, target.confinement())}),
            wide,
        ),
        (
            "Role",
            json!({"name": marks::operator_name(katalog), "namespace": target.namespace}),
            near,
        ),
    ];
    let mut objects =
        vec![json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})];
    for (kind, metadata, rules) in roles.into_iter().filter(|(.., rules)| !rules.is_empty()) {
        objects.push(
            json!({"apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": metadata, "rules": rules}),
        );
        objects.push(json!({
            "apiVersion": format!("{RBAC}/v1"),
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": metadata["name"]},
            "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": target.namespace}],
        }));
    }
    objects
}
