//! The keys and the token of one control plane.

use std::{fs, io, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::config::{
    AuthInfo, Cluster, Context, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext,
};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// The name of the kubeconfig's cluster and of its context.
const NAME: &str = "konsort-local";
const USER: &str = "admin";

/// Certificates and keys, in PEM.
struct Keys {
    authority: String,
    server_certificate: String,
    server_key: String,
    /// Both halves of the key that signs service accounts' tokens.
    accounts: String,
}

impl Keys {
    fn generate() -> Result<Self, rcgen::Error> {
        let mut authority = CertificateParams::new([])?;
        authority
            .distinguished_name
            .push(DnType::CommonName, "Konsort local CA");
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let server_key = KeyPair::generate()?;
        let server = CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?;
        let server_certificate = server.signed_by(&server_key, &authority)?;

        let accounts = KeyPair::generate()?;

        Ok(Self {
            authority: authority.pem(),
            server_certificate: server_certificate.pem(),
            server_key: server_key.serialize_pem(),
            accounts: accounts.serialize_pem() + &accounts.public_key_pem(),
        })
    }
}

pub(crate) struct Credentials {
    authority: String,
    token: String,
}

impl Credentials {
    /// Makes them, and writes the API server's files into `folder`.
    pub fn write(folder: &Path) -> io::Result<Self> {
        let keys = Keys::generate().map_err(io::Error::other)?;
        fs::write(folder.join("server.crt"), keys.server_certificate)?;
        fs::write(folder.join("server.key"), keys.server_key)?;
        fs::write(folder.join("accounts.key"), keys.accounts)?;

        let token = hex::encode(rand::random::<[u8; 24]>());
        fs::write(
            folder.join("tokens.csv"),
            format!("{token},{USER},{USER},system:masters\n"),
        )?;

        Ok(Self {
            authority: keys.authority,
            token,
        })
    }

    pub fn kubeconfig(&self, port: u16) -> Kubeconfig {
        let cluster = Cluster {
            server: Some(format!("https://127.0.0.1:{port}")),
            certificate_authority_data: Some(BASE64_STANDARD.encode(&self.authority)),
            ..Cluster::default()
        };

        let user = AuthInfo {
            token: Some(self.token.clone().into()),
            ..AuthInfo::default()
        };

        let context = Context {
            cluster: NAME.into(),
            user: Some(USER.into()),
            namespace: Some("default".into()),
            ..Context::default()
        };

        Kubeconfig {
            api_version: Some("v1".into()),
            kind: Some("Config".into()),
            current_context: Some(NAME.into()),
            clusters: vec![NamedCluster {
                name: NAME.into(),
                cluster: Some(cluster),
                ..NamedCluster::default()
            }],
            auth_infos: vec![NamedAuthInfo {
                name: USER.into(),
                auth_info: Some(user),
                ..NamedAuthInfo::default()
            }],
            contexts: vec![NamedContext {
                name: NAME.into(),
                context: Some(context),
                ..NamedContext::default()
            }],
            ..Kubeconfig::default()
        }
    }
}
