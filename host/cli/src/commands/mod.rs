//! One function for each command. Results go to standard output, and all else to standard error.

mod backup;
mod diff;
mod e2e;
mod generate;
mod junit;
mod listeners;
mod local;
mod offline;
mod plugin;
mod rollout;
mod run;
mod simulate;
mod system;

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anstream::{eprint, eprintln};
use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::CommandFactory;
use konsort_cluster::{Api, Resource, Settings};
use konsort_katalog::{Loaded, Report};
use konsort_revision::{Loader, Revision};
use konsort_sandbox::Sandbox;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;

use crate::arguments::{Arguments, Command, Connection, Sources};

const ERROR: Style = AnsiColor::BrightRed.on_default().bold();

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(arguments) => run::run(*arguments).await?,
        Command::Validate(sources) => offline::validate(&sources).await?,
        Command::Render(arguments) => offline::render(&arguments).await?,
        Command::Simulate(arguments) => simulate::simulate(&arguments).await?,
        Command::E2e(arguments) => e2e::e2e(&arguments).await?,
        Command::Diff(arguments) => return diff::diff(&arguments).await,
        Command::Rollout(command) => return rollout::run(command).await,
        Command::Backup(command) => backup::run(command).await?,
        Command::Plugin(command) => plugin::run(command).await?,
        Command::Init { folder } => {
            print_paths(&konsort_authoring::new_operator(&folder)?)?;
            eprintln!("\nIn that folder, try `konsort render`, then `konsort run --local`.");
        }
        Command::Generate(command) => generate::run(command).await?,
        Command::System(command) => system::run(command).await?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "konsort", &mut script);
            io::stdout().write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub fn show_error(error: &anyhow::Error) {
    match error.downcast_ref::<Report>() {
        Some(report) => eprintln!("{}", report.render(true).trim_end()),
        None => eprintln!("{ERROR}error{ERROR:#}: {error}"),
    }
}

/// Unlike `print!`, this does not panic when the reader has gone.
fn print(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes())
}

fn print_paths(paths: &[PathBuf]) -> io::Result<()> {
    for path in paths {
        print(&format!("{}\n", path.display()))?;
    }
    Ok(())
}

impl Sources {
    /// The files that were named, or else the usual one. With `--systems` there need be none.
    fn katalogs(&self) -> Vec<PathBuf> {
        if !self.files.is_empty() {
            let in_folder = |path: &PathBuf| {
                if path.is_dir() {
                    path.join("katalog.yaml")
                } else {
                    path.clone()
                }
            };
            return self.files.iter().map(in_folder).collect();
        }
        let folder = self.bundle.clone().unwrap_or_default();
        let found = ["katalog.yaml", "komposer.yaml"]
            .into_iter()
            .find(|name| folder.join(name).exists());
        found
            .or((!self.systems).then_some("katalog.yaml"))
            .into_iter()
            .map(PathBuf::from)
            .collect()
    }

    fn loader(&self) -> Result<Loader> {
        let plugins = self.references.plugins.clone();
        ensure!(
            self.bundle.is_some() || plugins.as_deref().is_none_or(Path::is_dir),
            "--plugins: {} is not a folder",
            plugins.unwrap_or_default().display()
        );
        let cache = konsort_tools::cache_folder();
        Ok(Loader {
            files: self
                .katalogs()
                .into_iter()
                .chain(
                    self.systems
                        .then(|| konsort_artifacts::SYSTEMS_KATALOG.into()),
                )
                .collect(),
            sandbox: Arc::new(
                sandbox()?
                    .allowing_http(self.references.allow_http.clone())
                    .trusting(self.references.trust.clone()),
            ),
            options: konsort_artifacts::Options {
                plugins,
                overrides: self.references.motifs.iter().cloned().collect(),
                cache: cache.join("oci"),
                bundle: self.bundle.clone(),
            },
        })
    }
}

fn sandbox() -> Result<Sandbox> {
    let cache = konsort_tools::cache_folder().join("compiled");
    Ok(Sandbox::new(konsort_operator::own_program()?, cache))
}

fn show_warnings<T>(loaded: Loaded<T>) -> T {
    eprint!("{}", loaded.warnings.render(true));
    loaded.value
}

async fn load(loader: &Loader) -> Result<Arc<Revision>> {
    Ok(show_warnings(loader.load().await.result?))
}

impl Connection {
    async fn config(&self) -> Result<kube::Config> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let unusable =
            |error: kube::config::KubeconfigError| anyhow!("cannot use the kubeconfig: {error}");
        match &self.kubeconfig {
            Some(path) => {
                kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path).map_err(unusable)?, &options)
                    .await
                    .map_err(unusable)
            }
            None => kube::Config::from_kubeconfig(&options).await.or_else(|error| {
                let in_cluster = kube::Config::incluster().ok().filter(|_| self.context.is_none());
                in_cluster.ok_or_else(|| {
                    anyhow!(
                        "there is no cluster to use: {error}. Set KUBECONFIG, or try `konsort run --local`"
                    )
                })
            }),
        }
    }

    async fn connect(&self, config: kube::Config) -> Result<Api> {
        // Longer than kube's own wait for a silent watch, so that this only ends a silent list or write.
        Ok(Api::connect(config, self.watch_timeout + Duration::from_secs(10)).await?)
    }

    fn settings(&self, revision: &Revision) -> Settings {
        Settings {
            katalog: revision.name.clone(),
            namespace: self.namespace.clone(),
            watch_timeout: self.watch_timeout,
        }
    }

    /// The CR that `KIND/NAME` names, as kubectl would take that.
    async fn find(&self, api: &Api, words: &str) -> Result<(Resource, Value)> {
        let (kind, name) = words
            .split_once('/')
            .with_context(|| format!("expected KIND/NAME, found `{words}`"))?;
        let resource = match api.resources_called(kind).await?.as_slice() {
            [] => bail!("the cluster serves no kind `{kind}`"),
            [resource] => resource.clone(),
            several => {
                let names: Vec<_> = several
                    .iter()
                    .map(|resource| format!("{}.{}", resource.plural, resource.kind.group()))
                    .collect();
                bail!(
                    "`{kind}` names several kinds: write one of {}",
                    names.join(", ")
                )
            }
        };
        let namespace = resource.namespaced.then(|| self.records_namespace(api));
        let id = resource.kind.id(namespace.as_deref(), name);
        let object = api
            .get(&resource, &id)
            .await?
            .with_context(|| format!("there is no {id}"))?;
        Ok((resource, object))
    }

    /// Where the operator's records and Lease are.
    fn records_namespace(&self, api: &Api) -> String {
        self.namespace
            .clone()
            .unwrap_or_else(|| api.default_namespace().into())
    }
}
