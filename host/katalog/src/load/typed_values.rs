//! A list or map that one template gives. For each CR, it passes the same check as one that is written out.

use std::{path::Path, sync::Arc};

use konsort_domain::{Manifest, Permit, Reconciler};
use konsort_template::to_text;
use serde_json::Value;

use super::Loader;
use crate::{
    library::{FoundMotif, Library, LibraryError},
    model::{Cast, Check},
    node::{Data, Node, Pair, Scalar, Span},
    shape::grammar::Shape,
};

/// Keys that give a pod more than its own container. A Katalog grants one by writing that key out.
const POD_RIGHTS: [&str; 9] = [
    "secretKeyRef",
    "serviceAccount",
    "serviceAccountName",
    "hostPath",
    "hostNetwork",
    "hostPID",
    "hostIPC",
    "privileged",
    "allowPrivilegeEscalation",
];
/// Keys at the top of a `patch` that give rights, and the one with which an Ingress's `tls` makes a Secret.
const TOP_RIGHTS: [&str; 4] = ["rules", "roleRef", "aggregationRule", "create"];
/// Maps whose keys are free text.
const FREE_MAPS: [&str; 7] = [
    "data",
    "stringData",
    "binaryData",
    "labels",
    "annotations",
    "matchLabels",
    "nodeSelector",
];

/// The check for a template that stands for a whole field.
pub(super) fn whole(shape: Shape) -> Check {
    Check::new(move |value| check(&value, shape))
}

/// The check for a template that stands in a list, and gives one item or a list of them.
pub(super) fn spliced(item: Shape) -> Check {
    Check::new(move |value| {
        let items = value
            .as_array()
            .map_or(std::slice::from_ref(&value), Vec::as_slice);
        let mut checked = Vec::new();
        for value in items {
            checked.extend(Some(check(value, item)?).filter(|value| !value.is_null()));
        }
        Ok(checked.into())
    })
}

fn check(value: &Value, shape: Shape) -> Result<Value, String> {
    if value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty()) {
        return Ok(Value::Null);
    }

    // The loader has no file, so it takes no string for a template.
    let mut loader = Loader::new(&NoFiles);
    let checked = loader.check(node_of(value, &mut 0), shape);
    if let Some((span, message)) = loader.first_error() {
        return Err(match path_of(value, &mut { span.index }).as_deref() {
            None | Some("") => message,
            Some(path) => format!("at {path}: {message}"),
        });
    }

    let checked = checked.map(|node| node.to_json()).unwrap_or_default();
    let at_top = TOP_RIGHTS.into_iter().find(|key| is_granted(&checked[key]));
    match at_top.or_else(|| pod_right(&checked)) {
        Some(key) => Err(format!(
            "a whole value cannot set `{key}`: only a Katalog that writes that key out allows it"
        )),
        None => Ok(checked),
    }
}

fn is_granted(value: &Value) -> bool {
    !value.is_null() && value != false
}

fn pod_right(value: &Value) -> Option<&'static str> {
    let Value::Object(map) = value else {
        return value.items().iter().find_map(pod_right);
    };
    if !value["capabilities"]["add"].items().is_empty() {
        return Some("capabilities");
    }
    let own = POD_RIGHTS.into_iter().find(|key| is_granted(&value[key]));
    let mut inner = map
        .iter()
        .filter(|(key, _)| !FREE_MAPS.contains(&key.as_str()));
    own.or_else(|| inner.find_map(|(_, item)| pod_right(item)))
}

/// Numbers the values in order. A key has the number of its value.
fn node_of(value: &Value, count: &mut usize) -> Node {
    let span = Span {
        file: 0,
        index: *count,
    };
    *count += 1;
    let data = match value {
        Value::Null => Data::Null,
        Value::Array(items) => Data::List(items.iter().map(|item| node_of(item, count)).collect()),
        Value::Object(map) => {
            let pair = |(key, item): (&String, &Value)| {
                let value = node_of(item, count);
                Pair {
                    key: key.clone(),
                    key_span: value.span,
                    value,
                }
            };
            Data::Map(map.iter().map(pair).collect())
        }
        scalar => Data::Scalar(Scalar {
            text: to_text(scalar).into(),
            value: scalar.clone(),
            cast: Cast::Exact,
            structure: None,
        }),
    };
    Node { span, data }
}

/// The path of the value that [`node_of`] gives this number.
fn path_of(value: &Value, remaining: &mut usize) -> Option<String> {
    let Some(after) = remaining.checked_sub(1) else {
        return Some(String::new());
    };
    *remaining = after;
    for (at, item) in value.items().iter().enumerate() {
        if let Some(rest) = path_of(item, remaining) {
            return Some(format!("[{at}]{rest}"));
        }
    }
    for (key, item) in value.as_object().into_iter().flatten() {
        if let Some(rest) = path_of(item, remaining) {
            return Some(format!(".{key}{rest}"));
        }
    }
    None
}

/// No field of an item names a file.
struct NoFiles;

impl Library for NoFiles {
    fn read(&self, _: &Path) -> Result<Arc<[u8]>, LibraryError> {
        Err("a value cannot name a file".into())
    }

    fn motif(&self, _: &str, _: &Path) -> Result<FoundMotif, LibraryError> {
        Err("a value cannot name a Motif".into())
    }

    fn reconciler(
        &self,
        _: &str,
        _: &Path,
        _: Permit,
    ) -> Result<Arc<dyn Reconciler>, LibraryError> {
        Err("a value cannot name a plugin".into())
    }
}
