//! An OpenID Connect issuer. OpenSSL makes its keys and signatures.

use std::{process::Command, sync::Arc};

use axum::{Json, Router, extract::Request};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use parking_lot::Mutex;

use crate::harness::*;

/// Runs OpenSSL on a file with this text, and gives what it prints.
pub fn openssl(folder: &Folder, arguments: &str, input: &str) -> Vec<u8> {
    folder.write_bytes("input", input.as_bytes());
    let mut command = Command::new(conda("openssl"));
    let output = command
        .current_dir(folder.path(""))
        .args(arguments.split(' '))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

pub struct Issuer {
    /// Any path below this is an issuer too, with the same keys.
    pub url: String,
    folder: Folder,
    published: Arc<Mutex<Vec<Value>>>,
}

impl Issuer {
    pub fn start() -> Self {
        let published = Arc::new(Mutex::new(Vec::new()));
        let keys = published.clone();
        let answer = async move |request: Request| {
            let root = format!("http://{}", request.headers()["host"].to_str().unwrap());
            Json(
                match request
                    .uri()
                    .path()
                    .strip_suffix("/.well-known/openid-configuration")
                {
                    Some(path) => {
                        json!({"issuer": format!("{root}{path}"), "jwks_uri": format!("{root}/keys")})
                    }
                    None => json!({"keys": *keys.lock()}),
                },
            )
        };
        let url = format!("http://{}", serve(Router::new().fallback(answer)));
        let issuer = Self {
            url,
            folder: Folder::new("issuer"),
            published,
        };
        issuer.make_key("first");
        issuer.publish("first");
        issuer
    }

    pub fn make_key(&self, id: &str) {
        openssl(&self.folder, &format!("genrsa -out {id} 2048"), "");
    }

    pub fn publish(&self, id: &str) {
        let printed = String::from_utf8(openssl(
            &self.folder,
            &format!("rsa -in {id} -noout -modulus"),
            "",
        ))
        .unwrap();
        let modulus = hex::decode(printed.trim().trim_start_matches("Modulus=")).unwrap();
        self.published
            .lock()
            .push(json!({"kty": "RSA", "kid": id, "n": BASE64.encode(modulus), "e": "AQAB"}));
    }

    /// A token that is valid for an hour, unless `changes` say otherwise.
    pub fn token(&self, changes: Value) -> String {
        self.signed("first", json!({"alg": "RS256", "kid": "first"}), changes)
    }

    pub fn signed(&self, key: &str, header: Value, changes: Value) -> String {
        let expiry = jiff::Timestamp::now().as_second() + 3600;
        let mut claims =
            json!({"iss": self.url, "aud": "konsort", "sub": "pipeline-7", "exp": expiry});
        konsort_domain::merge_patch(&mut claims, &changes);
        let message = format!(
            "{}.{}",
            BASE64.encode(header.to_string()),
            BASE64.encode(claims.to_string())
        );
        let signature = match header["alg"].text() {
            "none" => Vec::new(),
            "HS256" => openssl(
                &self.folder,
                &format!("dgst -sha256 -binary -hmac {key} input"),
                &message,
            ),
            _ => openssl(
                &self.folder,
                &format!("dgst -sha256 -sign {key} input"),
                &message,
            ),
        };
        format!("{message}.{}", BASE64.encode(signature))
    }
}
