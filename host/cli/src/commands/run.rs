//! `konsort run`.

use std::sync::Arc;

use anyhow::Result;
use konsort_operator::{Operator, Options, StartError};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};

use super::{listeners::Listeners, local::Local};
use crate::arguments::Run;

pub async fn run(arguments: Run) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut stop =
        async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    let (operator, listeners, local) = tokio::select! {
        started = start(&arguments) => started?,
        () = stop() => return Ok(()),
    };

    let mut servers = listeners.serve(&operator)?;
    let mut followers =
        JoinSet::from_iter(local.iter().map(|local| local.follow(operator.clone())));
    operator.run(stop()).await;
    servers.shutdown().await;
    followers.shutdown().await;
    // A local control plane ends now, and each watch would report its loss.
    crate::logging::stop();
    Ok(())
}

async fn start(arguments: &Run) -> Result<(Arc<Operator>, Listeners, Option<Local>)> {
    let loader = arguments.sources.loader()?;
    let connection = &arguments.connection;
    let attempt = loader.load().await;
    konsort_delivery::log_warnings(&attempt);
    let revision = attempt.result.as_ref().ok().map(|loaded| &*loaded.value);
    let listeners = Listeners::open(arguments, revision).await?;

    let mut local = None;
    let api = match (arguments.local, &attempt.result) {
        (true, Err(report)) => return Err(report.clone().into()),
        (true, Ok(loaded)) => {
            let started = Local::start(connection, &loader, &loaded.value, &listeners).await?;
            local.insert(started).api.clone()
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
        election: (arguments.leader_elect || arguments.shards.is_some())
            .then(|| (identity(), arguments.lease_duration)),
    };
    let started = match arguments.shards {
        Some(count) => Operator::start_sharded(api, loader, attempt, options, count).await,
        None => Operator::start(api, loader, attempt, options).await,
    };
    match started {
        Ok(operator) => Ok((Arc::new(operator), listeners, local)),
        Err(StartError::Katalog(report)) => Err(report.into()),
        Err(error) => Err(error.into()),
    }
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
