//! A listener whose certificate can change.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use axum::serve::Listener;
use konsort_webhooks::Certificate;
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
    time::timeout,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// Gives each new connection the certificate of that moment. A slow handshake holds up no other.
pub(crate) struct Tls {
    listener: TcpListener,
    certificate: watch::Receiver<Option<Certificate>>,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

pub(crate) fn acceptor(
    certificate: &Certificate,
) -> Result<TlsAcceptor, Box<dyn std::error::Error>> {
    let chain = CertificateDer::pem_slice_iter(&certificate.chain).collect::<Result<_, _>>()?;
    #[allow(
        deprecated,
        reason = "kube uses ring, and a second provider would double the build"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_slice(&certificate.key)?)?;
    Ok(Arc::new(config).into())
}

impl Tls {
    pub fn new(listener: TcpListener, certificate: watch::Receiver<Option<Certificate>>) -> Self {
        Self {
            listener,
            certificate,
            handshakes: JoinSet::new(),
        }
    }

    fn start_handshake(&mut self, stream: TcpStream, peer: SocketAddr) {
        match self.certificate.borrow().as_ref().map(acceptor) {
            Some(Ok(acceptor)) => {
                self.handshakes.spawn(async move {
                    let connection = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream))
                        .await
                        .ok()?
                        .ok()?;
                    Some((connection, peer))
                });
            }
            Some(Err(error)) => tracing::warn!(%error, "the certificate cannot be used"),
            None => {}
        }
    }
}

impl Listener for Tls {
    type Addr = SocketAddr;
    type Io = TlsStream<TcpStream>;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.listener) => self.start_handshake(stream, peer),
                Some(done) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = done {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}
