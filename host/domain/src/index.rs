//! Ways to find objects by a value, without looking at them all.

use std::sync::Arc;

use serde_json::Value;

use crate::{Child, Manifest};

/// Gives the keys under which an object is found.
pub type KeysOf = Arc<dyn Fn(&Arc<Value>) -> Vec<String> + Send + Sync>;

/// An index of the objects of one kind, like a field indexer of controller-runtime.
#[derive(Clone)]
pub struct Index {
    /// Two indexes of one name give the same keys.
    pub name: String,
    /// The keys of an object.
    pub keys_of: KeysOf,
    /// Whether a reader depends on what the objects hold, and not only on which ones have a key.
    pub follows_contents: bool,
}

impl Index {
    /// Finds objects by their labels. See [`label_key`](Self::label_key).
    pub fn of_labels() -> Self {
        let keys_of = |object: &Arc<Value>| {
            let labels = object["metadata"]["labels"]
                .as_object()
                .into_iter()
                .flatten();
            labels
                .map(|(key, value)| Self::label_key(key, value.text()))
                .collect()
        };
        Self {
            name: "labels".into(),
            keys_of: Arc::new(keys_of),
            follows_contents: true,
        }
    }

    /// The key of one label in [`of_labels`](Self::of_labels).
    pub fn label_key(key: &str, value: &str) -> String {
        format!("{key}={value}")
    }

    /// Those of `objects` that have all of `keys`, found by looking at each.
    pub fn search(&self, objects: &[Arc<Value>], keys: &[String]) -> Vec<Arc<Child>> {
        let mut found = Vec::new();
        for object in objects {
            let own = (self.keys_of)(object);
            if keys.iter().all(|key| own.contains(key)) {
                found.push(Arc::new(Child::new(object)));
            }
        }
        found
    }
}
