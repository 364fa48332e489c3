//! The files that `konsort plugin capture` writes.

use std::{
    cell::Cell,
    time::{Duration, SystemTime},
};

use serde::Deserialize;
use serde_json::Value;

use super::Harness;
use crate::{
    about::About,
    error::{Error, Result},
    host::HttpResponse,
    instance::Instance,
    plan::{Object, Plan, Policy},
    request::parse,
    secret::{Part, SecretValue},
};

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// They are text where they can be, and else a list of numbers.
fn bytes(value: &Value) -> Vec<u8> {
    Vec::deserialize(value).unwrap_or_else(|_| text(value).into())
}

impl Harness {
    /// The CR and the world of a recorded call, from the text of its file.
    pub fn from_case(json: &str) -> Result<Self> {
        let case: Value = serde_json::from_str(json)?;
        let files = case["files"].as_object().into_iter().flatten();
        let harness = Self {
            resource: case["resource"].clone(),
            inputs: case["args"].clone(),
            children: items(&case["children"]).into(),
            others: items(&case["objects"]).into(),
            files: files
                .map(|(path, contents)| (path.clone(), bytes(contents)))
                .collect(),
            now: SystemTime::UNIX_EPOCH
                + Duration::from_millis(case["nowMs"].as_u64().unwrap_or(0)),
            case: case.clone(),
            ..Self::new("")
        };

        let answered = Cell::new(0);
        Ok(harness.http(move |request| {
            let mut later = items(&case["http"]).iter().enumerate().skip(answered.get());
            let found = later.find(|(_, exchange)| {
                exchange["method"] == *request.method && exchange["url"] == *request.url
            });
            let (at, exchange) = found.ok_or_else(|| {
                Error::permanent(format!(
                    "the case has no answer to {} {}",
                    request.method, request.url
                ))
            })?;
            answered.set(at + 1);
            let status = u16::deserialize(&exchange["status"])
                .map_err(|_| Error::transient(text(&exchange["failure"])))?;
            Ok(HttpResponse {
                status,
                headers: Vec::deserialize(&exchange["headers"]).unwrap_or_default(),
                body: bytes(&exchange["body"]),
            })
        }))
    }

    pub(super) fn recorded_motifs(&self) -> impl Iterator<Item = About> {
        items(&self.case["motifs"]).iter().map(|motif| About {
            name: text(&motif["name"]),
            contract: Deserialize::deserialize(&motif["contract"]).unwrap_or_default(),
            ..About::default()
        })
    }

    pub(super) fn recorded_render(&self, motif: &str, instance: &Instance) -> Result<Plan> {
        let found = items(&self.case["renders"])
            .iter()
            .find(|render| render["motif"] == motif && render["instance"] == *instance.name);
        let recorded = &found
            .ok_or_else(|| Error::permanent(format!("the harness has no motif {motif}")))?["plan"];

        let mut plan = Plan::new().status(&recorded["status"]);
        for planned in items(&recorded["objects"]) {
            let mut object = Object::from(&planned["manifest"]);
            object.retain = planned["retain"] == true;
            object.policy = match planned["policy"].as_str() {
                Some("create-once") => Policy::CreateOnce,
                Some("create-if-absent") => Policy::CreateIfAbsent,
                Some("keep") => Policy::Keep,
                _ => Policy::Apply,
            };
            for (key, parts) in planned["secretValues"].as_object().into_iter().flatten() {
                let parts: Result<_> = items(parts).iter().map(part).collect();
                object
                    .secret_values
                    .push((key.clone(), SecretValue(parts?)));
            }
            plan.add(object);
        }
        Ok(plan)
    }
}

fn part(recorded: &Value) -> Result<Part> {
    Ok(if let Some(length) = recorded.get("length") {
        Part::Random {
            length: parse("length", length)?,
            alphabet: text(&recorded["alphabet"]),
        }
    } else if let Some(secret) = recorded.get("secret") {
        Part::Key {
            secret: text(secret),
            key: text(&recorded["key"]),
        }
    } else {
        Part::Text(text(&recorded["text"]))
    })
}
