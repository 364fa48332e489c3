//! `konsort run`.

use std::{net::SocketAddr, path::Path, sync::Arc};

use anyhow::{Result, anyhow};
use konsort_cluster::Api;
use konsort_deploy::{install_definitions, install_samples};
use konsort_local::ControlPlane;
use konsort_operator::{Operator, Options, StartError};
use konsort_revision::Loader;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};

use super::print;
use crate::{arguments::Run, listen::Address};

const DEFAULT_PORT: u16 = 8080;

struct Listeners {
    all: TcpListener,
    probes: Option<TcpListener>,
    webhooks: Option<TcpListener>,
}

/// What `--local` starts, and what it needs to keep the CRDs there up to date.
struct Local {
    _plane: ControlPlane,
    api: Api,
    loader: Loader,
}

pub async fn run(arguments: Run) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut stop =
        async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    let (operator, listeners, local) = tokio::select! {
        started = start(&arguments) => started?,
        () = stop() => return Ok(()),
    };

    let address = listeners.all.local_addr()?;
    let mut servers = JoinSet::new();
    servers.spawn(konsort_server::serve(listeners.all, operator.clone()));
    let mut probes = None;
    if let Some(listener) = listeners.probes {
        probes = Some(tracing::field::display(listener.local_addr()?));
        servers.spawn(konsort_server::serve_probes(listener, operator.clone()));
    }
    if let Some(listener) = listeners.webhooks {
        servers.spawn(konsort_server::serve_webhooks(listener, operator.clone()));
    }

    let mut followers = JoinSet::new();
    if let Some(Local { api, loader, .. }) = &local {
        followers.spawn(follow_definitions(
            api.clone(),
            loader.clone(),
            operator.clone(),
        ));
    }

    tracing::info!(katalog = operator.revision().name, %address, probes, "the Control Center is at http://{address}/");
    operator.run(stop()).await;
    servers.shutdown().await;
    followers.shutdown().await;
    // A local control plane ends now, and each watch would report its loss.
    crate::logging::stop();
    Ok(())
}

/// Installs the CRDs of each new revision, as a deployment would.
async fn follow_definitions(api: Api, loader: Loader, operator: Arc<Operator>) {
    let mut revisions = operator.revisions();
    while revisions.changed().await.is_ok() {
        let revision = revisions.borrow_and_update().clone();
        if let Err(error) = install_definitions(&api, &loader, &revision).await {
            tracing::error!(%error, "the new CRDs were not installed");
        }
    }
}

async fn start(arguments: &Run) -> Result<(Arc<Operator>, Listeners, Option<Local>)> {
    let loader = arguments.sources.loader()?;
    let connection = &arguments.connection;
    let attempt = loader.load().await;
    konsort_delivery::log_warnings(&attempt);
    let listeners = listen(arguments).await?;

    let mut plane = None;
    let api = match (arguments.local, &attempt.result) {
        (true, Err(report)) => return Err(report.clone().into()),
        (true, Ok(loaded)) => {
            tracing::info!("starting a local control plane");
            let plane =
                plane.insert(ControlPlane::start(&konsort_local::Options::default()).await?);
            let api = connection.connect(plane.config().await?).await?;
            install_definitions(&api, &loader, &loaded.value).await?;
            plane.start_controllers()?;
            install_samples(&api, &loader, &loaded.value).await?;
            print(&format!(
                "# The Control Center is at http://{}/\n{}",
                listeners.all.local_addr()?,
                exports(plane)
            ))?;
            api
        }
        // The cluster may hold a last good revision. If it is out of reach too, the Katalog is what to mend first.
        (false, result) => async { connection.connect(connection.config().await?).await }
            .await
            .map_err(|error| {
                result
                    .as_ref()
                    .err()
                    .map_or(error, |report| report.clone().into())
            })?,
    };
    let webhooks = listeners
        .webhooks
        .as_ref()
        .map(TcpListener::local_addr)
        .transpose()?
        .map(|address| konsort_webhooks::Settings {
            direct_host: arguments
                .webhooks
                .webhook_host
                .clone()
                .or(arguments.local.then(|| "127.0.0.1".into())),
            port: address.port(),
            given_secret: arguments.webhooks.webhook_secret.clone(),
            fails_closed: arguments.webhooks.webhook_fail_closed,
        });
    let options = Options {
        webhooks,
        tag_period: arguments.tag_period,
        namespace: connection.namespace.clone(),
        records_namespace: connection.records_namespace(&api),
        watch_timeout: connection.watch_timeout,
        election: arguments
            .leader_elect
            .then(|| (identity(), arguments.lease_duration)),
    };
    let local = plane.map(|plane| Local {
        _plane: plane,
        api: api.clone(),
        loader: loader.clone(),
    });
    match Operator::start(api, loader, attempt, options).await {
        Ok(operator) => Ok((Arc::new(operator), listeners, local)),
        Err(StartError::Katalog(report)) => Err(report.into()),
        Err(error) => Err(error.into()),
    }
}

/// Shell commands that point kubectl at the control plane, and find a kubectl if there is none.
fn exports(plane: &ControlPlane) -> String {
    let quoted = |path: &Path| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
    let kubectl = konsort_tools::on_path("kubectl")
        .is_none()
        .then(|| konsort_local::program("kubectl").ok())
        .flatten();
    let path = kubectl
        .as_deref()
        .and_then(Path::parent)
        .map(|folder| format!("export PATH=\"$PATH\":{}\n", quoted(folder)));
    format!(
        "{}export KUBECONFIG={}\n",
        path.unwrap_or_default(),
        quoted(&plane.kubeconfig_path())
    )
}

async fn listen(arguments: &Run) -> Result<Listeners> {
    let bind = async |address: Option<Address>| match address {
        Some(address) => address
            .bind()
            .await
            .map(Some)
            .map_err(|error| anyhow!("cannot listen on {address}: {error}")),
        None => Ok(None),
    };
    let probes = bind(arguments.probe_listen).await?;
    let webhooks = bind(arguments.webhooks.webhook_listen).await?;
    let defaults = [DEFAULT_PORT, 0].map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
    let all = match bind(arguments.listen).await? {
        Some(listener) => listener,
        None => TcpListener::bind(&defaults[..]).await?,
    };
    Ok(Listeners {
        all,
        probes,
        webhooks,
    })
}

/// Differs between two hosts on one machine, and between two lives of one pod.
fn identity() -> String {
    let machine = std::env::var("HOSTNAME").unwrap_or_else(|_| "konsort".into());
    format!(
        "{machine}_{}_{:x}",
        std::process::id(),
        jiff::Timestamp::now().as_nanosecond()
    )
}
