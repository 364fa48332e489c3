//! Runs an entry's rules and its CRD's schema on a draft, so that a refusal comes at once and names its field.

use axum::http::StatusCode;
use konsort_cluster::Rejection;
use konsort_domain::{Failure, FailureClass, Manifest, Planned, Policy, Schema};
use konsort_generic::BrokenRule;
use konsort_katalog::{model::ServeField, refusals};
use serde_json::{Value, json};

use crate::{
    caller::Caller,
    draft::Draft,
    refusal::{Refusal, Violation},
};

/// Rules that need a call which only a reconcile may make are left to that reconcile.
fn unless_gated<T>(result: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match result {
        Err(failure) if failure.class == FailureClass::Gated => Ok(None),
        other => other.map(Some),
    }
}

/// Sets in `target` each value in which `after` differs from `before`.
fn copy_changes(before: &Value, after: &Value, target: &mut Value) {
    for (key, value) in after
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, value)| before[key] != **value)
    {
        let slot = target.map_at(&[]).entry(key).or_insert(Value::Null);
        if value.is_object() && before[key].is_object() {
            copy_changes(&before[key], value, slot);
        } else {
            slot.clone_from(value);
        }
    }
}

impl Draft<'_> {
    /// The CR with its schema's defaults, as rules expect it.
    fn defaulted(&self, schema: &Schema) -> Value {
        let mut resource = self.resource.clone();
        schema.conform(&[], &mut resource);
        resource
    }

    /// Applies the mutation rules. Gives why any of them failed.
    pub async fn mutate(&mut self, caller: &Caller) -> Result<Vec<String>, Refusal> {
        let entry = self.offer.entry;
        let before = self.defaulted(&self.offer.schema(caller));
        let request = caller
            .state
            .operator
            .shadow_request(entry, before.clone())
            .await;
        let mutated = konsort_generic::mutated(entry.logic_of(&before), &request).await;
        let Some((after, failures)) = unless_gated(mutated)? else {
            return Ok(Vec::new());
        };
        copy_changes(&before, &after, &mut self.resource);
        Ok(failures)
    }

    /// Judges the draft by its validation rules and by the API server's dry run of it.
    ///
    /// Gives the CR as it would be stored, and the rules' warnings.
    pub async fn validate(
        &self,
        caller: &Caller,
        tried: Result<Value, Rejection>,
    ) -> Result<(Value, Vec<String>), Refusal> {
        let entry = self.offer.entry;
        let schema = self.offer.schema(caller);
        let (resource, rejection) = match tried {
            Ok(stored) => (stored, None),
            Err(rejection) => (self.defaulted(&schema), Some(rejection)),
        };

        let request = caller
            .state
            .operator
            .shadow_request(entry, resource.clone())
            .await;
        let broken = konsort_generic::broken_rules(entry.logic_of(&resource), &request).await;
        let (warnings, denials): (Vec<_>, Vec<_>) = unless_gated(broken)?
            .into_iter()
            .flatten()
            .partition(|rule| rule.warns);

        let mut violations: Vec<_> = denials
            .into_iter()
            .map(|rule| self.violation_of(rule))
            .collect();
        if let Some(Rejection { error, causes }) = rejection {
            let refusal = Refusal::from(error);
            if matches!(
                refusal.status,
                StatusCode::CONFLICT | StatusCode::SERVICE_UNAVAILABLE
            ) {
                return Err(refusal);
            }
            for violation in self.violations_by_schema(causes, &schema) {
                if violations
                    .iter()
                    .all(|known| known.field != violation.field)
                {
                    violations.push(violation);
                }
            }
            if violations.is_empty() {
                return Err(Refusal {
                    status: StatusCode::UNPROCESSABLE_ENTITY,
                    ..refusal
                });
            }
        }

        if !violations.is_empty() {
            return Err(Refusal::for_all(
                StatusCode::UNPROCESSABLE_ENTITY,
                violations,
            ));
        }
        Ok((
            resource,
            warnings.into_iter().map(|rule| rule.message).collect(),
        ))
    }

    /// Server-side apply names no field when a value has the wrong type, or no place. Then the schema tells.
    fn violations_by_schema(
        &self,
        mut causes: Vec<(String, String)>,
        schema: &Schema,
    ) -> Vec<Violation> {
        causes.retain(|(field, _)| !field.is_empty() && field != "<nil>");
        if causes.is_empty() {
            let texts = refusals(schema, &self.resource, None);
            let split = texts.iter().filter_map(|text| text.split_once(": "));
            causes.extend(split.map(|(field, message)| (field.into(), message.into())));
            let unknown = schema.dropped_from(&self.resource).into_iter();
            causes.extend(unknown.map(|field| (field, "there is no such field".into())));
        }

        let violation = |(field, message): (String, String)| {
            let key = self.field_at(&field).map(|found| found.key.as_str());
            let message = format!("{field}: {message}");
            Violation::new(field, key, message)
        };
        causes.into_iter().map(violation).collect()
    }

    fn violation_of(&self, rule: BrokenRule) -> Violation {
        let path = rule.path.unwrap_or_default();
        let named = rule.link.as_deref().or(path.strip_prefix("request."));
        let mut fields = self.offer.serve.fields.iter();
        let field = fields
            .find(|field| Some(field.key.as_str()) == named)
            .or(self.field_at(&path));

        let place = match field.and_then(|field| field.destinations.first()) {
            Some(destination) if !path.starts_with("spec") && !path.starts_with("metadata") => {
                destination.dotted()
            }
            _ => path.clone(),
        };
        Violation::new(
            place,
            field.map(|field| field.key.as_str()).or(named),
            rule.message,
        )
    }

    /// The field that writes at a path, inside it, or around it.
    fn field_at(&self, path: &str) -> Option<&ServeField> {
        let steps: Vec<_> = path.split(['.', '[']).collect();
        if steps.len() < 2 {
            return None;
        }
        self.offer.serve.fields.iter().find(|field| {
            let mut written = field
                .destinations
                .iter()
                .map(|destination| destination.dotted());
            written.any(|own| own.split('.').zip(&steps).all(|(own, step)| own == *step))
        })
    }

    /// The objects that the CR would get, or why that cannot be told.
    pub async fn preview(&self, caller: &Caller, stored: Value) -> Result<Value, Failure> {
        let request = caller
            .state
            .operator
            .shadow_request(self.offer.entry, stored)
            .await;
        let plan = self.offer.program.plan(&request).await?;
        let listed = plan.objects.iter().filter(|planned| {
            planned.policy != Policy::Keep || request.child(&planned.id()).is_some()
        });
        let identity = |planned: &Planned| {
            let object = &planned.object;
            json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "namespace": object.namespace(), "name": object.name()})
        };
        Ok(listed.map(identity).collect())
    }
}
