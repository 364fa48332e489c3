//! The gateway and its page, on an address of their own.

use std::{future::IntoFuture, io, path::PathBuf, sync::Arc, time::Duration};

use konsort_gateway::Gateway;
use konsort_operator::Operator;
use konsort_webhooks::Certificate;
use tokio::{net::TcpListener, sync::watch};

use crate::{
    page,
    tls::{Tls, acceptor},
};

const REREAD_PERIOD: Duration = Duration::from_secs(10);

/// A certificate and its key, in PEM files that someone else renews.
#[derive(Clone)]
pub struct TlsFiles {
    paths: [PathBuf; 2],
    first: Certificate,
}

impl TlsFiles {
    /// Reads both files, and checks that they can be served.
    pub async fn open(chain: PathBuf, key: PathBuf) -> io::Result<Self> {
        let paths = [chain, key];
        Ok(Self {
            first: read(&paths).await?,
            paths,
        })
    }

    /// While the files are being replaced they may not fit each other. The last pair that did is served meanwhile.
    async fn follow(&self, current: watch::Sender<Option<Certificate>>) -> io::Result<()> {
        loop {
            tokio::time::sleep(REREAD_PERIOD).await;
            match read(&self.paths).await {
                Ok(certificate) => drop(current.send_replace(Some(certificate))),
                Err(error) => tracing::warn!(%error, "the gateway keeps its last certificate"),
            }
        }
    }
}

async fn read([chain, key]: &[PathBuf; 2]) -> io::Result<Certificate> {
    let certificate =
        Certificate::from_pem(tokio::fs::read(chain).await?, tokio::fs::read(key).await?);
    acceptor(&certificate).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(certificate)
}

/// Serves an operator's gateway until it is dropped.
pub async fn serve_gateway(
    listener: TcpListener,
    operator: Arc<Operator>,
    tls: Option<TlsFiles>,
) -> io::Result<()> {
    let gateway = Gateway::new(operator);
    let routes = gateway.routes().merge(page::self_service());
    let serving = async {
        let Some(files) = tls else {
            return axum::serve(listener, routes).await;
        };
        let (current, certificate) = watch::channel(Some(files.first.clone()));
        tokio::select! {
            ended = axum::serve(Tls::new(listener, certificate), routes).into_future() => ended,
            ended = files.follow(current) => ended,
        }
    };
    tokio::select! {
        ended = serving => ended,
        never = gateway.keep_tokens() => match never {},
    }
}
