//! `/api/v1/forms`: what the self-service page shows.

use axum::{
    Json,
    body::Bytes,
    extract::{Path, Query, rejection::BytesRejection},
};
use konsort_domain::{Manifest, Schema, marks};
use konsort_katalog::model::{ServeField, Surface, Verb};
use serde_json::{Map, Value, json};

use crate::{
    caller::Caller,
    draft::{placing_keys, translate},
    offer::Offer,
    paging::{Paging, Parameters},
    refusal::{Refusal, json_object, whole},
    response::Shown,
};

/// The keys of a field's schema that a form can use.
const SCHEMA_KEYS: [&str; 7] = [
    "type",
    "enum",
    "default",
    "minimum",
    "maximum",
    "description",
    "format",
];
const FIELD_KEYS: [&str; 9] = [
    "type",
    "enum",
    "default",
    "required",
    "label",
    "hint",
    "placeholder",
    "category",
    "disabled",
];

/// Whether a form is made from the CRD alone, and sends a whole CR.
fn sends_resources(offer: Offer, surface: &Surface) -> bool {
    let is_primary = surface.name == offer.serve.primary.name;
    is_primary
        && surface.takes_resources
        && (offer.serve.fields.is_empty() || !surface.takes_intents)
}

pub(crate) async fn all(caller: Caller) -> Json<Value> {
    let mut forms = Vec::new();
    for offer in Offer::all(&caller.revision) {
        for surface in offer
            .serve
            .surfaces()
            .filter(|surface| caller.may_browse(Verb::Get, surface))
        {
            let verbs = surface
                .grants
                .get(&caller.token)
                .into_iter()
                .flat_map(|grant| &grant.resources);
            let is_whole = sends_resources(offer, surface);
            forms.push(json!({
                "target": surface.name,
                "title": offer.serve.title,
                "description": offer.serve.description,
                "category": offer.serve.category,
                "apiVersion": offer.entry.kind.api_version,
                "kind": offer.entry.kind.kind,
                "sendsResource": is_whole,
                "verbs": verbs.map(|verb| verb.as_str()).collect::<Value>(),
                "fields": inputs(offer, &offer.schema(&caller), is_whole),
            }));
        }
    }
    Json(json!({"katalog": caller.revision.name, "token": caller.token, "forms": forms}))
}

/// The inputs of a form. Those that decide the CR's name come first, and are marked `places`.
fn inputs(offer: Offer, schema: &Schema, is_whole: bool) -> Vec<Value> {
    let serve = offer.serve;
    let is_ignored = |name: &str| {
        serve
            .ignored
            .iter()
            .any(|ignored| [name, name.trim_start_matches("spec.")].contains(&ignored.as_str()))
    };
    let placing =
        |key: &str| json!({"key": key, "type": "string", "required": true, "places": true});

    if is_whole {
        let asks_namespace = serve.namespace.constant().is_none();
        let keys = ["name"]
            .into_iter()
            .chain(asks_namespace.then_some("namespace"));
        let mut all: Vec<_> = keys
            .map(|key| placing(&format!("metadata.{key}")))
            .collect();
        for key in schema
            .keys_at(&["spec"])
            .into_iter()
            .filter(|key| !is_ignored(&format!("spec.{key}")))
        {
            let mut input = described(schema, &["spec".into(), key.into()]);
            input["key"] = format!("spec.{key}").into();
            all.push(input);
        }
        return all;
    }

    let keys = placing_keys(offer);
    let is_field = |key: &str| serve.fields.iter().any(|field| field.key == key);
    let mut all: Vec<_> = keys
        .iter()
        .filter(|key| !is_field(key))
        .map(|key| placing(key))
        .collect();
    for field in &serve.fields {
        if is_ignored(&field.key)
            || field
                .destinations
                .iter()
                .any(|destination| is_ignored(&destination.dotted()))
        {
            continue;
        }
        let mut input = plain_path(field).map_or_else(|| json!({}), |path| described(schema, path));
        input
            .map_at(&[])
            .extend(picked(&field.written, &FIELD_KEYS));
        input["key"] = field.key.as_str().into();
        input["places"] = keys.contains(&field.key.as_str()).into();
        input["conditional"] = (!field.when.is_empty()).into();
        all.push(input);
    }
    all
}

fn picked(from: &Value, keys: &[&str]) -> Map<String, Value> {
    keys.iter()
        .filter_map(|&key| Some((key.into(), from.get(key)?.clone())))
        .collect()
}

/// What the CRD says of the field at a path.
fn described(schema: &Schema, path: &[String]) -> Value {
    let mut own = schema.as_json();
    let mut is_required = true;
    for (at, step) in path.iter().enumerate() {
        is_required &= at == 0 || own["required"].items().iter().any(|key| key == step);
        own = &own["properties"][step];
    }
    let mut input = Value::from(picked(own, &SCHEMA_KEYS));
    input["required"] = (is_required && own.get("default").is_none()).into();
    input
}

/// Where a field's value stands in the CR as it was submitted, unless a template translates it.
fn plain_path(field: &ServeField) -> Option<&[String]> {
    match field.destinations.as_slice() {
        [only] if only.value.is_absent() => Some(&only.path),
        _ => None,
    }
}

