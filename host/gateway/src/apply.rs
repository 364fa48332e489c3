//! `POST /api/v1/apply`.

use std::collections::HashMap;

use axum::{
    Json,
    body::Bytes,
    extract::{Query, rejection::BytesRejection},
    http::StatusCode,
};
use konsort_cluster::Patch;
use konsort_domain::Manifest;
use konsort_katalog::model::Verb;
use serde_json::{Value, json};

use crate::{
    caller::Caller,
    draft::{Draft, unused_keys},
    refusal::{Refusal, Violation, json_object, whole},
    response::Shown,
};

/// Orkestra's, so that the fields of a CR that its gateway made stay with this one.
const FIELD_MANAGER: &str = "orkestra-gateway";
/// No stored object has this version. So an apply with it creates, or else fails.
const NO_VERSION: &str = "1";

const FLAGS: [&str; 4] = ["dryRun", "overwrite", "override", "createOnly"];

#[derive(Clone, Copy, Default)]
pub(crate) struct Flags {
    dry_run: bool,
    overwrite: bool,
    moves_target: bool,
    only_creates: bool,
}

pub(crate) async fn route(
    caller: Caller,
    Query(query): Query<HashMap<String, String>>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Value>, Refusal> {
    // A dry run that is misspelt must not become a write.
    if let Some(unknown) = query.keys().find(|key| !FLAGS.contains(&key.as_str())) {
        return Err(Refusal::bad_request(format_args!(
            "unknown flag `{unknown}`; there are: {}",
            FLAGS.join(", ")
        )));
    }
    let is_on = |flag: &str| match query.get(flag).map(String::as_str) {
        Some("true") => Ok(true),
        Some("false") | None => Ok(false),
        Some(_) => Err(Refusal::bad_request(format_args!(
            "`{flag}` must be true or false"
        ))),
    };
    let flags = Flags {
        dry_run: is_on("dryRun")?,
        overwrite: is_on("overwrite")?,
        moves_target: is_on("override")?,
        only_creates: is_on("createOnly")?,
    };
    apply(&caller, &json_object(&whole(body)?)?, flags)
        .await
        .map(Json)
}

pub(crate) async fn apply(caller: &Caller, body: &Value, flags: Flags) -> Result<Value, Refusal> {
    let verb = if flags.dry_run { "dry run" } else { "apply" };
    let mut draft =
        Draft::new(caller, body).inspect_err(|refusal| caller.audit(verb, "", "", Err(refusal)))?;

    let reply = store(caller, &mut draft, body, flags).await;
    let outcome = reply.as_ref().map(|_| StatusCode::OK);
    caller.audit(
        verb,
        &draft.surface.name,
        &draft.resource.id().to_string(),
        outcome,
    );
    reply
}

async fn store(
    caller: &Caller,
    draft: &mut Draft<'_>,
    body: &Value,
    flags: Flags,
) -> Result<Value, Refusal> {
    let id = draft.resource.id();
    check_place(caller, draft)?;
    if flags.overwrite && !draft.surface.forces {
        return Err(Refusal::bad_request(
            "this target does not allow `overwrite`",
        ));
    }

    let api = caller.state.operator.cluster().api();
    let resource = draft.offer.resource(caller).await?;
    let live = api.get(&resource, &id).await?;
    check_rights(caller, draft, live.as_ref(), flags)?;
    let mut warnings = draft.mutate(caller).await?;

    // The rights were checked for what is there now, so the write must fail if that has been replaced.
    let mut object = draft.resource.clone();
    let (key, value) = live
        .as_ref()
        .map_or(("resourceVersion", NO_VERSION), |live| ("uid", live.uid()));
    object
        .map_at(&["metadata"])
        .insert(key.into(), value.into());
    let patch = Patch::Apply {
        object: &object,
        manager: FIELD_MANAGER,
        force: draft.surface.forces,
    };

    let tried = api.dry_run().submit(&resource, &id, patch).await;
    let (would_be, more_warnings) = draft.validate(caller, tried).await?;
    warnings.extend(more_warnings);
    if body.get("target").is_some() {
        for key in unused_keys(draft.offer, body) {
            warnings.push(format!("this target has no field `{key}`"));
        }
    }
    if !draft.offer.filter().selects(&would_be) {
        return Err(Refusal::new(
            StatusCode::UNPROCESSABLE_ENTITY,
            "the operator's selectors would not match this CR",
        ));
    }

    let mut reply = accepted(draft, body)?;
    if flags.dry_run {
        reply["dryRun"] = true.into();
        match draft.preview(caller, would_be).await {
            Ok(objects) => reply["objects"] = objects,
            Err(failure) => warnings.push(format!("its objects cannot be listed: {failure}")),
        }
    } else {
        api.submit(&resource, &id, patch)
            .await
            .map_err(|rejection| rejection.error)?;
    }
    if !warnings.is_empty() {
        reply["warnings"] = warnings.into();
    }
    Ok(reply)
}

/// What can be refused without a read, so that no one learns from a refusal which CRs exist.
fn check_place(caller: &Caller, draft: &Draft) -> Result<(), Refusal> {
    let namespace = draft.resource.namespace();
    if !caller.may(Verb::Update, draft.surface, namespace) {
        caller.check(Verb::Create, draft.surface, namespace)?;
    }
    let guard = &draft.offer.entry.logic_of(&draft.resource).namespaces;
    match namespace.filter(|namespace| guard.bars(namespace)) {
        Some(barred) => {
            let violation = Violation::new(
                "metadata.namespace",
                None,
                format_args!("the namespace {barred} is barred"),
            );
            Err(violation.refuse(StatusCode::FORBIDDEN))
        }
        None => Ok(()),
    }
}

fn check_rights(
    caller: &Caller,
    draft: &Draft,
    live: Option<&Value>,
    flags: Flags,
) -> Result<(), Refusal> {
    let namespace = draft.resource.namespace();
    let Some(live) = live else {
        return caller.check(Verb::Create, draft.surface, namespace);
    };
    if flags.only_creates {
        let violation = Violation::new("metadata.name", Some("name"), "that name is taken");
        return Err(violation.refuse(StatusCode::CONFLICT));
    }
    caller.check(Verb::Update, draft.surface, namespace)?;
    if !draft.offer.filter().selects(live) {
        return Err(Refusal::new(
            StatusCode::CONFLICT,
            "an object that is not this operator's has that name",
        ));
    }

    let stored = draft.offer.serve.surface_of(live);
    if stored.name != draft.surface.name {
        caller.check(Verb::Update, stored, namespace)?;
        if !flags.moves_target {
            let message = format!(
                "routing surface conflict: this CR belongs to the target `{}`; to move it, add `?override=true`",
                stored.name
            );
            return Err(Refusal::new(StatusCode::CONFLICT, message));
        }
        if !stored.lets_go {
            return Err(Refusal::bad_request(format_args!(
                "the target `{}` does not allow `override`",
                stored.name
            )));
        }
    }
    if live.is_terminating() {
        return Err(Refusal::new(
            StatusCode::CONFLICT,
            "this CR is being deleted",
        ));
    }
    Ok(())
}

fn accepted(draft: &Draft, body: &Value) -> Result<Value, Refusal> {
    let resource = &draft.resource;
    let serve = draft.offer.serve;
    let context = draft.offer.context(body).with("request", body.clone());

    let mut poll_url = serve.poll_url.text(&context).unwrap_or_default();
    if poll_url.is_empty() {
        let steps: Vec<_> = [
            resource["kind"].as_str(),
            resource.namespace(),
            Some(resource.name()),
        ]
        .into_iter()
        .flatten()
        .collect();
        poll_url = format!("/api/v1/resources/{}", steps.join("/"));
    }
    let field = serve.poll_field.text(&context).unwrap_or_default();
    if !field.is_empty() {
        let joint = if poll_url.contains('?') { '&' } else { '?' };
        let pair = form_urlencoded::Serializer::new(String::new())
            .append_pair("field", &field)
            .finish();
        poll_url = format!("{poll_url}{joint}{pair}");
    }

    let mut reply = json!({
        "accepted": true,
        "name": resource.name(),
        "kind": resource["kind"],
        "apiVersion": resource["apiVersion"],
        "target": draft.surface.name,
        "pollUrl": poll_url,
    });
    if let Some(namespace) = resource.namespace() {
        reply["namespace"] = namespace.into();
    }
    let payload = Shown::new(draft.offer, draft.surface, resource)?.payload;
    if !payload.is_empty() {
        reply["payload"] = payload.into();
    }
    Ok(reply)
}
