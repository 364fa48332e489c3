//! Workloads, and the objects that scale and protect them.

use konsort_domain::{Failure, Manifest, merge_patch};
use konsort_katalog::model::ProfileClass;
use serde_json::{Value, json};

use super::{
    Builder,
    data::access_modes,
    values::{filled, non_empty, or},
};
use crate::labels;

impl Builder<'_> {
    pub(super) fn replicated(&mut self, stub: &Value) -> Result<Value, Failure> {
        let replicas = self.fields["replicas"].as_i64().unwrap_or(1);
        if replicas < 0 {
            return Err(Failure::permanent(format!(
                "replicas: {replicas} is negative"
            )));
        }

        let mut body = json!({"spec": {
            "replicas": replicas,
            "selector": {"matchLabels": labels::of_workload(self.owner, stub)},
        }});
        body["spec"]["template"] = self.pod(stub)?;
        Ok(body)
    }

    pub(super) fn deployment(&mut self, stub: &Value) -> Result<Value, Failure> {
        let mut body = self.replicated(stub)?;
        let rolling = self.profiled(ProfileClass::RollingUpdate, &self.fields["rollingUpdate"])?;
        if !rolling.is_null() {
            body["spec"]["strategy"] = json!({"type": "RollingUpdate", "rollingUpdate": rolling});
        }
        Ok(body)
    }

    pub(super) fn daemon_set(&mut self, stub: &Value) -> Result<Value, Failure> {
        let rolling = self.profiled(ProfileClass::RollingUpdate, &self.fields["rollingUpdate"])?;
        Ok(json!({"spec": {
            "selector": {"matchLabels": labels::of_workload(self.owner, stub)},
            "template": self.pod(stub)?,
            "updateStrategy": (!rolling.is_null()).then(|| json!({"type": "RollingUpdate", "rollingUpdate": rolling})),
        }}))
    }

    pub(super) fn stateful_set(&mut self, stub: &Value) -> Result<Value, Failure> {
        let fields = self.fields;
        let claim = |claim: &Value| {
            Ok(json!({
                "metadata": {"name": or(&claim["name"], "data")},
                "spec": {
                    "accessModes": access_modes(claim),
                    "storageClassName": filled(&claim["storageClass"]),
                    "resources": {"requests": {"storage": self.required(claim, "storageSize")?}},
                },
            }))
        };

        let claims = fields["volumeClaimTemplates"]
            .items()
            .iter()
            .map(claim)
            .collect::<Result<_, Failure>>()?;
        let rolling = self.profiled(ProfileClass::RollingUpdate, &fields["rollingUpdate"])?;
        // A StatefulSet cannot surge, so it refuses to roll with none unavailable.
        let unavailable = rolling.get("maxUnavailable").filter(|count| **count != 0);

        let mut body = self.replicated(stub)?;
        let spec = &mut body["spec"];
        spec["serviceName"] = or(&fields["serviceName"], stub.name());
        spec["podManagementPolicy"] = "Parallel".into();
        spec["updateStrategy"] = json!({
            "type": "RollingUpdate",
            "rollingUpdate": unavailable.map(|count| json!({"maxUnavailable": count})),
        });

        spec["volumeClaimTemplates"] = non_empty(claims);
        Ok(body)
    }

    pub(super) fn job(&mut self, stub: &Value) -> Result<Value, Failure> {
        Ok(
            json!({"spec": {"backoffLimit": or(&self.fields["backoffLimit"], 3), "template": self.pod(stub)?}}),
        )
    }

    pub(super) fn cron_job(&mut self, stub: &Value) -> Result<Value, Failure> {
        let fields = self.fields;
        Ok(json!({"spec": {
            "schedule": self.required(fields, "schedule")?,
            "suspend": or(&fields["suspend"], false),
            "concurrencyPolicy": or(&fields["concurrencyPolicy"], "Allow"),
            "startingDeadlineSeconds": fields["startingDeadlineSeconds"],
            "successfulJobsHistoryLimit": or(&fields["successfulJobsHistoryLimit"], 3),
            "failedJobsHistoryLimit": or(&fields["failedJobsHistoryLimit"], 1),
            "jobTemplate": self.job(stub)?,
        }}))
    }

    pub(super) fn hpa(&mut self) -> Result<Value, Failure> {
        let fields = self.fields;
        let target = &fields["scaleTargetRef"];
        let preset = self.profile(ProfileClass::Hpa, &fields["behavior"])?;
        let mut behavior = preset["behavior"].clone();
        for direction in ["scaleUp", "scaleDown"] {
            if let Some(rules) = fields["behavior"].get(direction) {
                merge_patch(&mut behavior, &json!({direction: rules}));
            }
        }

        let cpu = [fields, &preset]
            .into_iter()
            .find_map(|from| from["targetCPUUtilizationPercentage"].as_i64())
            .filter(|&percent| percent > 0);
        let least = or(&fields["minReplicas"], 1);
        Ok(json!({"spec": {
            "scaleTargetRef": {
                "apiVersion": or(&target["apiVersion"], "apps/v1"),
                "kind": or(&target["kind"], "Deployment"),
                "name": or(&target["name"], self.owner.name()),
            },
            "minReplicas": least,
            "maxReplicas": or(&fields["maxReplicas"], least.clone()),
            "metrics": cpu.map(|percent| {
                json!([{
                    "type": "Resource",
                    "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": percent}},
                }])
            }),
            "behavior": behavior,
        }}))
    }

    pub(super) fn pdb(&mut self) -> Result<Value, Failure> {
        let preset = self.profile(ProfileClass::Pdb, &self.fields["behavior"])?;
        for source in [self.fields, &preset] {
            for key in ["minAvailable", "maxUnavailable"] {
                if !source[key].is_null() {
                    return Ok(json!({"spec": {key: source[key]}}));
                }
            }
        }

        Err(Failure::permanent("minAvailable is empty"))
    }
}
