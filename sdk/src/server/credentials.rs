//! A resource's two Secrets, and the rotation of what is in them.
//!
//! Each rotation makes a new *generation* of the values, under new keys. Three steps follow, each only once the one
//! before can be seen in the cluster, so a crash between any two loses nothing:
//!
//! 1. The server's own Secret holds both generations, and the server is given the new one.
//! 2. The connection Secret gets the new one, and the workloads that use it roll.
//! 3. The old one is dropped.

use konsort_contract::annotations::{ROTATE, ROTATED_AT};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::moment::Moment;
use crate::{about::Kind, objects, plan::Object, request::MotifRequest, secret::SecretValue};

/// On both Secrets, and on whatever gives the server its values: a [`Generation`] as JSON.
const GENERATION: &str = "konsort.dev/generation";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Generation {
    /// The first values have the number 0.
    number: u32,
    /// The value of the CR's annotation that it answers.
    request: Option<String>,
}

impl Generation {
    fn of(object: &Value) -> Self {
        let written = object["metadata"]["annotations"][GENERATION].as_str();
        written
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default()
    }

    fn key(&self, name: &str) -> String {
        match self.number {
            0 => name.into(),
            number => format!("{name}-{number}"),
        }
    }

    fn mark(&self, object: Object) -> Object {
        if *self == Self::default() {
            object
        } else {
            object.annotation(GENERATION, json!(self).to_string())
        }
    }
}

/// The generated values of one instance.
pub struct Credentials<'a> {
    request: &'a MotifRequest,
    /// What the server is to have.
    newest: Generation,
    /// What the connection Secret is to have.
    published: Generation,
    /// What the connection Secret has now.
    live: Generation,
}

impl<'a> Credentials<'a> {
    /// Values that never change.
    pub fn fixed(request: &'a MotifRequest) -> Self {
        Self {
            request,
            newest: Generation::default(),
            published: Generation::default(),
            live: Generation::default(),
        }
    }

    /// Values that rotate when the CR asks for that.
    ///
    /// `carrier` is the live object that was [marked](Self::mark), and `is_in_force` says whether the server has taken it up.
    pub fn rotating(request: &'a MotifRequest, carrier: &Value, is_in_force: bool) -> Self {
        let stored = |name: &str| request.child(&Kind::SECRET, name).map(Generation::of);
        let own = stored(&own_name(request));
        let connection = stored(&request.instance.secret_name());
        let in_server = Generation::of(carrier);
        let asked = request.annotations[ROTATE]
            .as_str()
            .filter(|value| !value.is_empty())
            .map(String::from);

        let first = Generation {
            number: 0,
            request: asked.clone(),
        };
        let mut newest = own.or(connection.clone()).unwrap_or(first);
        let live = connection.unwrap_or(newest.clone());

        let is_asked_for = live == newest && asked.is_some() && asked != newest.request;
        // The server has values of which no copy is left.
        let is_lost = in_server.number > newest.number;
        if is_asked_for || is_lost {
            let number = newest.number.max(in_server.number).saturating_add(1);
            newest = Generation {
                number,
                request: asked,
            };
        }

        let is_served = is_in_force && in_server.number == newest.number;
        let published = if is_served {
            newest.clone()
        } else {
            live.clone()
        };
        Self {
            request,
            newest,
            published,
            live,
        }
    }

    /// The name of the server's own Secret.
    pub fn name(&self) -> String {
        own_name(self.request)
    }

    /// The key of that Secret from which the server reads this value.
    pub fn key(&self, name: &str) -> String {
        self.newest.key(name)
    }

    /// Whether the values are no longer the first ones.
    pub fn have_rotated(&self) -> bool {
        self.newest.number > 0
    }

    /// Notes on an object that it gives the server the newest values.
    pub fn mark(&self, carrier: Object) -> Object {
        if self.have_rotated() {
            self.newest.mark(carrier)
        } else {
            carrier
        }
    }

    /// The server's own Secret, and a reference to each value as clients are to have it.
    pub fn own_secret<const N: usize>(
        &self,
        values: [(&str, SecretValue); N],
    ) -> (Object, [SecretValue; N]) {
        let mut generations = vec![&self.live, &self.newest];
        generations.dedup_by_key(|generation| generation.number);
        let mut keys = Vec::new();
        for generation in generations {
            keys.extend(
                values
                    .iter()
                    .map(|(name, value)| (generation.key(name), value.clone())),
            );
        }

        let secret = self
            .newest
            .mark(objects::secret(&self.name(), keys).retained());
        let references =
            values.map(|(name, _)| SecretValue::key(self.name(), self.published.key(name)));
        (secret, references)
    }

    /// The connection Secret.
    pub fn connection_secret<const N: usize>(&self, values: [(&str, SecretValue); N]) -> Object {
        let secret = objects::secret(&self.request.instance.secret_name(), values).retained();
        let secret = self.published.mark(secret);
        match self.rotated_at() {
            Some(time) => secret.annotation(ROTATED_AT, time),
            None => secret,
        }
    }

    /// What the CR's status says of the rotation. It is null if there has been none.
    pub fn status(&self) -> Value {
        if !self.have_rotated() {
            return Value::Null;
        }
        let state = if self.live == self.newest {
            "Done"
        } else {
            "Rotating"
        };
        let rotation =
            json!({"request": self.newest.request, "state": state, "rotatedAt": self.rotated_at()});
        json!({"resources": {&self.request.instance.resource: {"rotation": rotation}}})
    }

    fn rotated_at(&self) -> Option<String> {
        if self.published.number == 0 {
            return None;
        }
        let secret = self
            .request
            .child(&Kind::SECRET, &self.request.instance.secret_name());
        let stored =
            secret.and_then(|secret| secret["metadata"]["annotations"][ROTATED_AT].as_str());
        match stored {
            Some(time) if self.published == self.live => Some(time.into()),
            _ => Some(Moment::from(self.request.now).to_string()),
        }
    }
}

/// It is kept apart from the connection Secret, which an external instance overwrites.
fn own_name(request: &MotifRequest) -> String {
    format!("{}-credentials", request.instance.name)
}
