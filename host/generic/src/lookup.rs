//! `lookup`: an object that the CR does not own, as templates see it.

use konsort_domain::{Failure, Manifest, Request, redact};
use konsort_katalog::model::{Logic, Lookup, Tree};
use konsort_template::Context;
use serde_json::Value;

use crate::guards::Withheld;

/// The object without a Secret's values, or null if there is none.
pub(crate) async fn read(
    lookup: &Lookup,
    logic: &Logic,
    request: &Request,
    context: &Context,
    withheld: &mut Withheld,
) -> Result<Value, Failure> {
    let text = |tree: &Tree, key: &str| {
        tree.text(context)
            .map_err(|error| Failure::permanent(error).during(key))
    };
    let name = text(&lookup.name, "name")?;
    if name.is_empty() {
        return Ok(Value::Null);
    }

    let given = text(&lookup.namespace, "namespace")?;
    let namespace = if !request.reader.is_namespaced(&lookup.kind).await? {
        None
    } else if given.is_empty() {
        request
            .resource
            .namespace()
            .or(Some(&logic.fallback_namespace))
    } else if lookup.namespace.constant().is_none() && logic.namespaces.bars(&given) {
        withheld.add(format_args!("lookup {} in {given}", lookup.alias));
        return Ok(Value::Null);
    } else {
        Some(given.as_str())
    };

    let Some(found) = request.reader.get(&lookup.kind, namespace, &name).await? else {
        return Ok(Value::Null);
    };
    let mut object = Value::clone(&found);
    redact(&mut object);
    Ok(object)
}
