//! `.children`: for each kind, a map by name under its plural, and one object under its singular.

use std::collections::BTreeSet;

use konsort_domain::{
    BuiltinKind, Child, Failure, Kind, Labels, Manifest, ObjectId, Planned, Policy, Request, marks,
    redact,
};
use konsort_katalog::model::{Block, Logic};
use serde_json::{Map, Value, json};

use crate::draft::Draft;

/// The children that one pair of keys shows.
#[derive(Clone, Copy)]
enum Group {
    Builtin(&'static str),
    /// Every kind that is not built in.
    Custom,
}

/// Keys that are not just a built-in kind's name and plural.
const SHORT_KEYS: [(&str, &str, Group); 5] = [
    ("hpa", "hpas", Group::Builtin("HorizontalPodAutoscaler")),
    ("pdb", "pdbs", Group::Builtin("PodDisruptionBudget")),
    ("pvc", "pvcs", Group::Builtin("PersistentVolumeClaim")),
    ("pv", "pvs", Group::Builtin("PersistentVolume")),
    ("custom", "customs", Group::Custom),
];

impl Group {
    fn contains(self, id: &ObjectId, logic: &Logic) -> bool {
        let is_builtin =
            BuiltinKind::named(&id.kind).is_some_and(|known| known.to_kind().group() == id.group);
        match self {
            Self::Builtin(kind) => is_builtin && id.kind == kind,
            Self::Custom => !is_builtin && !is_hidden(id, logic),
        }
    }
}

/// Whether a `custom` item of this kind says `hasStatus: false`.
fn is_hidden(id: &ObjectId, logic: &Logic) -> bool {
    logic
        .resources()
        .filter(|resource| resource.block == Block::Custom)
        .filter(|resource| resource.fields.get("hasStatus").constant() == Some(false.into()))
        .filter_map(|resource| resource.kind())
        .any(|kind| id.is(kind.group(), &kind.kind))
}

/// With a `draft`, the view is the one for status: a singular is the first object that the plan lists.
pub(crate) async fn view(
    logic: &Logic,
    request: &Request,
    draft: Option<&Draft<'_>>,
) -> Result<Value, Failure> {
    let is_named = |key: &str| logic.roots.contains(&format!("children.{key}"));
    let reads_all = logic.reads("children.");
    let long = BuiltinKind::ALL.iter().map(|known| {
        (
            known.kind.to_lowercase(),
            known.plural,
            Group::Builtin(known.kind),
        )
    });

    let short = SHORT_KEYS.map(|(singular, plural, group)| (singular.to_owned(), plural, group));

    let mut view = Map::new();
    for (singular, plural, group) in long.chain(short) {
        let is_asked_for = is_named(&singular) || is_named(plural);
        if !is_asked_for && !reads_all {
            continue;
        }

        let (existing, listed) = match group {
            Group::Builtin("EndpointSlice") if is_asked_for => {
                (endpoint_slices(request).await?, Vec::new())
            }
            _ => objects(logic, request, draft, group),
        };

        let one = match listed.first().or(existing.last()) {
            Some(object) => object.clone(),
            None if is_asked_for => json!({"_placeholder": true, "status": {}}),
            None => continue,
        };

        let all = existing.into_iter().chain(listed);
        let by_name = all.map(|object| (object.name().to_owned(), object));
        view.insert(singular, one);
        view.insert(plural.into(), by_name.collect());
    }
    Ok(view.into())
}

/// The children of one kind that exist, oldest first, and those that the plan lists.
fn objects(
    logic: &Logic,
    request: &Request,
    draft: Option<&Draft>,
    group: Group,
) -> (Vec<Value>, Vec<Value>) {
    let rule_of = |id: &ObjectId| draft.and_then(|draft| draft.ready_rule(id));
    let show_live = |child: &Child| {
        let live = child.unpack();
        let is_ready = rule_of(&child.id).map(|rule| rule(&live).is_ok());
        shown(live, is_ready)
    };

    let mut existing = Vec::new();
    for child in request.children() {
        if group.contains(&child.id, logic) {
            existing.push(show_live(child));
        }
    }

    let created = marks::created(&request.resource);
    let mut listed = Vec::new();
    for (id, planned) in draft.into_iter().flat_map(Draft::listed) {
        if !group.contains(id, logic) {
            continue;
        }

        if let Some(child) = request.child(id) {
            listed.push(show_live(child));
        } else if will_be_created(planned, &created) {
            // What does not exist yet is not ready, whatever its rule would say.
            let is_ready = rule_of(id).is_some().then_some(false);
            listed.push(shown(planned.object.clone(), is_ready));
        }
    }
    (existing, listed)
}

/// Whether a planned object that does not exist is about to.
fn will_be_created(planned: &Planned, created: &BTreeSet<String>) -> bool {
    match planned.policy {
        Policy::Apply | Policy::CreateIfAbsent => true,
        Policy::CreateOnce => !created.contains(&planned.id().mark()),
        Policy::Keep => false,
    }
}

/// An object as templates see it: without a Secret's values, always with a `status`, and with the
/// verdict of its `readyWhen`, if it has one, as `_ready`.
fn shown(mut object: Value, is_ready: Option<bool>) -> Value {
    redact(&mut object);
    object.map_at(&["status"]);
    if let Some(is_ready) = is_ready {
        object.map_at(&[]).insert("_ready".into(), is_ready.into());
    }
    object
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
