//! The command line.

mod backup;
mod plugin;

use std::{path::PathBuf, time::Duration};

use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};
use konsort_domain::ShardCount;
use konsort_domain::parse_duration;

pub use self::{
    backup::Backup,
    plugin::{Language, Plugin, PluginKind},
};
use crate::listen::Address;

/// Runs Kubernetes operators from YAML Katalogs and sandboxed Wasm plugins
#[derive(Parser)]
#[command(
    name = "konsort",
    version,
    after_help = "Example:\n  konsort init shop && cd shop && konsort run --local"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// The form of log lines
    #[arg(
        long,
        global = true,
        value_enum,
        default_value = "text",
        env = "KONSORT_LOG_FORMAT",
        help_heading = "Logging"
    )]
    pub log_format: LogFormat,
    /// error, warn, info or debug
    #[arg(
        long,
        global = true,
        default_value = "info",
        env = "KONSORT_LOG_LEVEL",
        value_name = "LEVEL",
        help_heading = "Logging"
    )]
    pub log_level: tracing::Level,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run an operator against a cluster
    #[command(
        after_help = "Examples:\n  konsort run --local\n  konsort run -f katalog.yaml --leader-elect --listen 0.0.0.0:8080"
    )]
    Run(Box<Run>),
    /// Check a Katalog, and report every error at once
    #[command(after_help = "Example:\n  konsort validate -f katalog.yaml")]
    Validate(Sources),
    /// Print the first plan for each CR, with no cluster
    #[command(after_help = "Example:\n  konsort render --cr cr.yaml -o json")]
    Render(Render),
    /// Run a Simulate file, with no cluster
    #[command(after_help = "Example:\n  konsort simulate -f simulate.yaml")]
    Simulate(Simulate),
    /// Run an E2E file against a cluster
    #[command(
        after_help = "Examples:\n  konsort e2e -f e2e.yaml\n  konsort e2e --local --dev-server"
    )]
    E2e(E2e),
    /// Show what a Katalog would change, over all live CRs
    #[command(
        after_help = "Exits with 0 if nothing would change, 1 if something would, and 2 on an error.\n\nExample:\n  konsort diff -f katalog.yaml"
    )]
    Diff(Diff),
    /// Follow or steer the rollout of a new revision
    #[command(subcommand)]
    Rollout(Rollout),
    /// Back a CR's resources up, or list their backups
    #[command(subcommand)]
    Backup(Backup),
    /// Write a starter operator
    #[command(after_help = "Example:\n  konsort init shop")]
    Init {
        /// The folder to write it into
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Print manifests or schemas
    #[command(subcommand)]
    Generate(Generate),
    /// Work with Systems
    #[command(subcommand)]
    System(System),
    /// Write, build and share plugins
    #[command(subcommand)]
    Plugin(Plugin),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(konsort completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args, Clone, Default)]
pub struct References {
    /// A folder of plugins by name, which shadow the built-in ones
    #[arg(long, value_name = "DIR")]
    pub plugins: Option<PathBuf>,
    /// Use a local file for a Motif's reference
    #[arg(long = "motif", value_name = "REF=PATH", value_parser = reference_and_path)]
    pub motifs: Vec<(String, PathBuf)>,
    /// Let a template choose this host for an `external` call; repeat it for several
    #[arg(long, value_name = "HOST[:PORT]", value_parser = host_and_port)]
    pub allow_http: Vec<String>,
    /// Demand that every oci:// reference is signed: those under PREFIX by this cosign public key, a file or PEM
    #[arg(long, value_name = "PREFIX=KEY", value_parser = prefix_and_key)]
    pub trust: Vec<(String, Vec<u8>)>,
}

#[derive(Args, Clone, Default)]
pub struct Sources {
    /// A Katalog or Komposer, as a file or an oci:// reference; repeat it to run several as one [default: katalog.yaml, else komposer.yaml]
    #[arg(short, long = "file", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Add the built-in operator for Systems and ResourceInstances
    #[arg(long)]
    pub systems: bool,
    /// Read all files from a mounted ConfigMap that `konsort generate` made
    #[arg(long, value_name = "DIR")]
    pub bundle: Option<PathBuf>,
    #[command(flatten)]
    pub references: References,
}

