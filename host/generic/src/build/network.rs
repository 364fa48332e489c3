//! Services, Ingresses and NetworkPolicies.

use konsort_domain::{Failure, Manifest, merge_patch};
use konsort_katalog::model::ProfileClass;
use serde_json::{Value, json};

use super::{
    Builder,
    values::{drop_nulls, each, filled, non_empty, or},
};

/// The item's single `port`, then its `ports`.
pub(super) fn all_ports(fields: &Value) -> Vec<&Value> {
    let mut ports = Vec::new();
    if fields.get("port").is_some() {
        ports.push(fields);
    }

    ports.extend(fields["ports"].items());
    ports
}

/// An item's own name. Where there are several ports, Kubernetes wants every one named.
pub(super) fn port_name(
    fields: &Value,
    port: &Value,
    number: &Value,
    count: usize,
) -> Option<String> {
    // The single `port` shares its map with the object, whose `name` is not the port's.
    let is_single_port = std::ptr::eq(fields, port);
    if !is_single_port && let Some(own) = filled(&port["name"]) {
        return Some(own.into());
    }

    let protocol = filled(&port["protocol"]).unwrap_or("TCP");
    (count > 1).then(|| format!("{}-{number}", protocol.to_lowercase()))
}

impl Builder<'_> {
    pub(super) fn service(&self) -> Result<Value, Failure> {
        let fields = self.fields;
        let listed = all_ports(fields);
        if listed.is_empty() && fields["headless"] != true && fields.get("patch").is_none() {
            return Err(Failure::permanent("port is empty"));
        }

        let port = |&port: &&Value| {
            let number = self.required(port, "port")?;
            Ok(json!({
                "name": port_name(fields, port, number, listed.len()),
                "port": number,
                "targetPort": or(&port["targetPort"], number.clone()),
                "nodePort": port["nodePort"],
                "protocol": or(&port["protocol"], "TCP"),
            }))
        };

        Ok(json!({"spec": {
            "type": or(&fields["type"], "ClusterIP"),
            "clusterIP": (fields["headless"] == true).then_some("None"),
            "ports": non_empty(listed.iter().map(port).collect::<Result<_, Failure>>()?),
        }}))
    }

    pub(super) fn ingress(&self) -> Result<Value, Failure> {
        let fields = self.fields;
        let tls = &fields["tls"];
        let host = filled(&fields["host"]);
        let port = self.required(fields, "servicePort")?;
        let port_key = if port.is_number() { "number" } else { "name" };
        let has_tls = tls["create"] == true
            || filled(&tls["secretName"]).is_some()
            || !tls["hosts"].items().is_empty();
        let tls = has_tls.then(|| {
            json!([{
                "secretName": or(&tls["secretName"], format!("{}-tls", self.owner.name())),
                "hosts": or(&tls["hosts"], host.map(|host| [host])),
            }])
        });

        Ok(json!({"spec": {
            "ingressClassName": filled(&fields["className"]),
            "tls": tls,
            "rules": [{"host": host, "http": {"paths": [{
                "path": or(&fields["path"], "/"),
                "pathType": or(&fields["pathType"], "Prefix"),
                "backend": {"service": {
                    "name": self.required(fields, "serviceName")?,
                    "port": {port_key: port},
                }},
            }]}}],
        }}))
    }

    pub(super) fn network_policy(&mut self) -> Result<Value, Failure> {
        let own = self.profiled(ProfileClass::NetworkPolicies, self.fields)?;
        let selector = |labels: &Value| {
            labels
                .as_object()
                .map(|map| json!({"matchLabels": (!map.is_empty()).then_some(map)}))
        };

        let peer = |peer: &Value| {
            json!({
                "podSelector": selector(&peer["podSelector"]),
                "namespaceSelector": selector(&peer["namespaceSelector"]),
                "ipBlock": peer["ipBlock"],
            })
        };

        let port = |port: &Value| {
            json!({
                "protocol": or(&port["protocol"], "TCP"),
                "port": port["port"],
                "endPort": port["endPort"],
            })
        };

        let rules = |key: &str, side: &str| {
            each(
                &own[key],
                |rule| json!({side: each(&rule[side], peer), "ports": each(&rule["ports"], port)}),
            )
        };

        let implied = [("ingress", "Ingress"), ("egress", "Egress")]
            .into_iter()
            .filter(|(key, _)| own.get(key).is_some())
            .map(|(_, name)| name.into());

        let mut changes = json!({
            "podSelector": selector(&own["podSelector"]),
            "ingress": rules("ingress", "from"),
            "egress": rules("egress", "to"),
            "policyTypes": or(&own["policyTypes"], non_empty(implied.collect())),
        });

        drop_nulls(&mut changes);
        let mut spec = or(&self.source["spec"], json!({"podSelector": {}}));
        merge_patch(&mut spec, &changes);
        Ok(json!({"spec": spec}))
    }
}
