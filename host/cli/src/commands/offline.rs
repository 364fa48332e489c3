//! `konsort validate` and `render`.

use std::path::PathBuf;

use anstream::{eprint, eprintln};
use anyhow::{Result, bail, ensure};
use konsort_domain::{FailureClass, Manifest, ObjectId, ObjectPatch, Plan};
use konsort_katalog::to_yaml;
use konsort_offline::{World, rendered};
use konsort_revision::{Loader, Revision};
use serde_json::{Value, json};

use super::{load, print};
use crate::arguments::{Format, Render, Sources};

fn setup_files(revision: &Revision) -> Vec<PathBuf> {
    revision
        .programs
        .iter()
        .flat_map(|program| program.entry.setup.apply.clone())
        .collect()
}

pub(super) fn sample_files(revision: &Revision) -> Vec<PathBuf> {
    revision
        .programs
        .iter()
        .flat_map(|program| program.entry.setup.samples.clone())
        .collect()
}

/// The objects that exist before any reconcile.
pub(super) async fn existing(
    loader: &Loader,
    revision: &Revision,
    more: &[PathBuf],
) -> Result<Vec<Value>> {
    Ok(loader
        .manifests(&[&setup_files(revision), more].concat())
        .await?)
}

pub async fn validate(sources: &Sources) -> Result<()> {
    let loader = sources.loader()?;
    let revision = load(&loader).await?;
    // Only a local run reads these, so a fault in one does not make the Katalog invalid.
    for file in [setup_files(&revision), sample_files(&revision)].concat() {
        if let Err(mut report) = loader.manifests(&[file]).await {
            for diagnostic in &mut report.diagnostics {
                diagnostic.severity = konsort_katalog::Severity::Warning;
            }
            eprint!("{}", report.render(true));
        }
    }
    let entries: Vec<_> = revision
        .programs
        .iter()
        .map(|program| program.entry.name.as_str())
        .collect();
    Ok(print(&format!(
        "{} is valid. Its entries start in this order: {}\n",
        revision.name,
        entries.join(", ")
    ))?)
}

pub async fn render(arguments: &Render) -> Result<()> {
    let loader = arguments.sources.loader()?;
    let revision = load(&loader).await?;
    let files = if arguments.resources.is_empty() {
        sample_files(&revision)
    } else {
        arguments.resources.clone()
    };
    ensure!(
        !files.is_empty(),
        "there is no CR to render: give one with `--cr FILE`"
    );
    let mut world = World::new(
        &revision,
        existing(&loader, &revision, &arguments.observed).await?,
    );
    let objects = loader.manifests(&files).await?;
    if objects
        .iter()
        .all(|object| revision.program_for(object).is_none())
    {
        let kinds: Vec<_> = revision
            .programs
            .iter()
            .map(|program| program.entry.kind.to_string())
            .collect();
        bail!(
            "no object in {} is of a kind that this Katalog reconciles: {}",
            files[0].display(),
            kinds.join(", ")
        );
    }

    let mut failures = Vec::new();
    let mut stored = Vec::new();
    for object in objects {
        if revision.program_for(&object).is_some() {
            for warning in world.unknown_fields(&object) {
                eprintln!("warning: {warning}");
            }
            if let Some(refusal) = world.refusal(&object) {
                failures.push(refusal);
                continue;
            }
        }
        stored.push(world.store(object));
    }

    for resource in stored {
        let Some(program) = revision.program_for(&resource) else {
            continue;
        };
        let id = resource.id();
        let request = world.request(resource, jiff::Timestamp::now());
        let plan = match World::plan_for(program, &request).await {
            Ok(plan) => plan,
            Err(failure) if failure.class == FailureClass::Gated => {
                eprintln!("note: {id} is not reconciled: {failure}");
                Plan::default()
            }
            Err(failure) => {
                failures.push(format!("{id}: {failure}"));
                continue;
            }
        };
        show(
            &id,
            plan,
            &request.progress.effects().patches,
            arguments.output,
        )?;
    }
    ensure!(failures.is_empty(), "{}", failures.join("\nerror: "));
    Ok(())
}

pub fn show_warnings(id: &ObjectId, plan: &Plan) {
    for event in plan.events.iter().filter(|event| event.warning) {
        eprintln!("warning: {id}: {}", event.message);
    }
}

/// Prints one CR's plan.
pub fn show(id: &ObjectId, plan: Plan, patches: &[ObjectPatch], format: Format) -> Result<()> {
    show_warnings(id, &plan);
    let mut rest = json!({});
    if !plan.patch.is_empty() {
        rest["patch"] = plan.patch.clone().into();
    }
    if !patches.is_empty() {
        rest["patches"] = patches.iter().map(|patch| patch.manifest.clone()).collect();
    }
    let (objects, status) = rendered(plan);
    rest["status"] = status;
    print(&match format {
        Format::Json => {
            rest["objects"] = objects.into();
            format!("{rest:#}\n")
        }
        // The rest is a comment, so that the output can go straight to kubectl.
        Format::Yaml => {
            let status = format!("{id}\n{}", to_yaml(&rest));
            let lines = status
                .trim_end()
                .split(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'])
                .map(|line| format!("# {line}\n"));
            objects
                .iter()
                .map(|object| format!("---\n{}", to_yaml(object)))
                .chain(lines)
                .collect()
        }
    })?;
    Ok(())
}
