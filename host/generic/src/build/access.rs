//! Roles, bindings, quotas and limits.

use konsort_domain::{Failure, Manifest, merge_patch};
use konsort_katalog::model::ProfileClass;
use serde_json::{Value, json};

use super::{
    Builder,
    values::{each, or},
};

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

impl Builder<'_> {
    pub(super) fn role(&self) -> Value {
        let rule = |rule: &Value| {
            let mut rule = rule.clone();
            rule.map_at(&[]).retain(|_, list| !list.items().is_empty());
            if rule.get("resources").is_some() {
                rule["apiGroups"] = or(&rule["apiGroups"], [""]);
            }
            rule
        };

        json!({"rules": each(&self.fields["rules"], rule)})
    }

    pub(super) fn binding(&self, stub: &Value) -> Result<Value, Failure> {
        let role = &self.fields["roleRef"];
        let home = stub
            .namespace()
            .or(self.owner.namespace())
            .unwrap_or("default");
        let subject = |subject: &Value| {
            let kind = or(&subject["kind"], "ServiceAccount");
            let (namespace, group) = if kind == "ServiceAccount" {
                (Some(home), None)
            } else {
                (None, Some(RBAC_GROUP))
            };
            json!({
                "kind": kind,
                "name": subject["name"],
                "namespace": or(&subject["namespace"], namespace),
                "apiGroup": or(&subject["apiGroup"], group),
            })
        };

        Ok(json!({
            "roleRef": {
                "apiGroup": or(&role["apiGroup"], RBAC_GROUP),
                "kind": or(&role["kind"], if stub.namespace().is_some() { "Role" } else { "ClusterRole" }),
                "name": self.required(role, "name")?,
            },
            "subjects": each(&self.fields["subjects"], subject),
        }))
    }

    pub(super) fn quota(&mut self) -> Result<Value, Failure> {
        self.copied_spec(ProfileClass::ResourceQuotas, "hard")
    }

    pub(super) fn limit_range(&mut self) -> Result<Value, Failure> {
        self.copied_spec(ProfileClass::LimitRanges, "limits")
    }

    /// The source's spec, with `key` from the profile and the item laid over it.
    fn copied_spec(&mut self, class: ProfileClass, key: &str) -> Result<Value, Failure> {
        let mut spec = self.source["spec"].clone();
        let own = self.profiled(class, self.fields)?;
        let changes = match own.get(key) {
            Some(value) => json!({key: value}),
            None => json!({}),
        };

        merge_patch(&mut spec, &changes);
        Ok(json!({"spec": spec}))
    }
}
