//! The HTTPRoutes of the components that have `expose`.

use konsort_sdk::{contract::container_name, prelude::*};

use super::{Environment, Names};
use crate::names::{COMPONENT_LABEL, HTTP_ROUTE};

impl Environment<'_> {
    /// There are none in an environment with no `host`.
    pub(super) fn routes(&self, names: &mut Names) -> Result<Plan> {
        let mut plan = Plan::new();
        let Some(pattern) = self
            .spec
            .environment(self.name)
            .and_then(|own| own.host.as_deref())
        else {
            return Ok(plan);
        };
        self.host(pattern, "a")?;

        let gateway = self.spec.gateway.clone().unwrap_or_default();
        for (name, component) in &self.spec.components {
            let Some(expose) = component
                .expose
                .as_ref()
                .filter(|_| component.instance(self.name).is_some())
            else {
                continue;
            };
            let host = self.host(pattern, expose.host.as_deref().unwrap_or(name))?;
            names.take(&host, &format!("components.{name}"))?;

            // With the API server's own defaults, or Argo CD would show a difference for ever.
            let route = objects::named(&HTTP_ROUTE, name).merge(json!({"spec": {
                "parentRefs": [{"group": "gateway.networking.k8s.io", "kind": "Gateway", "name": gateway.name, "namespace": gateway.namespace}],
                "hostnames": [host],
                "rules": [{
                    "matches": [{"path": {"type": "PathPrefix", "value": "/"}}],
                    "backendRefs": [{"group": "", "kind": "Service", "name": name, "port": component.port, "weight": 1}],
                }],
            }}));
            plan.add(self.place(route, name).label(COMPONENT_LABEL, name));
        }
        Ok(plan)
    }

    fn host(&self, pattern: &str, component: &str) -> Result<String> {
        let host = pattern
            .replace("{component}", component)
            .replace("{system}", &self.request.name)
            .replace("{env}", self.name);
        if host
            .split('.')
            .all(|part| !part.is_empty() && container_name(part) == part)
        {
            return Ok(host);
        }
        Err(Error::permanent(format!(
            "environments.{}.host: `{host}` is no host name. Its placeholders are {{component}}, {{system}} and {{env}}",
            self.name
        )))
    }
}