#[derive(Args)]
pub struct Connection {
    /// A kubeconfig [default: the usual one, else the pod's account]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// A context of that kubeconfig
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// Work in this namespace alone, with no cluster-wide rights
    #[arg(short, long, value_name = "NAME")]
    pub namespace: Option<String>,
    /// How long one watch request lasts; a silent connection is replaced soon after
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = seconds::<1, 290>)]
    pub watch_timeout: Duration,
}

#[derive(Args)]
#[command(group = ArgGroup::new("election").multiple(true))]
pub struct Run {
    #[command(flatten)]
    pub sources: Sources,
    #[command(flatten)]
    pub connection: Connection,
    /// Start a throwaway control plane, and install the CRDs, setup files and sample CRs
    #[arg(long, conflicts_with_all = ["kubeconfig", "context"])]
    pub local: bool,
    /// Where to serve the Control Center and all other routes [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, value_name = "ADDR", value_parser = Address::parse)]
    pub listen: Option<Address>,
    /// Where to also serve /health, /ready and /metrics alone
    #[arg(long, value_name = "ADDR", value_parser = Address::parse)]
    pub probe_listen: Option<Address>,
    /// How often to ask whether an OCI tag has moved
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = seconds::<1, 604_800>)]
    pub tag_period: Duration,
    /// Write only while holding a Lease, so that several hosts can stand by
    #[arg(long, group = "election")]
    pub leader_elect: bool,
    /// Split the CRs into this many shards, which the replicas share evenly; implies --leader-elect
    #[arg(long, value_name = "N", group = "election")]
    pub shards: Option<ShardCount>,
    /// How long a lease lasts without renewal
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = seconds::<3, 3600>, requires = "election")]
    pub lease_duration: Duration,
    #[command(flatten)]
    pub webhooks: Webhooks,
    #[command(flatten)]
    pub gateway: Gateway,
}

#[derive(Args)]
#[command(next_help_heading = "Gateway")]
pub struct Gateway {
    /// Serve the Katalog's gateway here [default with --local: a free port of 127.0.0.1]
    #[arg(long, value_name = "ADDR", value_parser = Address::parse)]
    pub gateway_listen: Option<Address>,
    /// Serve it over TLS, with the certificate in this PEM file
    #[arg(long, value_name = "FILE", requires_all = ["gateway_listen", "gateway_tls_key"])]
    pub gateway_tls_cert: Option<PathBuf>,
    /// The key of that certificate
    #[arg(long, value_name = "FILE", requires = "gateway_tls_cert")]
    pub gateway_tls_key: Option<PathBuf>,
}

#[derive(Args)]
pub struct E2e {
    /// An E2E file, or a suite of them
    #[arg(value_name = "PATH", conflicts_with = "file")]
    pub path: Option<PathBuf>,
    /// The same
    #[arg(short, long, value_name = "FILE", default_value = "e2e.yaml")]
    pub file: PathBuf,
    /// A kubeconfig [default: the usual one]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Give each test a throwaway control plane, on which no pod starts
    #[arg(long, conflicts_with = "kubeconfig")]
    pub local: bool,
    /// Answer the calls that Orkestra's examples make to its mock server
    #[arg(long)]
    pub dev_server: bool,
    /// Serve the operator's webhooks, which the API server reaches at this address of this machine
    #[arg(long, value_name = "HOST")]
    pub webhook_host: Option<String>,
    #[command(flatten)]
    pub references: References,
}

