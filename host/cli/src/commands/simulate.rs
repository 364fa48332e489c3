//! `konsort simulate`.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::Instant,
};

use anstream::eprintln;
use anyhow::{Result, anyhow, ensure};
use konsort_katalog::{MAX_FILE_SIZE, is_simulation, model::Simulation};
use konsort_offline::simulate::Run;
use konsort_revision::Loader;
use walkdir::{DirEntry, WalkDir};

use super::{
    junit::{self, Case, Verdict},
    load,
    offline::{existing, sample_files},
    print, sandbox, show_warnings,
};
use crate::arguments::{Simulate, Sources};

/// Folders of other tools' files, which can be very large.
const SKIPPED: [&str; 2] = ["target", "node_modules"];

pub async fn simulate(arguments: &Simulate) -> Result<()> {
    let loader = Sources {
        references: arguments.references.clone(),
        ..Sources::default()
    }
    .loader()?;
    let paths = if arguments.paths.is_empty() {
        std::slice::from_ref(&arguments.file)
    } else {
        &arguments.paths
    };
    let is_brief = paths.iter().any(|path| path.is_dir());
    let mut files = Vec::new();
    for path in paths {
        files.extend(files_in(path)?);
    }

    let mut cases = Vec::new();
    let mut seen = BTreeSet::new();
    for file in files {
        let started = Instant::now();
        let simulations = match loader.simulations(file.clone()).await {
            Ok(loaded) => show_warnings(loaded),
            Err(report) => {
                let name = file.display().to_string();
                cases.push(Case {
                    name,
                    file,
                    time: started.elapsed(),
                    verdict: broken(&report.into()),
                });
                continue;
            }
        };
        for simulation in simulations {
            // A suite lists files that the search finds too.
            if seen.insert(
                fs::canonicalize(&simulation.file).unwrap_or_else(|_| simulation.file.clone()),
            ) {
                cases.push(run_case(&loader, simulation, arguments, is_brief).await?);
            }
        }
    }

    if let Some(path) = &arguments.junit {
        fs::write(path, junit::report(&cases)?)
            .map_err(|error| anyhow!("cannot write {}: {error}", path.display()))?;
    }
    let failed = cases
        .iter()
        .filter(|case| !matches!(case.verdict, Verdict::Passed))
        .count();
    ensure!(
        failed == 0,
        "{failed} of {} simulations failed",
        cases.len()
    );
    Ok(())
}

/// A file itself, or the Simulate files in and below a folder.
fn files_in(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !name.starts_with('.') && !SKIPPED.contains(&&*name)
    };

    let mut files = Vec::new();
    for entry in WalkDir::new(path)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_searched)
    {
        let file = entry?.into_path();
        let is_yaml = file.extension().is_some_and(|extension| {
            extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml")
        });
        let is_readable = file
            .metadata()
            .is_ok_and(|found| found.is_file() && found.len() <= MAX_FILE_SIZE as u64);
        if is_yaml
            && is_readable
            && is_simulation(
                &fs::read(&file)
                    .map_err(|error| anyhow!("cannot read {}: {error}", file.display()))?,
            )
        {
            files.push(file);
        }
    }
    ensure!(
        !files.is_empty(),
        "there is no file with `kind: Simulate` in {}",
        path.display()
    );
    Ok(files)
}

async fn run_case(
    loader: &Loader,
    simulation: Simulation,
    arguments: &Simulate,
    is_brief: bool,
) -> Result<Case> {
    let started = Instant::now();
    let verdict = match run(loader, &simulation, &arguments.observed).await {
        Ok(run) => {
            for warning in &run.warnings {
                eprintln!("warning: {warning}");
            }
            let name = &simulation.name;
            if run.unmet.is_empty() {
                let details = if is_brief {
                    String::new()
                } else {
                    details(&run)
                };
                print(&format!("{name} passed\n{details}"))?;
                Verdict::Passed
            } else {
                let place = if is_brief {
                    format!(" ({})", simulation.file.display())
                } else {
                    String::new()
                };
                print(&format!("{name} failed{place}\n{}", details(&run)))?;
                Verdict::Failed(run.unmet.join("\n"))
            }
        }
        Err(error) => broken(&error),
    };
    Ok(Case {
        name: simulation.name,
        file: simulation.file,
        time: started.elapsed(),
        verdict,
    })
}

async fn run(loader: &Loader, simulation: &Simulation, observed: &[PathBuf]) -> Result<Run> {
    let mut loader = Loader {
        files: vec![simulation.katalog.clone()],
        ..loader.clone()
    };
    if simulation.skips_calls {
        loader.sandbox = sandbox()?.without_calls().into();
    }
    let revision = load(&loader).await?;
    let others = existing(
        &loader,
        &revision,
        &[simulation.definitions.as_slice(), observed].concat(),
    )
    .await?;
    let files = if simulation.resources.is_empty() {
        sample_files(&revision)
    } else {
        simulation.resources.clone()
    };
    let resources = loader.manifests(&files).await?;
    Ok(konsort_offline::simulate::run(&revision, simulation, resources, others).await)
}

/// Reports files that do not load. The other simulations still run.
fn broken(error: &anyhow::Error) -> Verdict {
    super::show_error(error);
    Verdict::Broken(format!("{error:#}"))
}

fn details(run: &Run) -> String {
    let mut lines = happenings(run, "  ");
    for (name, step) in &run.steps {
        lines += &format!("  {name}\n{}", happenings(step, "    "));
    }
    for text in &run.unmet {
        lines += &format!("  FAILED: {}\n", text.replace('\n', "\n    "));
    }
    lines
}

fn happenings(run: &Run, indent: &str) -> String {
    let writes = run.writes.iter().map(|write| {
        format!(
            "{indent}cycle {}: {} {}/{}\n",
            write.cycle, write.verb, write.resource, write.name
        )
    });
    let errors = run
        .errors
        .iter()
        .map(|(entry, error)| format!("{indent}{entry} failed: {error}\n"));
    writes.chain(errors).collect()
}
