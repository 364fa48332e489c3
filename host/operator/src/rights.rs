//! The rights that an entry needs.

use std::collections::BTreeSet;

use konsort_cluster::{Api, Error, Resource};
use konsort_domain::Kind;
use serde_json::json;

use crate::Program;

const READ: [&str; 3] = ["get", "list", "watch"];
const WRITE: [&str; 3] = ["create", "patch", "delete"];

/// A verb on a kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Right {
    pub kind: Kind,
    pub verb: &'static str,
}

impl Program {
    /// The rights without which its reconciles would fail.
    pub(crate) fn rights(&self) -> BTreeSet<Right> {
        let entry = &self.entry;
        let granted = entry
            .all_logic()
            .filter_map(|logic| logic.plugin.as_ref())
            .flat_map(|plugin| &plugin.permit.grants.read);
        let crossed = entry.all_logic().flat_map(|logic| &logic.cross).map(|cross| &cross.kind);
        let children = self.kinds();
        let read = granted
            .chain(crossed)
            .chain(entry.watches.iter().map(|watch| &watch.kind))
            .chain(&children)
            .chain([&entry.kind]);
        let each = |verbs: &'static [&str]| {
            move |kind: &Kind| verbs.iter().map(|verb| Right { kind: kind.clone(), verb }).collect::<Vec<_>>()
        };
        read.flat_map(each(&READ))
            .chain(children.iter().flat_map(each(&WRITE)))
            .chain(each(&["patch"])(&entry.kind))
            .collect()
    }
}

impl Right {
    /// Asks the API server. Gives the right's name if this host lacks it.
    pub async fn missing(&self, api: &Api, namespace: Option<&str>) -> Result<Option<String>, Error> {
        let plural = match self.kind.builtin() {
            Some(known) => known.plural.into(),
            None => {
                api.discover(&self.kind).await.map_or_else(|_| self.kind.plural(), |resource| resource.plural)
            }
        };
        let reviews = Resource {
            kind: Kind::new("authorization.k8s.io/v1", "SelfSubjectAccessReview"),
            plural: "selfsubjectaccessreviews".into(),
            namespaced: false,
            has_status: false,
        };
        let attributes = json!({"group": self.kind.group(), "resource": plural, "verb": self.verb, "namespace": namespace});
        let review = json!({"apiVersion": reviews.kind.api_version, "kind": reviews.kind.kind, "spec": {"resourceAttributes": attributes}});
        let is_allowed = api.dry_run().create(&reviews, &review).await?["status"]["allowed"] == true;
        Ok((!is_allowed)
            .then(|| format!("{} {plural}.{}", self.verb, self.kind.group()).trim_end_matches('.').into()))
    }
}
