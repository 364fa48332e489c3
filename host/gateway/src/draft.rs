//! Turns the body of a request into a CR.

use axum::http::StatusCode;
use konsort_domain::{Manifest, PlanSize, Schema, marks};
use konsort_katalog::model::{Cast, Destination, ServeField, Surface, Tree};
use konsort_template::{Context, to_text};
use serde_json::{Map, Value, json};

use crate::{
    caller::Caller,
    offer::Offer,
    refusal::{Refusal, Violation},
    response::Exclusions,
};

const OWN_PREFIX: &str = "konsort.dev/";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A CR that has not been checked yet.
pub(crate) struct Draft<'a> {
    pub offer: Offer<'a>,
    /// The target that it will belong to, and whose rights it needs.
    pub surface: &'a Surface,
    pub resource: Value,
}

impl<'a> Draft<'a> {
    pub fn new(caller: &'a Caller, body: &Value) -> Result<Self, Refusal> {
        let mut draft = match body.get("target") {
            Some(target) => Self::of_intent(caller, target.text(), body)?,
            None => Self::of_resource(caller, body)?,
        };

        let resource = &mut draft.resource;
        for (key, value) in &draft.offer.entry.label_selector {
            resource.set_label(key, value.as_str());
        }
        let [alias, target] = marks::TARGET_SELECTORS;
        resource.set_annotation(target, draft.offer.serve.primary.name.as_str());
        if draft.surface.name != draft.offer.serve.primary.name {
            resource.set_annotation(alias, draft.surface.name.as_str());
        }
        if let Some(source) = &caller.source {
            resource.set_annotation(marks::SERVE_SOURCE, source.as_str());
        }
        Ok(draft)
    }

    fn of_intent(caller: &'a Caller, target: &str, intent: &Value) -> Result<Self, Refusal> {
        let Some((offer, surface)) = Offer::with_target(&caller.revision, target) else {
            let surfaces = Offer::all(&caller.revision).flat_map(|offer| offer.serve.surfaces());
            let own = surfaces.filter(|surface| surface.grants.contains_key(&caller.token));
            let known: Vec<_> = own.map(|surface| surface.name.as_str()).collect();
            return Err(Refusal::bad_request(format_args!(
                "unknown target `{target}`; this token has: {}",
                known.join(", ")
            )));
        };
        check_known(caller, offer)?;

        let resource = translate(offer, &offer.schema(caller), intent)?;
        let mut draft = Self {
            offer,
            surface,
            resource,
        };
        let context = offer.context(intent).with("request", intent.clone());
        let context = context
            .with("spec", draft.resource["spec"].clone())
            .with("metadata", draft.resource["metadata"].clone());
        draft.place(&context, intent["name"].as_str())?;
        draft.route();
        if !draft.surface.takes_intents {
            return Err(Refusal::bad_request("this target takes only whole CRs"));
        }

        let record = draft.record_of(intent)?;
        draft
            .resource
            .set_annotation(marks::SERVE_INTENT, record.to_string());
        Ok(draft)
    }

    fn of_resource(caller: &'a Caller, body: &Value) -> Result<Self, Refusal> {
        let kind = body.kind();
        if kind.kind.is_empty() || kind.api_version.is_empty() {
            return Err(Refusal::bad_request(
                "send an intent with `target`, or a CR with `apiVersion` and `kind`",
            ));
        }
        let Some(offer) = Offer::all(&caller.revision).find(|offer| offer.entry.kind == kind)
        else {
            return Err(Refusal::bad_request(format_args!("{kind} is not served")));
        };
        check_known(caller, offer)?;

        // A caller cannot forge what the gateway and the host record, nor set finalizers, owners or status.
        let mut resource = body.clone();
        resource
            .map_at(&[])
            .retain(|key, _| key != "metadata" && key != "status");
        for section in ["labels", "annotations"] {
            let mut own = body["metadata"][section]
                .as_object()
                .cloned()
                .unwrap_or_default();
            own.retain(|key, _| {
                !key.starts_with(marks::SERVE_PREFIX)
                    && !key.starts_with(OWN_PREFIX)
                    && key != LAST_APPLIED
            });
            if !own.is_empty() {
                resource
                    .map_at(&["metadata"])
                    .insert(section.into(), own.into());
            }
        }

        let mut draft = Self {
            offer,
            surface: &offer.serve.primary,
            resource,
        };
        let metadata = &body["metadata"];
        let context = offer
            .context(body)
            .with("labels", metadata["labels"].clone());
        draft.place(
            &context.with("annotations", metadata["annotations"].clone()),
            metadata["name"].as_str(),
        )?;
        draft.route();
        if !draft.surface.takes_resources {
            return Err(Refusal::bad_request("this target takes only intents"));
        }
        Ok(draft)
    }

