//! Works out the smallest write that gives a CR its new status.

use jiff::Timestamp;
use konsort_domain::{Manifest, Schema, merge_patch};
use serde_json::{Map, Value, json};

/// The longest message in a condition or an Event.
const MAX_MESSAGE: usize = 1024;
/// Conditions that are present only while they are true.
const ABNORMAL: [&str; 5] = [
    "Reconciling",
    "Stalled",
    "Paused",
    "Unpruned",
    "BackupFailing",
];

/// A message, cut to what a condition or an Event may hold.
pub fn clip(message: &str) -> String {
    if message.len() <= MAX_MESSAGE {
        message.into()
    } else {
        format!(
            "{}…",
            &message[..message.floor_char_boundary(MAX_MESSAGE - 3)]
        )
    }
}

/// One of the host's own conditions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    /// Its `type`.
    pub kind: &'static str,
    /// Whether it is `True`.
    pub holds: bool,
    /// One word in upper camel case.
    pub reason: &'static str,
    /// The cause, for people.
    pub message: String,
}

/// What one reconcile has to say about a CR.
#[derive(Clone, Debug, Default, Hash)]
pub struct StatusUpdate {
    /// The plan's merge patch. A path that it omits keeps its value.
    pub fields: Map<String, Value>,
    /// The host's conditions, which win over the plan's.
    pub conditions: Vec<Condition>,
    /// Whether to record the generation.
    pub observes_generation: bool,
}

impl StatusUpdate {
    /// The status that `resource` should have, cut to its schema.
    pub fn status(&self, resource: &Value, schema: &Schema, now: Timestamp) -> Value {
        let mut fields = self.fields.clone();
        let planned = fields.remove("conditions").unwrap_or_default();
        let own = self.conditions.iter().map(|condition| {
            let status = if condition.holds { "True" } else { "False" };
            json!({
                "type": condition.kind,
                "status": status,
                "reason": condition.reason,
                "message": condition.message,
            })
        });
        let mut status = resource["status"].clone();
        merge_patch(&mut status, &fields.into());
        if self.observes_generation && resource["metadata"]["generation"].is_number() {
            status["observedGeneration"] = resource["metadata"]["generation"].clone();
        }

        let mut conditions = resource["status"]["conditions"].items().to_vec();
        for mut condition in planned
            .items()
            .iter()
            .filter(|condition| condition["type"].is_string())
            .cloned()
            .chain(own)
        {
            let before = resource
                .condition(condition["type"].text())
                .filter(|before| before["status"] == condition["status"]);
            condition["lastTransitionTime"] = before
                .and_then(|before| before.get("lastTransitionTime").cloned())
                .unwrap_or_else(|| format!("{now:.0}").into());
            condition["message"] = clip(condition["message"].text()).into();
            match conditions
                .iter_mut()
                .find(|known| known["type"] == condition["type"])
            {
                Some(known) => *known = condition,
                None => conditions.push(condition),
            }
        }
        for ended in self
            .conditions
            .iter()
            .filter(|own| !own.holds && ABNORMAL.contains(&own.kind))
        {
            conditions.retain(|condition| condition["type"] != ended.kind);
        }
        if !conditions.is_empty() || !status["conditions"].items().is_empty() {
            status["conditions"] = conditions.into();
        }
        schema.conform(&["status"], &mut status);
        status
    }

    /// The merge patch for the CR, if its status would change. It fails if the CR has moved on.
    pub fn patch(&self, resource: &Value, schema: &Schema, now: Timestamp) -> Option<Value> {
        let status = self.status(resource, schema, now);
        let before = resource.get("status").cloned().unwrap_or_else(|| json!({}));
        let changes = difference(&before, &status).filter(|_| !status.is_null())?;
        Some(
            json!({"metadata": {"resourceVersion": resource["metadata"]["resourceVersion"]}, "status": changes}),
        )
    }
}

/// The merge patch from one value to another.
fn difference(before: &Value, after: &Value) -> Option<Value> {
    let (Value::Object(old), Value::Object(new)) = (before, after) else {
        return (!is_same(before, after)).then(|| after.clone());
    };
    let dropped = old
        .keys()
        .filter(|key| !new.contains_key(*key))
        .map(|key| (key.clone(), Value::Null));
    let changed = new
        .iter()
        .filter_map(|(key, value)| Some((key.clone(), difference(&before[key], value)?)));
    Some(dropped.chain(changed).collect::<Map<_, _>>())
        .filter(|changes| !changes.is_empty())
        .map(Value::Object)
}

/// Equality as the server sees it: it stores `2.0` as `2`, and drops a null field.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(x), Value::Number(y)) if x.is_f64() || y.is_f64() => {
            x.as_f64() == y.as_f64()
        }
        (Value::Array(x), Value::Array(y)) => {
            x.len() == y.len() && x.iter().zip(y).all(|(x, y)| is_same(x, y))
        }
        (Value::Object(x), Value::Object(y)) => x
            .keys()
            .chain(y.keys())
            .all(|key| is_same(&a[key], &b[key])),
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn update(fields: Value, holds: bool) -> StatusUpdate {
        let ready = Condition {
            kind: "Ready",
            holds,
            reason: "Because",
            message: String::new(),
        };
        StatusUpdate {
            fields: fields.as_object().unwrap().clone(),
            conditions: vec![ready],
            observes_generation: true,
        }
    }

    #[test]
    fn a_second_pass_writes_nothing_and_keeps_what_others_wrote() {
        let theirs = json!({"type": "Audited", "status": "True"});
        let mut resource = json!({
            "metadata": {"generation": 3},
            "status": {"note": "kept", "ratio": 2, "conditions": [theirs]},
        });
        let update = update(json!({"phase": "Up", "ratio": 2.0}), true);
        let patch = update
            .patch(&resource, &Schema::default(), Timestamp::UNIX_EPOCH)
            .unwrap();
        merge_patch(&mut resource, &patch);
        assert_eq!(resource["status"]["note"], "kept");
        assert_eq!(resource["status"]["conditions"][0], theirs);
        assert_eq!(resource["status"]["observedGeneration"], 3);
        assert_eq!(
            update.patch(&resource, &Schema::default(), Timestamp::MAX),
            None
        );
    }

    #[test]
    fn a_transition_is_dated_when_it_happens() {
        let status =
            update(json!({}), true).status(&json!({}), &Schema::default(), Timestamp::UNIX_EPOCH);
        let later = Timestamp::from_second(60).unwrap();
        let status =
            update(json!({}), false).status(&json!({"status": status}), &Schema::default(), later);
        assert_eq!(
            status["conditions"][0]["lastTransitionTime"],
            "1970-01-01T00:01:00Z"
        );
    }
}
