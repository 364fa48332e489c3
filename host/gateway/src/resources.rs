//! `/api/v1/resources`. Each CR is judged and shown by its own target, whatever the URL calls its kind.

use axum::{
    Json,
    extract::{Path, Query},
    http::StatusCode,
};
use konsort_cluster::Filter;
use konsort_domain::{Manifest, marks};
use konsort_katalog::model::{Surface, Verb};
use konsort_template::to_text;
use serde_json::{Value, json};

use crate::{
    caller::Caller,
    offer::Offer,
    paging::{Paging, Parameters},
    refusal::Refusal,
    response::Shown,
};

/// What a URL names.
struct Address<'a> {
    offer: Offer<'a>,
    /// The target, unless it names the kind.
    surface: Option<&'a Surface>,
    namespace: Option<&'a str>,
    name: Option<&'a str>,
}

impl<'a> Address<'a> {
    fn parse(caller: &'a Caller, path: &'a str) -> Result<Self, Refusal> {
        let mut steps = path.split('/').filter(|step| !step.is_empty());
        let (offer, surface) = Offer::named(&caller.revision, steps.next().unwrap_or_default())?;
        let (namespace, name) = match (offer.entry.namespaced, &steps.collect::<Vec<_>>()[..]) {
            (true, &[namespace]) => (Some(namespace), None),
            (true, &[namespace, name]) => (Some(namespace), Some(name)),
            (true, _) => {
                return Err(Refusal::bad_request(
                    "write the path as KIND/NAMESPACE or KIND/NAMESPACE/NAME",
                ));
            }
            (false, [] | ["-" | "_"]) => (None, None),
            (false, &[name] | &[_, name]) => (None, Some(name)),
            (false, _) => return Err(Refusal::bad_request("write the path as KIND or KIND/NAME")),
        };
        Ok(Self {
            offer,
            surface,
            namespace,
            name,
        })
    }

    /// Refuses a caller who has this verb on no target that is meant, before anything is read.
    fn check(&self, caller: &Caller, verb: Verb) -> Result<(), Refusal> {
        let mut meant = self
            .offer
            .serve
            .surfaces()
            .filter(|surface| self.surface.is_none_or(|named| named.name == surface.name));
        if meant.any(|surface| caller.may(verb, surface, self.namespace)) {
            return Ok(());
        }
        Err(caller.lacks(verb))
    }

    /// The CR of this name, if the caller has this verb on its target.
    async fn fetch(&self, caller: &Caller, verb: Verb, name: &str) -> Result<Value, Refusal> {
        self.check(caller, verb)?;
        let resource = self.offer.resource(caller).await?;
        let id = resource.id(self.namespace, name);
        let found = caller
            .state
            .operator
            .cluster()
            .api()
            .get(&resource, &id)
            .await?;
        let found = found
            .filter(|found| self.offer.filter().selects(found))
            .ok_or_else(|| Refusal::not_found(id))?;
        caller.check(verb, self.offer.serve.surface_of(&found), self.namespace)?;
        Ok(found)
    }
}

pub(crate) async fn read(
    caller: Caller,
    Path(path): Path<String>,
    Query(query): Query<Parameters>,
) -> Result<Json<Value>, Refusal> {
    let address = Address::parse(&caller, &path)?;
    let Some(name) = address.name else {
        return list(&caller, &address, &query).await.map(Json);
    };

    let offer = address.offer;
    let found = address.fetch(&caller, Verb::Get, name).await?;
    if let Some(field) = query.get("field") {
        let value = one_field(offer, &found, field)?;
        if value["value"].is_null() {
            return Err(Refusal::bad_request(format_args!(
                "the field `{field}` is not set"
            )));
        }
        return Ok(Json(value));
    }

    let surface = offer.serve.surface_of(&found);
    let Shown {
        mut resource,
        payload,
        ..
    } = Shown::new(offer, surface, &found)?;
    if !surface.response.shows_resource {
        return Ok(Json(payload.into()));
    }
    if !payload.is_empty() {
        resource
            .map_at(&[])
            .insert("payload".into(), payload.into());
    }
    Ok(Json(resource))
}

/// One field as text, of what the CR's target shows.
fn one_field(offer: Offer, whole: &Value, field: &str) -> Result<Value, Refusal> {
    let surface = offer.serve.surface_of(whole);
    let shown = Shown::new(offer, surface, whole)?;
    let is_polled = offer.serve.poll_field.written() == Some(field);
    let visible = if surface.response.shows_resource || is_polled {
        shown.resource
    } else {
        shown.payload.clone().into()
    };

    let context = offer
        .context(&visible)
        .with("payload", Value::from(shown.payload));
    let value = match context.lookup(field.trim_start_matches('.')) {
        Value::Null => None,
        structure @ (Value::Array(_) | Value::Object(_)) => Some(structure.to_string()),
        scalar => Some(to_text(scalar).into_owned()),
    };
    Ok(json!({"name": whole.name(), "field": field, "value": value}))
}

async fn list(
    caller: &Caller,
    address: &Address<'_>,
    query: &Parameters,
) -> Result<Value, Refusal> {
    address.check(caller, Verb::List)?;
    let offer = address.offer;
    let paging = Paging::of(query)?;
    let filter = Filter {
        namespace: address.namespace.map(Into::into),
        ..offer.filter()
    };
    let from = query.get("continue").map_or("", String::as_str);
    let resource = offer.resource(caller).await?;
    let page = caller
        .state
        .operator
        .cluster()
        .api()
        .list_page(&resource, &filter, paging.limit, from)
        .await?;

    let mut items = Vec::new();
    for found in page
        .items
        .iter()
        .filter(|found| offer.filter().selects(found))
    {
        let surface = offer.serve.surface_of(found);
        let is_meant = address.surface.is_none_or(|named| {
            named.name == surface.name || named.name == offer.serve.primary.name
        });
        if !is_meant || !caller.may(Verb::List, surface, address.namespace) {
            continue;
        }
        if let Some(field) = query.get("field") {
            items.push(one_field(offer, found, field)?);
            continue;
        }
        let shown = Shown::new(offer, surface, found)?;
        let mut item = json!({"payload": shown.payload});
        if surface.response.shows_resource {
            item["object"] = shown.resource;
        }
        items.push(item);
    }
    Ok(paging.page(items.len(), items, page.next))
}

pub(crate) async fn delete(
    caller: Caller,
    Path(path): Path<String>,
) -> Result<StatusCode, Refusal> {
    let address = Address::parse(&caller, &path)?;
    let Some(name) = address.name else {
        return Err(Refusal::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "name the one CR to delete",
        ));
    };

    let mut target = "";
    let deletion = async {
        let found = address.fetch(&caller, Verb::Delete, name).await?;
        target = &address.offer.serve.surface_of(&found).name;
        // The webhook refuses this too, but the gateway must not rest on there being one.
        if address.offer.entry.protection.keeps_resources.is_some()
            && found.label(marks::DELETION_PROTECTION) == Some("true")
        {
            return Err(Refusal::forbidden("this CR is protected from deletion"));
        }
        let resource = address.offer.resource(&caller).await?;
        caller
            .state
            .operator
            .cluster()
            .api()
            .remove(&resource, &found)
            .await?;
        Ok(StatusCode::NO_CONTENT)
    };
    let outcome = deletion.await;
    let id = address.offer.entry.kind.id(address.namespace, name);
    caller.audit("delete", target, &id.to_string(), outcome.as_ref().copied());
    outcome
}