fn form<'a>(caller: &'a Caller, target: &str) -> Result<(Offer<'a>, &'a Surface), Refusal> {
    let found = Offer::with_target(&caller.revision, target);
    let (offer, surface) =
        found.ok_or_else(|| Refusal::not_found(format_args!("target `{target}`")))?;
    if !caller.may_browse(Verb::Get, surface) {
        return Err(caller.lacks(Verb::Get));
    }
    Ok((offer, surface))
}

/// The keys whose conditions hold for an intent so far.
pub(crate) async fn shown(
    caller: Caller,
    Path(target): Path<String>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Value>, Refusal> {
    let (offer, _) = form(&caller, &target)?;
    let intent = json_object(&whole(body)?)?;
    let schema = offer.schema(&caller);
    let mut resource = translate(offer, &schema, &intent)?;
    schema.conform(&[], &mut resource);

    let context = offer.context(&resource).with("request", intent);
    let fields = offer
        .serve
        .fields
        .iter()
        .filter(|field| konsort_generic::holds(&field.when, &context).unwrap_or(true));
    Ok(Json(fields.map(|field| field.key.as_str()).collect()))
}

/// A target's CRs in every namespace in which the token may list them. With `name`, that one, if it may get it.
pub(crate) async fn resources(
    caller: Caller,
    Path(target): Path<String>,
    Query(query): Query<Parameters>,
) -> Result<Json<Value>, Refusal> {
    let (offer, surface) = form(&caller, &target)?;
    let paging = Paging::of(&query)?;
    let Some(controller) = caller.state.operator.controller(&offer.entry.name) else {
        return Ok(Json(paging.page(0, Vec::new(), None)));
    };

    let mut found = Vec::new();
    if let Some(name) = query.get("name") {
        let namespace = query
            .get("namespace")
            .map(String::as_str)
            .filter(|_| offer.entry.namespaced);
        caller.check(Verb::Get, surface, namespace)?;
        // Not from the cache, which may not have heard of the caller's own write yet.
        let resource = offer.resource(&caller).await?;
        found.extend(
            caller
                .state
                .operator
                .cluster()
                .api()
                .get(&resource, &resource.id(namespace, name))
                .await?,
        );
    } else {
        let all = controller.resources();
        let allowed = all
            .iter()
            .filter(|packed| caller.may(Verb::List, surface, packed.id.namespace.as_deref()));
        found.extend(allowed.map(|packed| packed.unpack()));
    }
    found.retain(|resource| {
        offer.serve.surface_of(resource).name == surface.name && offer.filter().selects(resource)
    });

    let mut items = Vec::new();
    for resource in found.iter().skip(paging.offset).take(paging.limit) {
        let shown = Shown::new(offer, surface, resource)?;
        let (state, message) = controller.state(resource);
        let shows_all = surface.response.shows_resource;
        let shows_causes =
            shows_all && shown.resource["status"]["conditions"] == resource["status"]["conditions"];
        items.push(json!({
            "name": resource.name(),
            "namespace": resource.namespace(),
            "state": state.as_str(),
            "group": state.group(),
            "message": shows_causes.then_some(message),
            "status": shows_all.then_some(&shown.resource["status"]),
            "values": values(offer, surface, resource, &shown),
            "payload": shown.payload,
        }));
    }
    Ok(Json(paging.page(found.len(), items, None)))
}

/// What a form for editing a CR starts with. A field that the target hides is null.
fn values(offer: Offer, surface: &Surface, whole: &Value, shown: &Shown) -> Map<String, Value> {
    let shows_all = surface.response.shows_resource;
    if sends_resources(offer, surface) {
        let spec = whole["spec"].as_object().into_iter().flatten();
        let visible = |(key, value): (&String, &Value)| {
            let is_shown = shows_all && shown.resource["spec"][key] == *value;
            (
                format!("spec.{key}"),
                if is_shown { value.clone() } else { Value::Null },
            )
        };
        let mut values: Map<_, _> = spec.map(visible).collect();
        values.insert("metadata.name".into(), whole.name().into());
        values.insert("metadata.namespace".into(), whole.namespace().into());
        return values;
    }

    let intent: Value = whole
        .annotation(marks::SERVE_INTENT)
        .and_then(|text| text.parse().ok())
        .unwrap_or_default();
    let mut values = picked(&intent, &placing_keys(offer));
    if offer.serve.name.is_absent() {
        values.insert("name".into(), whole.name().into());
    }
    for field in &offer.serve.fields {
        let at = |path: &[String]| path.iter().fold(whole, |value, step| &value[step]);
        if field
            .destinations
            .iter()
            .all(|destination| at(&destination.path).is_null())
        {
            continue;
        }
        let is_hidden = !shows_all || shown.exclusions.hide(field);
        let value = if is_hidden {
            &Value::Null
        } else {
            plain_path(field).map_or(&intent[&field.key], at)
        };
        values.entry(&field.key).or_insert_with(|| value.clone());
    }
    values
}
