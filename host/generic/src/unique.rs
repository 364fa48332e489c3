//! The `unique` condition. The first CR to have a value keeps it.

use std::sync::Arc;

use jiff::Timestamp;
use konsort_domain::{Failure, Index, Labels, Manifest, ObjectId, Request};
use konsort_katalog::model::Logic;
use konsort_template::{Context, to_text};
use serde_json::{Map, Value};

/// The creation time of a CR that is being admitted, which comes last however old it is.
pub(crate) const BEING_ADMITTED: &str = "9999-12-31T00:00:00Z";

/// For each path, whether no older CR has the same value.
pub(crate) async fn answers(
    logic: &Logic,
    request: &Request,
    own: &Context,
) -> Result<Value, Failure> {
    let mut answers = Map::new();
    for path in &logic.unique_paths {
        let value = to_text(own.lookup(path)).into_owned();
        let is_unique = value.is_empty() || !is_taken(request, path, value).await?;
        answers.insert(path.clone(), is_unique.into());
    }
    Ok(answers.into())
}

async fn is_taken(request: &Request, path: &str, value: String) -> Result<bool, Failure> {
    let kind = request.resource.kind();
    let own = creation_order(&request.resource);
    let index = index_of(path);
    let sharers = if own.0 == BEING_ADMITTED {
        // No cache can be known to have the CR that was admitted a moment ago.
        let all = request.reader.list(&kind, None, &Labels::new()).await?;
        index.search(&all, &[value])
    } else {
        request.reader.find(&kind, None, &index, &[value]).await?
    };
    Ok(sharers
        .iter()
        .any(|other| other.id != own.1 && creation_order(&other.unpack()) < own))
}

fn creation_order(resource: &Value) -> (String, ObjectId) {
    (
        resource["metadata"]["creationTimestamp"].text().into(),
        resource.id(),
    )
}

fn index_of(path: &str) -> Index {
    let field = path.to_owned();
    let keys_of = move |resource: &Arc<Value>| {
        let context = Context::new(
            resource.clone(),
            Arc::default(),
            Timestamp::UNIX_EPOCH,
            true,
        );
        let value = to_text(context.lookup(&field));
        Vec::from_iter((!value.is_empty()).then(|| value.into_owned()))
    };
    Index {
        name: format!("unique {path}"),
        keys_of: Arc::new(keys_of),
        follows_contents: false,
    }
}
