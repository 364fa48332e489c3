//! `gateway`: who may send requests.

use std::time::Duration;

use super::call::SecretKey;

/// A gateway that is turned on.
#[derive(Debug, Default)]
pub struct Gateway {
    /// Whether it serves its API and its page, and not only webhooks.
    pub has_api: bool,
    /// The API's tokens.
    pub tokens: Vec<GatewayToken>,
    /// Its `generic` webhooks.
    pub intakes: Vec<Intake>,
}

impl Gateway {
    /// The tokens and signing keys that are kept in Secrets.
    pub fn stored_tokens(&self) -> impl Iterator<Item = &StoredToken> {
        let of_api = self.tokens.iter().filter_map(|token| match &token.source {
            TokenSource::Secret(stored) => Some(stored),
            TokenSource::Variable(_) | TokenSource::Oidc(_) => None,
        });
        of_api.chain(self.intakes.iter().map(|intake| &intake.key))
    }
}

/// One way to prove a name.
#[derive(Debug)]
pub struct GatewayToken {
    /// The name that `serve.tokens` grants rights to.
    pub name: String,
    /// What a caller must show.
    pub source: TokenSource,
}

/// What a caller must show.
#[derive(Debug)]
pub enum TokenSource {
    /// The value of one of the host's variables.
    Variable(String),
    /// A value in a Secret.
    Secret(StoredToken),
    /// A signed token with certain claims.
    Oidc(Oidc),
}

/// A value in a Secret, which the host makes if that is absent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredToken {
    /// Where it is.
    pub place: SecretKey,
    /// The age at which it is replaced.
    pub rotate_after: Option<Duration>,
}

/// What an OpenID Connect token must say.
#[derive(Debug)]
pub struct Oidc {
    /// Its `iss`, below which its keys are published.
    pub issuer: String,
    /// Its `aud`.
    pub audience: Option<String>,
    /// Further claims, and their values.
    pub claims: Vec<(String, String)>,
}

/// A route that takes signed intents.
#[derive(Debug)]
pub struct Intake {
    /// The name that `serve.tokens` grants rights to.
    pub name: String,
    /// The route.
    pub path: String,
    /// The key of the signatures.
    pub key: StoredToken,
}
