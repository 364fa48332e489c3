//! `konsort plugin capture` and `replay`.

use std::{fs, path::Path, sync::Arc};

use anyhow::{Result, anyhow, ensure};
use konsort_domain::Manifest;
use konsort_offline::World;
use konsort_revision::Loader;
use konsort_sandbox::Case;

use crate::{
    arguments::{Connection, Sources},
    commands::{load, print},
};

pub async fn capture(words: &str, sources: &Sources, connection: &Connection) -> Result<String> {
    let revision = load(&sources.loader()?).await?;
    let api = connection.connect(connection.config().await?).await?;
    let (_, resource) = connection.find(&api, words).await?;
    let home = connection.records_namespace(&api);
    let case = konsort_controller::capture(
        api,
        connection.settings(&revision),
        &home,
        &revision,
        resource,
    )
    .await?;
    Ok(format!("{case:#}\n"))
}

pub async fn replay(loader: &Loader, path: &Path, plugin: Option<&str>) -> Result<()> {
    let text =
        fs::read(path).map_err(|error| anyhow!("cannot read {}: {error}", path.display()))?;
    let case: Case = serde_json::from_slice(&text)
        .map_err(|error| anyhow!("{} is not a case: {error}", path.display()))?;
    ensure!(
        case.resource.is_object(),
        "{} is not a case: it has no `resource`",
        path.display()
    );

    let (permit, reach) = case.permit();
    let reconciler = loader
        .reconciler(plugin.unwrap_or(&case.plugin), permit, reach)
        .await
        .map_err(|error| anyhow!(error))?;
    let request = case.request(Arc::new(World::of(case.objects.clone())));
    let result = if case.resource.is_terminating() {
        reconciler.finalize(&request).await
    } else {
        reconciler.reconcile(&request).await
    };

    let outcome = Case::outcome(&result, &request);
    print(&format!("{outcome:#}\n"))?;
    ensure!(
        case.outcome.is_null() || case.outcome == outcome,
        "that differs from the `outcome` in {}",
        path.display()
    );
    Ok(())
}