    /// Sets the name and the namespace.
    fn place(&mut self, context: &Context, asked_name: Option<&str>) -> Result<(), Refusal> {
        let serve = self.offer.serve;
        let name = match asked_name {
            _ if !serve.name.is_absent() => filled("name", &serve.name, context)?,
            Some(name) if !name.is_empty() => name.into(),
            _ => {
                return Err(
                    Violation::new("metadata.name", Some("name"), "name is required")
                        .refuse(StatusCode::UNPROCESSABLE_ENTITY),
                );
            }
        };
        if name.len() > 253 || !name.split('.').all(is_label) {
            return Err(misplaced(
                "name",
                &serve.name,
                "it may have only a-z, 0-9, `-` and `.`",
            ));
        }
        self.resource
            .map_at(&["metadata"])
            .insert("name".into(), name.into());

        if self.offer.entry.namespaced {
            let namespace = filled("namespace", &serve.namespace, context)?;
            if namespace.len() > 63 || !is_label(&namespace) {
                return Err(misplaced(
                    "namespace",
                    &serve.namespace,
                    "it may have only a-z, 0-9 and `-`",
                ));
            }
            self.resource
                .map_at(&["metadata"])
                .insert("namespace".into(), namespace.into());
        }
        Ok(())
    }

    /// Moves a CR that names no alias to the target whose `fieldSelector` it matches.
    fn route(&mut self) {
        let serve = self.offer.serve;
        if self.surface.name != serve.primary.name {
            return;
        }
        let context = self.offer.context(&self.resource);
        let matches = |surface: &&Surface| {
            let has = |(path, wanted): &(String, String)| {
                to_text(context.lookup(path.trim_start_matches('.'))) == *wanted
            };
            !surface.selector.is_empty() && surface.selector.iter().all(has)
        };
        if let Some(surface) = serve.surfaces().find(matches) {
            self.surface = surface;
            let pairs: Value = surface.selector.iter().cloned().collect();
            self.resource.set_annotation(
                &format!("{}selector-target", marks::SERVE_PREFIX),
                surface.name.as_str(),
            );
            self.resource.set_annotation(
                &format!("{}selector", marks::SERVE_PREFIX),
                pairs.to_string(),
            );
        }
    }

    /// What the CR keeps of an intent: the fields that are not excluded, and the keys that the Katalog reads by name.
    fn record_of(&self, intent: &Value) -> Result<Value, Refusal> {
        let serve = self.offer.serve;
        let exclusions = Exclusions::of(self.offer, self.surface, &self.resource)?;
        let placing = placing_keys(self.offer);
        let is_kept = |key: &str| {
            let is_shown = |field: &ServeField| field.key == key && !exclusions.hide(field);
            key == "target"
                || placing.contains(&key)
                || is_read_by_katalog(self.offer, key)
                || serve.fields.iter().any(is_shown)
        };
        let mut record = intent.clone();
        record.map_at(&[]).retain(|key, _| is_kept(key));
        Ok(record)
    }
}

/// A token with no right on a kind learns nothing of it, not even from a template's error.
fn check_known(caller: &Caller, offer: Offer) -> Result<(), Refusal> {
    if offer
        .serve
        .surfaces()
        .any(|surface| surface.grants.contains_key(&caller.token))
    {
        return Ok(());
    }
    Err(Refusal::forbidden(format_args!(
        "the token `{}` has no rights here",
        caller.token
    )))
}

/// The CR that an intent's fields make, with no name yet. A key that is empty counts as left out.
pub(crate) fn translate(offer: Offer, schema: &Schema, intent: &Value) -> Result<Value, Refusal> {
    let kind = &offer.entry.kind;
    let mut resource =
        json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": Map::new()});
    if kind.builtin().is_none() && !schema.lacks(&["spec"]) {
        resource["spec"] = json!({});
    }

    let context = offer.context(intent).with("request", intent.clone());
    let mut size = PlanSize::default();
    for field in &offer.serve.fields {
        let submitted = &intent[&field.key];
        if submitted.is_null() || submitted == "" {
            continue;
        }
        let context = context.with("value", submitted.clone());
        for destination in &field.destinations {
            let path: Vec<_> = destination.path.iter().map(String::as_str).collect();
            let value = value_for(destination, schema.type_at(&path), submitted, &context)
                .map_err(|cause| {
                    let message = format!("field translation failed: {}: {cause}", field.key);
                    Violation::new(destination.dotted(), Some(&field.key), message)
                        .refuse(StatusCode::BAD_REQUEST)
                })?;
            size.add_value(&value)?;
            if let Some((key, parents)) = path.split_last().filter(|_| !value.is_null()) {
                resource.map_at(parents).insert((*key).into(), value);
            }
        }
    }
    Ok(resource)
}

