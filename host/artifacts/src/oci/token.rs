//! Exchanges an identity token, which is an OAuth 2 refresh token, for access to one repository.

use http_auth::ChallengeParser;
use oci_client::{Reference, RegistryOperation};
use reqwest::{
    Client, StatusCode,
    header::{CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE},
};
use serde::Deserialize;

use super::transport::{self, TIMEOUT};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the identity token cannot be exchanged: {}", transport::innermost(.0))]
    Request(#[from] reqwest::Error),
    #[error("the identity token was refused with {0}: log in again")]
    Refused(StatusCode),
    #[error("the identity token was exchanged for one that is not valid")]
    Invalid,
}

/// Where a registry's tokens are issued, and its name there.
struct Challenge {
    realm: String,
    service: String,
}

#[derive(Deserialize)]
struct Grant {
    access_token: String,
}

/// Gives an access token, or `None` if the registry offers no such exchange.
pub async fn exchange(
    image: &Reference,
    operation: RegistryOperation,
    identity_token: &str,
) -> Result<Option<String>, Error> {
    let mut builder = Client::builder().timeout(TIMEOUT).user_agent("konsort");
    let scheme = if transport::is_local(image) {
        builder = builder.no_proxy();
        "http"
    } else {
        builder = builder.https_only(true);
        "https"
    };
    let client = builder.build()?;

    let root = format!("{scheme}://{}/v2/", image.resolve_registry());
    let response = client.get(root).send().await?;
    let challenges = response.headers().get_all(WWW_AUTHENTICATE);
    let Some(challenge) = challenges.iter().find_map(bearer_challenge) else {
        return Ok(None);
    };

    let actions = match operation {
        RegistryOperation::Pull => "pull",
        RegistryOperation::Push => "pull,push",
    };
    let scope = format!("repository:{}:{actions}", image.repository());
    let form = form_urlencoded::Serializer::new(String::new())
        .append_pair("grant_type", "refresh_token")
        .append_pair("refresh_token", identity_token)
        .append_pair("client_id", "konsort")
        .append_pair("service", &challenge.service)
        .append_pair("scope", &scope)
        .finish();

    let response = client
        .post(challenge.realm)
        .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
        .body(form)
        .send()
        .await?;

    match response.status() {
        StatusCode::OK => {}
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => return Ok(None),
        status => return Err(Error::Refused(status)),
    }

    // The registry client panics on a token that a header cannot hold.
    match response.json::<Grant>().await {
        Ok(grant) if HeaderValue::from_str(&grant.access_token).is_ok() => {
            Ok(Some(grant.access_token))
        }
        _ => Err(Error::Invalid),
    }
}

fn bearer_challenge(header: &HeaderValue) -> Option<Challenge> {
    let bearer = ChallengeParser::new(header.to_str().ok()?)
        .flatten()
        .find(|challenge| challenge.scheme.eq_ignore_ascii_case("Bearer"))?;

    let parameter = |wanted: &str| {
        let mut all = bearer.params.iter();
        let (_, value) = all.find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
        Some(value.to_unescaped())
    };

    Some(Challenge {
        realm: parameter("realm")?,
        service: parameter("service").unwrap_or_default(),
    })
}
