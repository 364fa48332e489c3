//! Records one call of a CR's plugin, in shadow, with no running host.

use std::sync::Arc;

use konsort_cluster::{Api, Cluster, Settings};
use konsort_domain::{Failure, Manifest, Mode, Tape};
use konsort_records::Records;
use konsort_revision::Revision;
use serde_json::Value;

use crate::{reader::LiveReader, sharding::Vitals};

/// What the plugin was given and told, and what it answered.
pub async fn capture(
    api: Api,
    settings: Settings,
    records_namespace: &str,
    revision: &Revision,
    mut resource: Value,
) -> Result<Value, Failure> {
    let id = resource.id();
    let program = revision.program_for(&resource).ok_or_else(|| {
        Failure::permanent(format!("no entry of {} reconciles {id}", revision.name))
    })?;
    let entry = &program.entry;
    let logic = entry
        .target_of(&resource)
        .map_or(&entry.logic, |(_, target)| &target.logic);
    let plugin = logic.plugin.as_ref().ok_or_else(|| {
        Failure::permanent(format!("the entry {} has no reconciler plugin", entry.name))
    })?;

    let state = Records::new(api.clone(), records_namespace, &revision.name)
        .refresh()
        .await?;
    let cluster = Cluster::new(api.dry_run(), settings, Arc::new(|_, _| ()));
    cluster
        .watch_children(&[program.kinds(), Vec::from_iter(state.kinds)].concat())
        .await;

    resource.map_at(&["metadata"]).remove("managedFields");
    let (request, _reader) = LiveReader::request(
        &cluster,
        Vitals::default(),
        resource,
        entry.schema.clone(),
        Mode::Shadow,
    );
    request.progress.effects().tape = Tape::Recording(Value::Null);
    let planned = program.plan(&request).await;

    let tape = std::mem::take(&mut request.progress.effects().tape);
    match (tape, planned) {
        (Tape::Recording(mut case @ Value::Object(_)), _) => {
            case["plugin"] = plugin.reference.as_str().into();
            Ok(case)
        }
        (_, Err(failure)) => Err(failure.during(format_args!("the plugin is not called for {id}"))),
        (_, Ok(_)) => Err(Failure::permanent(format!(
            "the plugin is not called for {id}"
        ))),
    }
}
