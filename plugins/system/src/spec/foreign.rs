//! The keys of a `system.yaml` that are for other tools, such as a build pipeline.

use konsort_sdk::prelude::*;

const ANYWHERE: [&str; 5] = ["autonomy", "lang", "promote", "registries", "repo"];
const OF_AN_ENVIRONMENT: [&str; 4] = ["observability", "operators", "policy", "url"];

/// Removes those keys, and gives their paths.
pub fn take_keys(body: &mut Value) -> Result<Vec<String>> {
    let mut taken = Vec::new();
    take(body, "", &ANYWHERE, &mut taken);
    for (name, component) in entries(body, "components") {
        if !component["external"].is_null() && component["external"] != false {
            return Err(Error::permanent(format!(
                "components.{name}: it is external, and Konsort deploys no manifests that are kept elsewhere: \
                 give it an `image`, or deploy it apart"
            )));
        }
        if let Value::Object(fields) = component {
            fields.remove("external");
        }
        take(
            component,
            &format!("components.{name}."),
            &ANYWHERE,
            &mut taken,
        );
    }
    for (name, environment) in entries(body, "environments") {
        let keys = [ANYWHERE.as_slice(), &OF_AN_ENVIRONMENT].concat();
        take(
            environment,
            &format!("environments.{name}."),
            &keys,
            &mut taken,
        );
    }
    Ok(taken)
}

fn entries<'a>(
    body: &'a mut Value,
    key: &str,
) -> impl Iterator<Item = (&'a String, &'a mut Value)> + use<'a> {
    body.get_mut(key)
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten()
}

fn take(from: &mut Value, prefix: &str, keys: &[&str], taken: &mut Vec<String>) {
    let Value::Object(fields) = from else {
        return;
    };
    for &key in keys {
        if fields.remove(key).is_some() {
            taken.push(format!("{prefix}{key}"));
        }
    }
}
