//! The keys and the token of one control plane.

use std::{fs, io, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

pub(crate) struct Credentials {
    authority: String,
    token: String,
}

impl Credentials {
    /// Makes them, and writes the API server's files into `folder`.
    pub fn write(folder: &Path) -> io::Result<Self> {
        let make = || {
            let mut authority = CertificateParams::new([])?;
            authority
                .distinguished_name
                .push(DnType::CommonName, "Konsort local CA");
            authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
            let key = KeyPair::generate()?;
            let certificate = CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?
                .signed_by(&key, &authority)?;
            let accounts = KeyPair::generate()?;
            Ok::<_, rcgen::Error>((
                authority.pem(),
                certificate.pem(),
                key.serialize_pem(),
                accounts.serialize_pem() + &accounts.public_key_pem(),
            ))
        };
        let (authority, certificate, key, accounts) = make().map_err(io::Error::other)?;
        let token = hex::encode(rand::random::<[u8; 24]>());
        fs::write(folder.join("server.crt"), certificate)?;
        fs::write(folder.join("server.key"), key)?;
        fs::write(folder.join("accounts.key"), accounts)?;
        fs::write(
            folder.join("tokens.csv"),
            format!("{token},admin,admin,system:masters\n"),
        )?;
        Ok(Self { authority, token })
    }

    pub fn kubeconfig(&self, port: u16) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "konsort-local",
            "contexts": [{
                "name": "konsort-local",
                "context": {"cluster": "konsort-local", "user": "admin", "namespace": "default"},
            }],
            "clusters": [{"name": "konsort-local", "cluster": {
                "server": format!("https://127.0.0.1:{port}"),
                "certificate-authority-data": BASE64_STANDARD.encode(&self.authority),
            }}],
            "users": [{"name": "admin", "user": {"token": self.token}}],
        })
    }
}
