//! `konsort run`.

use std::{net::SocketAddr, path::Path, sync::Arc};

use anyhow::{Result, anyhow};
use konsort_local::ControlPlane;
use konsort_operator::{Operator, Options, StartError, install_definitions, install_samples};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use super::print;
use crate::arguments::Run;

const DEFAULT_PORT: u16 = 8080;

pub async fn run(arguments: Run) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut stop = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    let (operator, listener, _plane) = tokio::select! {
        started = start(&arguments) => started?,
        () = stop() => return Ok(()),
    };
    tracing::info!(katalog = operator.revision().name, address = %listener.local_addr()?, "serving health and metrics");
    let server = tokio::spawn(konsort_server::serve(listener, operator.clone()));
    operator.run(stop()).await;
    server.abort();
    // The watches end before a local control plane does, or each would report its loss.
    drop((server.await, operator));
    tokio::task::yield_now().await;
    Ok(())
}

async fn start(arguments: &Run) -> Result<(Arc<Operator>, TcpListener, Option<ControlPlane>)> {
    let (loader, connection) = (arguments.sources.loader()?, &arguments.connection);
    let attempt = loader.load().await;
    attempt
        .result
        .iter()
        .flat_map(|loaded| &loaded.warnings.diagnostics)
        .for_each(|warning| tracing::warn!("{warning}"));
    let listener = listen(arguments.listen).await?;

    let mut plane = None;
    let api = match (arguments.local, &attempt.result) {
        (true, Err(report)) => return Err(report.clone().into()),
        (true, Ok(loaded)) => {
            tracing::info!("starting a local control plane");
            let plane = plane.insert(ControlPlane::start(&konsort_local::Options::default()).await?);
            let api = connection.connect(plane.config().await?).await?;
            install_definitions(&api, &loader, &loaded.value).await?;
            plane.start_controllers()?;
            install_samples(&api, &loader, &loaded.value).await?;
            print(&exports(plane))?;
            api
        }
        // The cluster may hold a last good revision. If it is out of reach too, the Katalog is what to mend first.
        (false, result) => async { connection.connect(connection.config().await?).await }
            .await
            .map_err(|error| result.as_ref().err().map_or(error, |report| report.clone().into()))?,
    };
    let options = Options {
        namespace: connection.namespace.clone(),
        records_namespace: connection.records_namespace(&api),
        watch_timeout: connection.watch_timeout,
        election: arguments.leader_elect.then(|| (identity(), arguments.lease_duration)),
    };
    match Operator::start(api, loader, attempt, options).await {
        Ok(operator) => Ok((Arc::new(operator), listener, plane)),
        Err(StartError::Katalog(report)) => Err(report.into()),
        Err(error) => Err(error.into()),
    }
}

/// Shell commands that point kubectl at the control plane, and find a kubectl if there is none.
fn exports(plane: &ControlPlane) -> String {
    let quoted = |path: &Path| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
    let kubectl =
        konsort_tools::on_path("kubectl").is_none().then(|| konsort_local::program("kubectl").ok()).flatten();
    let path = kubectl
        .as_deref()
        .and_then(Path::parent)
        .map(|folder| format!("export PATH=\"$PATH\":{}\n", quoted(folder)));
    format!("{}export KUBECONFIG={}\n", path.unwrap_or_default(), quoted(&plane.kubeconfig_path()))
}

async fn listen(address: Option<SocketAddr>) -> Result<TcpListener> {
    let loopback = |port| SocketAddr::from(([127, 0, 0, 1], port));
    match TcpListener::bind(address.unwrap_or(loopback(DEFAULT_PORT))).await {
        Ok(listener) => Ok(listener),
        Err(error) => match address {
            Some(address) => Err(anyhow!("cannot listen on {address}: {error}")),
            None => Ok(TcpListener::bind(loopback(0)).await?),
        },
    }
}

/// Differs between two hosts on one machine, and between two lives of one pod.
fn identity() -> String {
    let machine = std::env::var("HOSTNAME").unwrap_or_else(|_| "konsort".into());
    format!("{machine}_{}_{:x}", std::process::id(), jiff::Timestamp::now().as_nanosecond())
}
