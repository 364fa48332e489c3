//! What stands between a host and its servers in a company's network: a proxy, and a private CA.

use std::{
    io,
    sync::{Arc, LazyLock},
};

use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, crypto::CryptoProvider, pki_types::PrivateKeyDer};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::TlsAcceptor;

use super::*;

/// Leads to loopback with no lookup, but is not exempt from a proxy, as loopback's own addresses are.
pub const REMOTE: &str = "0.0.0.0";

/// Gives each connection to a new port of loopback to `handle`.
fn listen<F>(handle: impl Fn(TcpStream) -> F + Send + 'static) -> u16
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    RUNTIME.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(handle(stream));
        }
    });

    port
}

/// A proxy that speaks HTTP's CONNECT and SOCKS5. It connects only to loopback.
pub struct Tunnel {
    pub address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Tunnel {
    pub fn start() -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let heard = requests.clone();
        let port = listen(move |client| tunnel(client, heard.clone()));

        Self {
            address: format!("127.0.0.1:{port}"),
            requests,
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// What it has been asked since the last call.
    pub fn take_requests(&self) -> String {
        std::mem::take(&mut *self.requests.lock()).concat()
    }
}

async fn tunnel(mut client: TcpStream, requests: Arc<Mutex<Vec<String>>>) -> io::Result<()> {
    let first = client.read_u8().await?;
    let (request, reply): (_, &[u8]) = match first {
        5 => (
            read_socks(&mut client).await?,
            &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0],
        ),
        _ => (
            read_head(first, &mut client).await?,
            b"HTTP/1.1 200 OK\r\n\r\n",
        ),
    };
    requests.lock().push(request.clone());

    let target = request.split_whitespace().nth(1).unwrap();
    let port = target.rsplit(':').next().unwrap().parse();
    let mut server = TcpStream::connect(("127.0.0.1", port.map_err(io::Error::other)?)).await?;
    client.write_all(reply).await?;
    copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}

async fn read_head(first: u8, client: &mut TcpStream) -> io::Result<String> {
    let mut head = String::from(char::from(first));
    while !head.ends_with("\r\n\r\n") {
        head.push(client.read_u8().await?.into());
    }

    Ok(head)
}

/// Agrees on no login, and reads a request for an IPv4 address.
async fn read_socks(client: &mut TcpStream) -> io::Result<String> {
    let mut methods = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut methods).await?;
    client.write_all(&[5, 0]).await?;

    let mut request = [0; 8];
    client.read_exact(&mut request).await?;
    let [.., a, b, c, d] = request;
    let port = client.read_u16().await?;
    Ok(format!("SOCKS {a}.{b}.{c}.{d}:{port}\n"))
}

pub struct PrivateCa(CertifiedIssuer<'static, KeyPair>);

impl PrivateCa {
    pub fn generate() -> Self {
        let mut parameters = CertificateParams::new([]).unwrap();
        parameters
            .distinguished_name
            .push(DnType::CommonName, "A private CA");
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);

        Self(CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// Puts TLS in front of a plain server, and gives the new address, at [`REMOTE`].
    pub fn secure(&self, plain: &str) -> String {
        // This installs the provider that rustls needs.
        LazyLock::force(&RUNTIME);
        let provider = CryptoProvider::get_default().unwrap().clone();

        let key = KeyPair::generate().unwrap();
        let parameters = CertificateParams::new([REMOTE.into()]).unwrap();
        let chain = vec![parameters.signed_by(&key, &self.0).unwrap().der().clone()];
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()))
            .unwrap();

        let acceptor = TlsAcceptor::from(Arc::new(config));
        let plain = plain.to_owned();
        let port = listen(move |client| {
            let handshake = acceptor.accept(client);
            let plain = plain.clone();
            async move {
                let mut client = handshake.await?;
                let mut server = TcpStream::connect(plain).await?;
                copy_bidirectional(&mut client, &mut server).await?;
                Ok(())
            }
        });

        format!("{REMOTE}:{port}")
    }
}
