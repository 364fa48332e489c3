//! What a revision would change in a cluster, found with no running host.

use std::{collections::BTreeSet, sync::Arc};

use konsort_cluster::{Api, Cluster, Definition, Filter, Settings};
use konsort_domain::{Child, Failure, Manifest, Schema};
use konsort_katalog::refusals;
use konsort_records::{Records, Selection};
use konsort_revision::{Program, Revision};
use serde_json::Value;

use crate::{
    shadow::{Shadow, Trial, dry_run, list_resources},
    sharding::Vitals,
};

/// What a revision would change, over all live CRs, with the specs of `drafts` in place of theirs.
///
/// Each change is as the server would store it. A CR that another's plan changes is tried as it would then be.
pub async fn diff(
    api: Api,
    settings: Settings,
    records_namespace: &str,
    revision: &Revision,
    drafts: &[Value],
) -> Result<Vec<Trial>, Failure> {
    let state = Records::new(api.clone(), records_namespace, &revision.name)
        .refresh()
        .await?;
    let cluster = Cluster::new(api.dry_run(), settings, Arc::new(|_, _| ()));
    cluster.watch_children(&Vec::from_iter(state.kinds)).await;

    let mut entries = Vec::new();
    let mut latest = Vec::new();
    let mut trials = Vec::new();
    for program in &revision.programs {
        let Some((definition, live)) = list_resources(&cluster, &program.entry).await? else {
            continue;
        };
        let mut entry = Served {
            cluster: &cluster,
            program,
            definition,
            filter: Selection::of(&program.entry).filter(),
        };
        let served = entry.take_new_schema();
        let mut resources = entry.with_drafts(live, drafts);
        if let Some(served) = served {
            let misfits = entry.take_misfits(&mut resources, &served);
            trials.extend(misfits);
        }
        latest.extend(entry.try_all(resources).await);
        entries.push(entry);
    }

    // CRs that plan their own kind could go on for ever. No other chain is longer than this.
    for _ in &entries {
        let mut next = Vec::new();
        for entry in &entries {
            next.extend(entry.try_all(entry.planned_by(&latest)).await);
        }
        let outdated: BTreeSet<_> = next.iter().map(Trial::id).collect();
        trials.extend(std::mem::replace(&mut latest, next));
        trials.retain(|trial| !outdated.contains(&trial.id()));
    }
    trials.extend(latest);
    Ok(trials)
}

/// An entry whose CRD the cluster serves.
struct Served<'a> {
    cluster: &'a Cluster,
    program: &'a Program,
    definition: Definition,
    filter: Filter,
}

impl Served<'_> {
    fn is_own_kind(&self, object: &Value) -> bool {
        object.kind().same_kind(&self.program.entry.kind)
    }

    /// Goes on with the Katalog's own schema, if that is not the one that is served, and gives the served one.
    fn take_new_schema(&mut self) -> Option<Arc<Schema>> {
        let entry = &self.program.entry;
        let new = Schema::of_definition(entry.crd.as_ref()?, entry.kind.version());
        (new.is_given() && new != *self.definition.schema)
            .then(|| std::mem::replace(&mut self.definition.schema, new.into()))
    }

    /// Takes out the CRs that the new schema would refuse or cut, and gives the rest its defaults.
    fn take_misfits(&self, resources: &mut Vec<Arc<Child>>, served: &Schema) -> Vec<Trial> {
        let new = &self.definition.schema;
        let mut misfits = Vec::new();
        for packed in std::mem::take(resources) {
            let resource = packed.unpack();
            let known = refusals(served, &resource, None);
            let mut causes = refusals(new, &resource, None);
            causes.retain(|cause| !known.contains(cause));
            let dropped = new
                .dropped_from(&resource)
                .into_iter()
                .filter(|path| path.split(['.', '[']).next() != Some("status"));
            causes.extend(dropped.map(|path| format!("{path}: would be dropped")));

            if causes.is_empty() {
                resources.push(self.as_stored(resource));
            } else {
                let failure = Failure::permanent(format!(
                    "it does not fit the new schema: {}",
                    causes.join("; ")
                ));
                misfits.push(Trial {
                    resource: resource.into(),
                    children: 0,
                    result: Err(failure),
                    events: Vec::new(),
                    leaves_data: false,
                    patches: Vec::new(),
                    unsent: None,
                });
            }
        }
        misfits
    }

    /// Its CRs, as they would be with the drafts applied.
    fn with_drafts(&self, mut all: Vec<Arc<Child>>, drafts: &[Value]) -> Vec<Arc<Child>> {
        let served = &self.definition.resource;
        let home = self.cluster.api().default_namespace();
        for draft in drafts.iter().filter(|draft| self.is_own_kind(draft)) {
            let id = served.id(draft.namespace().or(Some(home)), draft.name());
            let live = all.extract_if(.., |live| live.id == id).next();
            let mut resource = live.map_or_else(|| draft.clone(), |live| live.unpack());
            resource
                .map_at(&["metadata"])
                .insert("namespace".into(), id.namespace.into());
            resource["spec"] = draft["spec"].clone();
            all.push(self.as_stored(resource));
        }
        all
    }

    /// Its CRs that these trials would create or change.
    fn planned_by(&self, trials: &[Trial]) -> Vec<Arc<Child>> {
        let changes = trials
            .iter()
            .flat_map(|trial| trial.result.iter().flatten());
        changes
            .filter_map(|change| change.desired.as_ref())
            .filter(|object| self.is_own_kind(object) && self.filter.selects(object))
            .map(|object| self.as_stored(object.clone()))
            .collect()
    }

    fn as_stored(&self, mut resource: Value) -> Arc<Child> {
        if resource.uid().is_empty() {
            // Its children's owner references need one.
            resource
                .map_at(&["metadata"])
                .insert("uid".into(), "not-created-yet".into());
        }
        resource.map_at(&["metadata"]).remove("managedFields");
        self.definition.schema.conform(&[], &mut resource);
        Child::new(&resource).into()
    }

    async fn try_all(&self, resources: Vec<Arc<Child>>) -> Vec<Trial> {
        let Self {
            cluster,
            program,
            definition,
            ..
        } = self;
        let mut trials = Vec::new();
        let shadow = Shadow {
            cluster,
            vitals: Vitals::default(),
            definition,
        };
        shadow
            .try_all(program, resources, |trial| trials.push(trial))
            .await;
        for trial in &mut trials {
            let Ok(changes) = &mut trial.result else {
                continue;
            };
            for change in changes {
                trial.events.extend(change.warning());
                match dry_run(cluster, change).await {
                    Ok(stored) => change.desired = stored,
                    Err(error) => {
                        trial.result = Err(error.into());
                        break;
                    }
                }
            }
        }
        trials
    }
}
