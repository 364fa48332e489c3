//! `/api/v1/schema` and `/api/v1/raw-schema`. They name only the targets that the token may see.

use axum::{Json, extract::Query};
use konsort_katalog::model::{ServeField, Verb};
use serde_json::{Value, json};

use crate::{
    caller::Caller,
    offer::Offer,
    paging::{Paging, Parameters},
    refusal::Refusal,
};

/// A kind's place in the catalog, unless the caller has this verb on none of its targets.
fn listing(caller: &Caller, offer: Offer, verb: Verb) -> Option<Value> {
    let serve = offer.serve;
    let mut visible = serve
        .surfaces()
        .filter(|surface| caller.may_browse(verb, surface))
        .map(|surface| &surface.name);
    let required = serve
        .fields
        .iter()
        .filter(|field| field.written["required"] == true);
    Some(json!({
        "target": visible.next()?,
        "aliases": visible.collect::<Vec<_>>(),
        "title": serve.title,
        "description": serve.description,
        "category": serve.category,
        "required": required.map(|field| field.key.as_str()).collect::<Value>(),
    }))
}

fn as_written<'a>(fields: impl Iterator<Item = &'a ServeField>) -> Value {
    fields
        .map(|field| (field.key.clone(), field.written.clone()))
        .collect()
}

pub(crate) async fn schema(
    caller: Caller,
    Query(query): Query<Parameters>,
) -> Result<Json<Value>, Refusal> {
    if let Some(target) = query.get("target") {
        let Some((offer, surface)) = Offer::with_target(&caller.revision, target) else {
            return Err(Refusal::not_found(format_args!("target `{target}`")));
        };
        let listed =
            listing(&caller, offer, Verb::Get).filter(|_| caller.may_browse(Verb::Get, surface));
        let mut listed = listed.ok_or_else(|| caller.lacks(Verb::Get))?;
        listed["fields"] = as_written(offer.serve.fields.iter());
        return Ok(Json(listed));
    }

    let all: Vec<_> = Offer::all(&caller.revision)
        .filter_map(|offer| listing(&caller, offer, Verb::List))
        .collect();
    if all.is_empty() {
        return Err(caller.lacks(Verb::List));
    }
    let paging = Paging::of(&query)?;
    let items = all
        .iter()
        .skip(paging.offset)
        .take(paging.limit)
        .cloned()
        .collect();
    Ok(Json(paging.page(all.len(), items, None)))
}

pub(crate) async fn raw_schema(
    caller: Caller,
    Query(query): Query<Parameters>,
) -> Result<Json<Value>, Refusal> {
    let name = query
        .get("kind")
        .ok_or_else(|| Refusal::bad_request("`kind` is missing"))?;
    let (offer, _) = Offer::named(&caller.revision, name)?;
    listing(&caller, offer, Verb::Get).ok_or_else(|| caller.lacks(Verb::Get))?;
    let kind = &offer.entry.kind;
    if query
        .get("apiVersion")
        .is_some_and(|asked| *asked != kind.api_version)
    {
        return Err(Refusal::bad_request(format_args!(
            "this kind is served as {}",
            kind.api_version
        )));
    }

    let schema = offer.schema(&caller);
    let spec = &schema.as_json()["properties"]["spec"];
    let in_metadata = |section: &str| {
        let writes_there = |field: &&ServeField| {
            field.destinations.iter().any(|destination| {
                destination
                    .path
                    .starts_with(&["metadata".into(), section.into()])
            })
        };
        as_written(offer.serve.fields.iter().filter(writes_there))
    };
    Ok(Json(json!({
        "kind": kind.kind,
        "apiVersion": kind.api_version,
        "spec": {"properties": spec["properties"], "required": spec["required"]},
        "labels": in_metadata("labels"),
        "annotations": in_metadata("annotations"),
    })))
}
