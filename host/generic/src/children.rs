//! `.children`: for each kind, a map by name under its plural, and one object under its singular.

use konsort_domain::{
    BuiltinKind, Failure, Kind, Labels, Manifest, ObjectId, Policy, Request, marks, redact,
};
use konsort_katalog::model::{Block, Logic};
use serde_json::{Map, Value, json};

use crate::draft::Draft;

/// Keys that are not just a built-in kind's name and plural. No kind stands for all that are not built in.
const SHORT_KEYS: [(&str, &str, &str); 5] = [
    ("hpa", "hpas", "HorizontalPodAutoscaler"),
    ("pdb", "pdbs", "PodDisruptionBudget"),
    ("pvc", "pvcs", "PersistentVolumeClaim"),
    ("pv", "pvs", "PersistentVolume"),
    ("custom", "customs", ""),
];

/// With a `draft`, the view is the one for status: a singular is the first object that the plan lists.
pub(crate) async fn view(
    logic: &Logic,
    request: &Request,
    draft: Option<&Draft<'_>>,
) -> Result<Value, Failure> {
    let is_named = |key: &str| logic.roots.contains(&format!("children.{key}"));
    let reads_all = logic.reads("children.");
    let long = BuiltinKind::ALL
        .iter()
        .map(|known| (known.kind.to_lowercase(), known.plural, known.kind));
    let short = SHORT_KEYS.map(|(singular, plural, kind)| (singular.to_owned(), plural, kind));

    let mut view = Map::new();
    for (singular, plural, kind) in long.chain(short) {
        let is_asked_for = is_named(&singular) || is_named(plural);
        let (existing, listed) = match kind {
            "EndpointSlice" if is_asked_for => (endpoint_slices(request).await?, Vec::new()),
            _ if is_asked_for || reads_all => objects(logic, request, draft, kind),
            _ => continue,
        };
        let one = listed.first().or(existing.last()).cloned();
        if one.is_some() || is_asked_for {
            view.insert(
                singular,
                one.unwrap_or_else(|| json!({"_placeholder": true, "status": {}})),
            );
            view.insert(
                plural.into(),
                existing
                    .into_iter()
                    .chain(listed)
                    .map(|object| (object.name().to_owned(), object))
                    .collect(),
            );
        }
    }
    Ok(view.into())
}

/// The children of one kind that exist, oldest first, and those that the plan lists.
fn objects(
    logic: &Logic,
    request: &Request,
    draft: Option<&Draft>,
    kind: &str,
) -> (Vec<Value>, Vec<Value>) {
    let is_builtin = |id: &ObjectId| {
        BuiltinKind::named(&id.kind).is_some_and(|known| known.to_kind().group() == id.group)
    };
    let is_hidden = |id: &ObjectId| {
        let custom = logic
            .resources()
            .filter(|resource| resource.block == Block::Custom);
        let hidden = custom
            .filter(|resource| resource.fields.get("hasStatus").constant() == Some(false.into()));
        hidden
            .filter_map(|resource| resource.kind())
            .any(|kind| id.is(kind.group(), &kind.kind))
    };
    let is_wanted = |id: &ObjectId| {
        if is_builtin(id) {
            id.kind == kind
        } else {
            kind.is_empty() && !is_hidden(id)
        }
    };
    let shown = |mut object: Value| {
        redact(&mut object);
        object.map_at(&["status"]);
        object
    };
    let existing = request
        .children()
        .iter()
        .filter(|child| is_wanted(&child.id))
        .map(|child| shown(child.unpack()))
        .collect();

    let listed = draft
        .into_iter()
        .flat_map(Draft::listed)
        .filter(|(id, _)| is_wanted(id))
        .filter_map(|(id, planned)| {
            let is_spent = planned.policy == Policy::CreateOnce
                && marks::created(&request.resource).contains(&id.mark());
            let being_made =
                || (planned.policy != Policy::Keep && !is_spent).then(|| planned.object.clone());
            request
                .child(id)
                .map(|child| child.unpack())
                .or_else(being_made)
                .map(shown)
        });
    (existing, listed.collect())
}

async fn endpoint_slices(request: &Request) -> Result<Vec<Value>, Failure> {
    let kind = Kind::new("discovery.k8s.io/v1", "EndpointSlice");
    let mut slices = Vec::new();
    for service in request
        .children()
        .iter()
        .filter(|child| child.id.is("", "Service"))
    {
        let labels = Labels::from([("kubernetes.io/service-name".into(), service.id.name.clone())]);
        let found = request
            .reader
            .list(&kind, service.id.namespace.as_deref(), &labels)
            .await?;
        slices.extend(found.iter().map(|slice| Value::clone(slice)));
    }
    Ok(slices)
}
