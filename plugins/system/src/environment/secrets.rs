//! The Secrets that components declare: generated, or from the store.

use std::collections::BTreeMap;

use konsort_sdk::{
    contract::{External, Remote},
    prelude::*,
};

use super::{Environment, Names};
use crate::{
    check::is_label,
    instance::generated_secret,
    names::{COMPONENT_LABEL, GENERATED_SECRET, RESOURCE_INSTANCE},
    spec::{ComponentSecret, SecretSource},
};

impl Environment<'_> {
    /// Components that declare a Secret alike share it.
    pub(super) fn secrets(&self, names: &mut Names) -> Result<Plan> {
        let mut plan = Plan::new();
        let mut declared = BTreeMap::new();
        for (name, component) in &self.spec.components {
            for secret in component.instance(self.name).unwrap_or_default().secrets {
                let at = format!("components.{name}.secrets.{}", secret.name);
                let object = self
                    .secret(name, &secret)
                    .map_err(|error| error.during(format_args!("{at} in {}", self.name)))?;
                if declared.get(&secret.name) == Some(&object.manifest) {
                    continue;
                }
                if declared
                    .insert(secret.name.clone(), object.manifest.clone())
                    .is_some()
                {
                    return Err(Error::permanent(format!(
                        "{at} in {}: the Secret is also declared with other keys or another source",
                        self.name
                    )));
                }

                // It may have the name of a component, but not that of a resource's object.
                if !self.spec.components.contains_key(&secret.name) {
                    names.take(&secret.name, &at)?;
                }
                plan.add(
                    self.place(object, &secret.name)
                        .label(COMPONENT_LABEL, name),
                );
            }
        }
        Ok(plan)
    }

    fn secret(&self, component: &str, secret: &ComponentSecret) -> Result<Object> {
        let name = &secret.name;
        if !is_label(name) {
            return Err(Error::permanent("its name must be a lower-case label"));
        }
        match secret.source()? {
            SecretSource::Generated { keys, length } => {
                check_keys(keys)?;
                // As a ResourceInstance, so that a GitOps tree holds no value.
                let settings = json!({"keys": keys, "length": length.unwrap_or(32)});
                generated_secret(name, &settings)?;
                Ok(objects::named(&RESOURCE_INSTANCE, name)
                    .merge(json!({"spec": {"type": GENERATED_SECRET, "settings": settings}})))
            }
            SecretSource::Store(remote) => {
                check_keys(&remote.keys)?;
                let path = remote.path.as_deref().unwrap_or("{system}-{env}-{secret}");
                let path = path
                    .replace("{secret}", name)
                    .replace("{component}", component);
                let external = External {
                    system: &self.request.name,
                    env: self.name,
                    resource: name,
                    namespace: &self.namespace(),
                    store: self.store()?,
                    remote: &Remote {
                        path: Some(path),
                        refresh_interval: remote.refresh_interval.clone(),
                    },
                };
                let contract = Contract {
                    keys: remote.keys.clone(),
                    variables: Vec::new(),
                };
                let renamed =
                    json!({"metadata": {"name": name}, "spec": {"target": {"name": name}}});
                Ok(Object::from(external.external_secret(&contract)?).merge(renamed))
            }
        }
    }
}

fn check_keys(keys: &[String]) -> Result<()> {
    let is_variable = |key: &&String| {
        key.starts_with(|c: char| !c.is_ascii_digit())
            && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    match keys.iter().find(|key| !is_variable(key)) {
        Some(key) => Err(Error::permanent(format!("`{key}` cannot name a variable"))),
        None if keys.is_empty() => Err(Error::permanent("it has no keys")),
        None => Ok(()),
    }
}
