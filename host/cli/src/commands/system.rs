//! `konsort system`.

use anyhow::{Result, anyhow, ensure};
use konsort_artifacts::SYSTEMS_KATALOG;
use konsort_deploy::gitops::Tree;
use konsort_domain::Manifest;
use konsort_offline::{World, rendered};

use super::{
    load,
    offline::{show, show_warnings},
    print_paths,
};
use crate::arguments::{Sources, System};

pub async fn run(
    System::Render {
        file,
        output,
        out,
        repo_url,
        references,
    }: System,
) -> Result<()> {
    let loader = Sources {
        files: vec![SYSTEMS_KATALOG.into()],
        references,
        ..Sources::default()
    }
    .loader()?;
    let revision = load(&loader).await?;
    let mut world = World::new(&revision, Vec::new());
    let mut systems = loader
        .systems(std::slice::from_ref(&file), revision.clone())
        .await?;
    systems.retain(|object| object["kind"] == "System");

    // Nothing is written unless all of them render.
    let mut plans = Vec::new();
    for mut system in systems {
        let stored = world.store(system.clone());
        let Some(program) = revision.program_for(&stored) else {
            continue;
        };
        let plan = world
            .plan(program, stored.clone(), jiff::Timestamp::now())
            .await;
        let plan =
            plan.map_err(|failure| anyhow!("{}: {}: {failure}", file.display(), stored.id()))?;
        // As in a cluster, the next System finds this one's names taken.
        system["status"] = plan.status.clone().into();
        plans.push((world.store(system), plan));
    }
    ensure!(!plans.is_empty(), "{} holds no System", file.display());
    for (system, plan) in plans {
        match out.as_ref().zip(repo_url.as_ref()) {
            None => show(&system.id(), plan, &[], output)?,
            Some((out, repository)) => {
                show_warnings(&system.id(), &plan);
                let written = Tree::new(system.name(), rendered(plan).0, repository).write(out)?;
                print_paths(&written)?;
            }
        }
    }
    Ok(())
}
