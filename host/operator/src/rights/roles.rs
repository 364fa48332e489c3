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

fn written_name(role: &Resource) -> String {
    let default = || format!("{{{{ .metadata.name }}}}{}", role.block.name_suffix());
    role.fields
        .get("name")
        .written()
        .map_or_else(default, Into::into)
}

impl Rights {
    pub(super) fn add_roles(&mut self, logic: &Logic) {
        let at = |resource: &Resource| format!("{}: {}", logic.entry, resource.label);
        let of = |blocks: [Block; 2]| {
            logic
                .resources()
                .filter(move |resource| blocks.contains(&resource.block))
        };
        let roles = || of([Block::Role, Block::ClusterRole]);
        for role in roles() {
            let is_cluster_role = role.block == Block::ClusterRole;
            match literal_rules(role) {
                Some(rules) => rules
                    .items()
                    .iter()
                    .for_each(|rule| self.hold(rule, role_resource(is_cluster_role).0)),
                None => self.trust(
                    is_cluster_role,
                    &["escalate", "bind"],
                    &at(role),
                    "has wildcard or templated rules",
                ),
            }
        }
        for binding in of([Block::RoleBinding, Block::ClusterRoleBinding]) {
            let reference = binding.fields.get("roleRef");
            let is_cluster_role = binding.block == Block::ClusterRoleBinding
                || !matches!(reference.get("kind").written(), None | Some("Role"));
            let is_meant = |role: &Resource| {
                (role.block == Block::ClusterRole) == is_cluster_role
                    && reference.get("name").written() == Some(&written_name(role))
            };
            match reference.get("name").constant() {
                _ if roles().any(is_meant) => {}
                Some(name) => {
                    // A RoleBinding needs this only in its own namespace, even for a ClusterRole.
                    let scope = role_resource(binding.block == Block::ClusterRoleBinding).0;
                    self.grant_one(
                        scope,
                        RBAC,
                        role_resource(is_cluster_role).1,
                        name.text(),
                        &["bind"],
                    );
                }
                None => self.trust(
                    is_cluster_role,
                    &["bind"],
                    &at(binding),
                    "takes its role from a template",
                ),
            }
        }

        let custom = of([Block::Custom; 2]).filter_map(Resource::kind);
        let motifs = logic
            .parts
            .iter()
            .filter_map(|part| Some(part.plugin.as_ref()?.motif.description()));
        let plugins = motifs.chain(
            logic
                .plugin
                .iter()
                .map(|plugin| plugin.reconciler.description()),
        );
        for kind in custom
            .chain(plugins.flat_map(|plugin| plugin.kinds.clone()))
            .filter(|kind| kind.group() == RBAC)
        {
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
