//! `konsort e2e`.

use anstream::println;
use anyhow::{Result, ensure};
use konsort_e2e::{Outcome, Settings};
use konsort_local::ControlPlane;
use konsort_revision::Loader;

use super::{load, show_warnings};
use crate::arguments::{E2e, Sources};

pub async fn e2e(arguments: &E2e) -> Result<()> {
    let loader = Sources {
        references: arguments.references.clone(),
        ..Sources::default()
    }
    .loader()?;
    let mut file = arguments
        .path
        .clone()
        .unwrap_or_else(|| arguments.file.clone());
    if file.is_dir() {
        file.push("e2e.yaml");
    }

    let (mut checked, mut failed) = (0, 0);
    for test in show_warnings(loader.e2e_tests(file).await?) {
        let revision = match &test.katalog {
            Some(katalog) => Some(
                load(&Loader {
                    files: vec![katalog.clone()],
                    ..loader.clone()
                })
                .await?,
            ),
            None => None,
        };
        let plane = if arguments.local {
            Some(start_plane().await?)
        } else {
            None
        };
        let kubeconfig = plane
            .as_ref()
            .map(ControlPlane::kubeconfig_path)
            .or(arguments.kubeconfig.clone());
        let settings = Settings {
            konsort: std::env::current_exe()?,
            flags: arguments
                .references
                .flags()
                .into_iter()
                .map(Into::into)
                .collect(),
            kubectl: konsort_local::program("kubectl")?,
            kubeconfig: kubeconfig.map(std::path::absolute).transpose()?,
            webhook_host: arguments
                .webhook_host
                .clone()
                .or(arguments.local.then(|| "127.0.0.1".into())),
            has_dev_server: arguments.dev_server,
        };

        println!("{}", test.name);
        let report = |name: &str, outcome: Outcome| match outcome {
            Outcome::Skipped => println!("  skipped: {name}"),
            Outcome::Passed => {
                checked += 1;
                println!("  passed: {name}");
            }
            Outcome::Failed(cause) => {
                checked += 1;
                failed += 1;
                println!("  FAILED: {name}\n    {}", cause.replace('\n', "\n    "));
            }
        };
        konsort_e2e::run(&test, revision.as_deref(), &loader, &settings, report).await?;
    }

    let hint = if arguments.local {
        "; note that no pod starts under --local"
    } else {
        ""
    };
    ensure!(failed == 0, "{failed} of {checked} checks failed{hint}");
    Ok(())
}

async fn start_plane() -> Result<ControlPlane> {
    let mut plane = ControlPlane::start(&konsort_local::Options::default()).await?;
    plane.start_controllers()?;
    Ok(plane)
}
