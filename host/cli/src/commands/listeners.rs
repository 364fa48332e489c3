//! The addresses that `konsort run` serves.

use std::{io, net::SocketAddr, sync::Arc};

use anyhow::{Result, anyhow, bail};
use konsort_operator::Operator;
use konsort_revision::Revision;
use konsort_server::TlsFiles;
use tokio::{net::TcpListener, task::JoinSet};
use tracing::field::display;

use crate::{arguments::Run, listen::Address};

const DEFAULT_PORT: u16 = 8080;

pub struct Listeners {
    pub all: TcpListener,
    probes: Option<TcpListener>,
    pub webhooks: Option<TcpListener>,
    pub gateway: Option<TcpListener>,
    tls: Option<TlsFiles>,
}

fn loopback(port: u16) -> SocketAddr {
    SocketAddr::from(([127, 0, 0, 1], port))
}

async fn bind(address: Option<Address>) -> Result<Option<TcpListener>> {
    let Some(address) = address else {
        return Ok(None);
    };
    let listener = address
        .bind()
        .await
        .map_err(|error| anyhow!("cannot listen on {address}: {error}"))?;
    Ok(Some(listener))
}

impl Listeners {
    /// With `--local`, it also opens those that the revision needs.
    pub async fn open(arguments: &Run, revision: Option<&Revision>) -> Result<Self> {
        let local_if =
            |is_needed: bool| (arguments.local && is_needed).then(|| Address::One(loopback(0)));
        let needs_webhooks = revision.is_some_and(Revision::needs_webhooks);
        let has_gateway = revision.is_some_and(|revision| revision.gateway.is_some());
        let webhooks = arguments
            .webhooks
            .webhook_listen
            .or(local_if(needs_webhooks));
        let gateway = arguments.gateway.gateway_listen.or(local_if(has_gateway));

        if needs_webhooks && webhooks.is_none() {
            tracing::warn!("without --webhook-listen, nothing is converted or protected");
        }
        if has_gateway && gateway.is_none() {
            tracing::warn!("without --gateway-listen, the Katalog's gateway is not served");
        }
        if let Some(revision) = revision.filter(|_| gateway.is_some())
            && let Some(name) = konsort_gateway::missing_variables(revision).first()
        {
            bail!("a token of the gateway needs the variable {name}, which is not set");
        }

        let mut tls = None;
        if let Some((chain, key)) = arguments
            .gateway
            .gateway_tls_cert
            .clone()
            .zip(arguments.gateway.gateway_tls_key.clone())
        {
            let files = format!("{} and {}", chain.display(), key.display());
            tls = Some(
                TlsFiles::open(chain, key)
                    .await
                    .map_err(|error| anyhow!("cannot serve TLS with {files}: {error}"))?,
            );
        }

        let all = match bind(arguments.listen).await? {
            Some(listener) => listener,
            None => TcpListener::bind(&[DEFAULT_PORT, 0].map(loopback)[..]).await?,
        };
        Ok(Self {
            all,
            probes: bind(arguments.probe_listen).await?,
            webhooks: bind(webhooks).await?,
            gateway: bind(gateway).await?,
            tls,
        })
    }

    /// Serves each until the result is dropped.
    pub fn serve(self, operator: &Arc<Operator>) -> io::Result<JoinSet<io::Result<()>>> {
        let address_of = |listener: &Option<TcpListener>| {
            listener.as_ref().map(TcpListener::local_addr).transpose()
        };
        let address = self.all.local_addr()?;
        let probes = address_of(&self.probes)?.map(display);
        let gateway = address_of(&self.gateway)?.map(display);

        let mut servers = JoinSet::new();
        servers.spawn(konsort_server::serve(self.all, operator.clone()));
        if let Some(listener) = self.probes {
            servers.spawn(konsort_server::serve_probes(listener, operator.clone()));
        }
        if let Some(listener) = self.webhooks {
            servers.spawn(konsort_server::serve_webhooks(listener, operator.clone()));
        }
        if let Some(listener) = self.gateway {
            servers.spawn(konsort_server::serve_gateway(
                listener,
                operator.clone(),
                self.tls,
            ));
        }
        tracing::info!(katalog = operator.revision().name, %address, probes, gateway, "the Control Center is at http://{address}/");
        Ok(servers)
    }
}