fn value_for(
    destination: &Destination,
    declared: Option<&str>,
    submitted: &Value,
    context: &Context,
) -> Result<Value, String> {
    let is_metadata = destination
        .path
        .first()
        .is_some_and(|root| root == "metadata");
    if destination.value.is_absent() {
        return Ok(if is_metadata {
            to_text(submitted).into()
        } else {
            submitted.clone()
        });
    }
    let text = destination
        .value
        .text(context)
        .map_err(|error| error.to_string())?;
    match declared.map(Cast::named) {
        Some(Cast::List | Cast::Map) => text
            .parse()
            .map_err(|_| "its template must give JSON".into()),
        Some(cast) if !is_metadata => cast.apply(text.into()),
        _ => Ok(text.into()),
    }
}

/// The keys of an intent that a template reads.
fn keys_in(tree: &Tree) -> Vec<&str> {
    let Tree::Template(template, _) = tree else {
        return Vec::new();
    };
    let keys = template
        .references()
        .paths
        .iter()
        .filter_map(|path| match path.as_slice() {
            [root, key, ..] if root == "request" => Some(key.as_str()),
            [root, ..]
                if !["request", "spec", "metadata", "labels", "annotations"]
                    .contains(&root.as_str()) =>
            {
                Some(root.as_str())
            }
            _ => None,
        });
    keys.collect()
}

/// The keys of an intent that decide a CR's name and namespace.
pub(crate) fn placing_keys(offer: Offer<'_>) -> Vec<&str> {
    let serve = offer.serve;
    let mut keys = Vec::from_iter(serve.name.is_absent().then_some("name"));
    for key in keys_in(&serve.name)
        .into_iter()
        .chain(keys_in(&serve.namespace))
    {
        if !keys.contains(&key) && key != "target" {
            keys.push(key);
        }
    }
    keys
}

/// A name or a namespace. Half of one, as `team-` with its key missing, would put the CR in another's place.
fn filled(what: &str, tree: &Tree, context: &Context) -> Result<String, Refusal> {
    if let Tree::Template(template, _) = tree {
        let references = template.references();
        let has_fallback = references
            .calls
            .iter()
            .any(|name| ["default", "coalesce", "ternary"].contains(&name.as_str()))
            || template
                .source()
                .split(|c: char| !c.is_alphanumeric())
                .any(|word| ["if", "or", "with"].contains(&word));
        let mut paths = references.paths.iter().map(|path| path.join("."));
        if !has_fallback
            && let Some(missing) =
                paths.find(|path| to_text(context.lookup(path)).is_empty() && !path.is_empty())
        {
            let key = missing.trim_start_matches("request.");
            let violation = Violation::new(
                format!("metadata.{what}"),
                Some(key),
                format_args!("{key} is required"),
            );
            return Err(violation.refuse(StatusCode::BAD_REQUEST));
        }
    }
    tree.text(context)
        .map_err(|error| misplaced(what, tree, &error.to_string()))
}

fn misplaced(what: &str, tree: &Tree, cause: &str) -> Refusal {
    let key = keys_in(tree).first().copied().unwrap_or(what);
    let violation = Violation::new(
        format!("metadata.{what}"),
        Some(key),
        format_args!("the {what} is not valid: {cause}"),
    );
    violation.refuse(StatusCode::BAD_REQUEST)
}

fn is_label(text: &str) -> bool {
    let is_plain = text
        .chars()
        .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    is_plain && !text.is_empty() && !text.starts_with('-') && !text.ends_with('-')
}

fn is_read_by_katalog(offer: Offer, key: &str) -> bool {
    let root = format!("request.{key}");
    offer
        .entry
        .all_logic()
        .any(|logic| logic.roots.contains(&root))
}

/// The keys of an intent that nothing reads. They are no error, since a webhook's sender may add its own.
pub(crate) fn unused_keys<'a>(offer: Offer, intent: &'a Value) -> Vec<&'a str> {
    let serve = offer.serve;
    let mut used = placing_keys(offer);
    used.extend(["target", "name"]);
    used.extend(keys_in(&serve.poll_url));
    used.extend(keys_in(&serve.poll_field));
    for field in &serve.fields {
        used.push(&field.key);
        for destination in &field.destinations {
            used.extend(keys_in(&destination.value));
        }
    }

    let keys = intent.as_object().into_iter().flat_map(Map::keys);
    keys.map(String::as_str)
        .filter(|key| !used.contains(key) && !is_read_by_katalog(offer, key))
        .collect()
}