#[derive(Args)]
#[command(next_help_heading = "Admission webhooks")]
pub struct Webhooks {
    /// Serve them here, behind the Service konsort-<katalog>
    #[arg(long, value_name = "ADDR", value_parser = Address::parse)]
    pub webhook_listen: Option<Address>,
    /// With no Service: the name or address at which the API server reaches this host
    #[arg(long, value_name = "HOST", requires = "webhook_listen")]
    pub webhook_host: Option<String>,
    /// Serve the certificate in this Secret, which someone else renews
    #[arg(long, value_name = "NAME", requires = "webhook_listen")]
    pub webhook_secret: Option<String>,
    /// Refuse changes to CRs while no host answers
    #[arg(long, requires = "webhook_listen")]
    pub webhook_fail_closed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

#[derive(Args)]
pub struct Render {
    #[command(flatten)]
    pub sources: Sources,
    /// A file of CRs [default: each entry's crFiles]
    #[arg(long = "cr", value_name = "FILE")]
    pub resources: Vec<PathBuf>,
    /// A file of objects that exist already
    #[arg(long, value_name = "FILE")]
    pub observed: Vec<PathBuf>,
    /// YAML manifests, or one JSON object for each CR
    #[arg(short, long, value_enum, default_value = "yaml")]
    pub output: Format,
}

#[derive(Args)]
pub struct Simulate {
    /// Simulate files, or folders to search for them
    #[arg(value_name = "PATH", conflicts_with = "file")]
    pub paths: Vec<PathBuf>,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// A Simulate file, or a suite of them
    #[arg(short, long, value_name = "FILE", default_value = "simulate.yaml")]
    pub file: PathBuf,
    /// A file of objects that exist already
    #[arg(long, value_name = "FILE")]
    pub observed: Vec<PathBuf>,
    #[command(flatten)]
    pub references: References,
}

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    pub sources: Sources,
    /// A file of CRs, or a system.yaml, to try in place of what is stored
    #[arg(long = "cr", value_name = "FILE")]
    pub resources: Vec<PathBuf>,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Args)]
pub struct RolloutTarget {
    /// The operator's name, in place of its files
    #[arg(long, value_name = "NAME", conflicts_with_all = ["files", "systems", "bundle"])]
    pub katalog: Option<String>,
    #[command(flatten)]
    pub sources: Sources,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Args)]
pub struct RolloutStatus {
    #[command(flatten)]
    pub target: RolloutTarget,
    /// Show progress until these files serve, or are refused
    #[arg(long)]
    pub wait: bool,
    /// Stop waiting after this long [default: never]
    #[arg(long, value_name = "DURATION", value_parser = seconds::<1, 604_800>, requires = "wait")]
    pub timeout: Option<Duration>,
}

#[derive(Subcommand)]
#[command(mut_subcommands = |command| command.mut_arg("namespace", |namespace| namespace.help("The host's namespace")))]
pub enum Rollout {
    /// Show the step, the CRs in it, and what is awaited
    #[command(
        after_help = "With --wait it exits with 0 once the files serve, 1 if they are refused, and 2 on an error.\n\nExample:\n  konsort rollout status -f katalog.yaml --wait"
    )]
    Status(RolloutStatus),
    /// Take no further step
    #[command(after_help = "Example:\n  konsort rollout pause --katalog shop -n shop")]
    Pause(RolloutTarget),
    /// Go on after a pause, or try a refused revision again
    #[command(after_help = "Example:\n  konsort rollout resume --katalog shop -n shop")]
    Resume(RolloutTarget),
    /// Accept the new revision now, without its remaining steps
    #[command(after_help = "Example:\n  konsort rollout promote --katalog shop -n shop")]
    Promote(RolloutTarget),
    /// Refuse the new revision, and move its CRs back
    #[command(after_help = "Example:\n  konsort rollout abort --katalog shop -n shop")]
    Abort(RolloutTarget),
    /// Go back to the revision before the accepted one
    #[command(after_help = "Example:\n  konsort rollout undo --katalog shop -n shop")]
    Undo(RolloutTarget),
}

