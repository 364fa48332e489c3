//! The annotations through which people, plugins and the host speak of a resource's data.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// On a CR: each new value rotates the passwords of its resources.
pub const ROTATE: &str = "konsort.dev/rotate";
/// On a CR: each new value backs its resources up at once. `NAME@TEXT` backs up only that one.
pub const BACKUP_NOW: &str = "konsort.dev/backup-now";
/// The annotations of a CR that its motifs are shown.
pub const REQUESTS: [&str; 2] = [ROTATE, BACKUP_NOW];

/// On a Secret, and on the pods that use it: when its values last rotated.
pub const ROTATED_AT: &str = "konsort.dev/rotated-at";
/// On a retained child that is no claim, `"true"`: once it has gone, an empty one is not put in its place.
pub const HOLDS_DATA: &str = "konsort.dev/holds-data";

/// On a child: [`IGNORED`] or [`CONDITION`].
pub const READINESS: &str = "konsort.dev/readiness";
/// A [`READINESS`]: its CR is ready whatever this child does.
pub const IGNORED: &str = "ignored";
/// A [`READINESS`]: the child is not ready before it has a `Ready` condition.
pub const CONDITION: &str = "condition";

/// On a motif's object: a JSON list of [`Need`]s.
pub const NEEDS: &str = "konsort.dev/needs";

/// Another resource that the same CR or System must have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Need {
    /// The input that names it, such as `backup.to`.
    pub input: String,
    /// Its name.
    pub resource: String,
    /// Its type.
    #[serde(rename = "type")]
    pub kind: String,
    /// The input that must also be set if that resource is external.
    pub if_external: Option<String>,
}

impl Need {
    /// A resource of this type, wherever it runs.
    pub fn new(input: &str, resource: &str, kind: &str) -> Self {
        Self {
            input: input.into(),
            resource: resource.into(),
            kind: kind.into(),
            if_external: None,
        }
    }

    /// The needs that are written on an object.
    pub fn of(object: &Value) -> Vec<Self> {
        let written = object["metadata"]["annotations"][NEEDS].as_str();
        written
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default()
    }

    /// Checks the resource of that name, given by its type and whether it is external.
    pub fn check(&self, found: Option<(&str, bool)>) -> Result<(), String> {
        let Self {
            input,
            resource,
            kind,
            if_external,
        } = self;
        match (found, if_external) {
            (None, _) => Err(format!("{input}: there is no {kind} named `{resource}`")),
            (Some((other, _)), _) if other != kind => Err(format!(
                "{input}: `{resource}` is a {other}, and not a {kind}"
            )),
            (Some((_, true)), Some(more)) => Err(format!(
                "{input}: `{resource}` is external, so `{more}` must say where it is"
            )),
            _ => Ok(()),
        }
    }
}
