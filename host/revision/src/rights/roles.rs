//! Kubernetes lets no one grant a right that they lack, unless they may `escalate` and `bind`.

use konsort_domain::Manifest;
use konsort_katalog::model::{Block, Logic, Resource};
use serde_json::Value;

use super::{Rights, Scope};

const RBAC: &str = "rbac.authorization.k8s.io";

fn role_resource(is_cluster_role: bool) -> (Scope, &'static str) {
    if is_cluster_role {
        (Scope::Cluster, "clusterroles")
    } else {
        (Scope::Work, "roles")
    }
}

/// A role's rules, if they can be held one by one.
fn literal_rules(role: &Resource) -> Option<Value> {
    let rules = role
        .fields
        .get("rules")
        .constant()
        .filter(|_| role.fields.get("patch").is_absent())?;
    let is_plain =
        |rule: &Value| rule["nonResourceURLs"].is_null() && !rule.to_string().contains('*');
    rules.items().iter().all(is_plain).then_some(rules)
}

impl Rights {
    pub(super) fn add_roles(&mut self, logic: &Logic) {
        for resource in logic.resources() {
            match resource.block {
                Block::Role | Block::ClusterRole => self.add_role(logic, resource),
                Block::RoleBinding | Block::ClusterRoleBinding => self.add_binding(logic, resource),
                _ => {}
            }
        }
        self.add_unknown_roles(logic);
    }

    fn add_role(&mut self, logic: &Logic, role: &Resource) {
        let is_cluster_role = role.block == Block::ClusterRole;
        let Some(rules) = literal_rules(role) else {
            let place = format!("{}: {}", logic.entry, role.label);
            self.trust(
                is_cluster_role,
                &["escalate", "bind"],
                &place,
                "has wildcard or templated rules",
            );
            return;
        };
        let (scope, _) = role_resource(is_cluster_role);
        for rule in rules.items() {
            self.hold(rule, scope);
        }
    }

    fn add_binding(&mut self, logic: &Logic, binding: &Resource) {
        let reference = binding.fields.get("roleRef");
        let is_cluster_wide = binding.block == Block::ClusterRoleBinding;
        let is_whole_template = reference.written().is_some();
        let is_cluster_role = is_cluster_wide
            || is_whole_template
            || !matches!(reference.get("kind").written(), None | Some("Role"));
        let role_block = if is_cluster_role {
            Block::ClusterRole
        } else {
            Block::Role
        };
        let is_bound = |role: &Resource| {
            role.block == role_block
                && reference.get("name").written() == Some(&role.written_name())
        };
        if logic.resources().any(is_bound) {
            return;
        }

        let Some(name) = reference
            .get("name")
            .constant()
            .filter(|_| !is_whole_template)
        else {
            let place = format!("{}: {}", logic.entry, binding.label);
            self.trust(
                is_cluster_role,
                &["bind"],
                &place,
                "takes its role from a template",
            );
            return;
        };
        // A RoleBinding needs this only in its own namespace, even for a ClusterRole.
        let (scope, _) = role_resource(is_cluster_wide);
        let (_, resource) = role_resource(is_cluster_role);
        self.grant_one(scope, RBAC, resource, name.text(), &["bind"]);
    }

    /// For roles and bindings that `custom` or a plugin makes.
    fn add_unknown_roles(&mut self, logic: &Logic) {
        let custom = logic
            .resources()
            .filter(|resource| resource.block == Block::Custom);
        let mut kinds: Vec<_> = custom.filter_map(Resource::kind).collect();
        for plugin in logic.parts.iter().filter_map(|part| part.plugin.as_ref()) {
            kinds.extend_from_slice(&plugin.motif.description().kinds);
        }
        if let Some(plugin) = &logic.plugin {
            kinds.extend_from_slice(&plugin.reconciler.description().kinds);
        }

        for kind in kinds.iter().filter(|kind| kind.group() == RBAC) {
            let verbs: &[_] = if kind.kind.ends_with("Binding") {
                &["bind"]
            } else {
                &["escalate", "bind"]
            };
            let cause = format!("plans a {} that cannot be known beforehand", kind.kind);
            self.trust(
                kind.kind.starts_with("Cluster"),
                verbs,
                &logic.entry,
                &cause,
            );
            if kind.kind == "RoleBinding" {
                self.grant_all(Scope::Work, RBAC, "clusterroles", verbs);
            }
        }
    }

    fn hold(&mut self, rule: &Value, scope: Scope) {
        let texts = |key: &str| {
            rule[key]
                .items()
                .iter()
                .map(Manifest::text)
                .collect::<Vec<_>>()
        };
        let or_else = |texts: Vec<_>, default| {
            if texts.is_empty() {
                vec![default]
            } else {
                texts
            }
        };
        for group in or_else(texts("apiGroups"), "") {
            for resource in texts("resources") {
                for name in or_else(texts("resourceNames"), "") {
                    self.grant(
                        scope,
                        group,
                        resource,
                        Some(name).filter(|name| !name.is_empty()),
                        &texts("verbs"),
                    );
                }
            }
        }
    }

    fn trust(&mut self, is_cluster_role: bool, verbs: &[&str], place: &str, cause: &str) {
        let (scope, resource) = role_resource(is_cluster_role);
        self.grant_all(scope, RBAC, resource, verbs);
        let verbs = verbs.join("` and `");
        self.warnings.insert(format!(
            "{place} {cause}, so the operator gets `{verbs}` on {resource}, with which it can give itself other rights"
        ));
    }
}