#[derive(Subcommand)]
pub enum System {
    /// Print a System's objects, or write them as a GitOps tree
    #[command(
        after_help = "Examples:\n  konsort system render -o json\n  konsort system render --out . --repo-url https://git.example.com/platform.git"
    )]
    Render {
        /// A system.yaml, or a file of System CRs
        #[arg(short, long, value_name = "FILE", default_value = "system.yaml")]
        file: PathBuf,
        /// YAML manifests, or one JSON object for each System
        #[arg(
            short,
            long,
            value_enum,
            default_value = "yaml",
            conflicts_with = "out"
        )]
        output: Format,
        /// The root of the tree
        #[arg(long, value_name = "DIR", requires = "repo_url")]
        out: Option<PathBuf>,
        /// The repository at which Argo CD finds that tree
        #[arg(long, value_name = "URL", requires = "out")]
        repo_url: Option<String>,
        #[command(flatten)]
        references: References,
    },
}

#[derive(Args)]
pub struct Install {
    #[command(flatten)]
    pub sources: Sources,
    /// The host's namespace
    #[arg(short, long, value_name = "NAME", default_value = "default")]
    pub namespace: String,
    /// For a host that works in its own namespace alone
    #[arg(long)]
    pub namespaced: bool,
}

#[derive(Subcommand)]
pub enum Generate {
    /// The ServiceAccount `konsort`, with exactly the rights that the operator needs
    #[command(after_help = "Example:\n  konsort generate rbac -n shop | kubectl apply -f -")]
    Rbac {
        #[command(flatten)]
        install: Install,
        /// Add the rights for `--webhook-listen`
        #[arg(long)]
        webhooks: bool,
        /// Also what a host with --shards needs
        #[arg(long)]
        shards: bool,
    },
    /// All that runs the operator in a cluster, with its files
    #[command(
        after_help = "Example:\n  konsort generate bundle -n shop --image registry.example.com/konsort:0.1.0 | kubectl apply --server-side -f -"
    )]
    Bundle {
        #[command(flatten)]
        install: Install,
        /// The host's image
        #[arg(long, default_value = concat!("konsort:", env!("CARGO_PKG_VERSION")))]
        image: String,
    },
    /// The same, as values for the Helm chart
    #[command(
        after_help = "Example:\n  konsort generate values | helm upgrade --install shop deploy/chart -n shop --values -"
    )]
    Values(Install),
    /// Each entry's CRD: from its schema or its crdFile, or else one that allows any field
    #[command(after_help = "Example:\n  konsort generate crds | kubectl apply --server-side -f -")]
    Crds(Sources),
    /// A health check for each entry's CRs, as a patch for Argo CD's ConfigMap
    #[command(
        after_help = "Example:\n  konsort generate argocd | kubectl patch -n argocd configmap argocd-cm --patch-file /dev/stdin"
    )]
    Argocd(Sources),
    /// The JSON Schema of Katalogs and Motifs, for editors
    #[command(after_help = "Example:\n  konsort generate schema > konsort.schema.json")]
    Schema,
}

fn reference_and_path(text: &str) -> Result<(String, PathBuf), String> {
    text.split_once('=')
        .map(|(reference, path)| (reference.into(), path.into()))
        .ok_or_else(|| "expected REF=PATH".into())
}

fn prefix_and_key(text: &str) -> Result<(String, Vec<u8>), String> {
    let (prefix, key) = text
        .split_once('=')
        .ok_or("expected PREFIX=KEY, as in registry.example.com/plugins=cosign.pub")?;
    let pem = if key.trim_start().starts_with("-----") {
        key.into()
    } else {
        std::fs::read(key).map_err(|error| format!("cannot read {key}: {error}"))?
    };
    Ok((
        prefix.into(),
        konsort_artifacts::public_key(&pem).map_err(|error| error.to_string())?,
    ))
}

fn host_and_port(text: &str) -> Result<String, String> {
    if text.is_empty() || text.contains(['/', '*', '@', ' ']) {
        return Err("expected one host, such as api.example.com or api.example.com:8443".into());
    }
    Ok(text.into())
}

fn seconds<const LEAST: u64, const MOST: u64>(text: &str) -> Result<Duration, String> {
    let duration = parse_duration(text).map_err(|error| error.to_string())?;
    let is_valid = (LEAST..=MOST).contains(&duration.as_secs()) && duration.subsec_nanos() == 0;
    is_valid
        .then_some(duration)
        .ok_or_else(|| format!("expected whole seconds, from {LEAST}s to {MOST}s"))
}
