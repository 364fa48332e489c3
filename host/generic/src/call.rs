//! Fills one call in for a CR, and sends it.

use konsort_domain::{
    Failure, FailureClass, HttpCall, HttpReply, Kind, Outside, Request, secret_data,
};
use konsort_katalog::model::{Call, Credential, SecretKey};
use konsort_template::Context;

/// Sends a call to its URL with `route` behind it.
///
/// The outer error is a mistake in the Katalog or the CR. The inner one is a server that does not answer.
pub(crate) async fn send(
    outside: &dyn Outside,
    call: &Call,
    route: &str,
    request: &Request,
    context: &Context,
) -> Result<Result<HttpReply, Failure>, Failure> {
    let mut filled = fill(call, request, context).await?;
    if !route.is_empty() {
        filled.url = format!("{}{route}", filled.url.trim_end_matches('/'));
    }
    match outside
        .call(
            filled,
            call.written_host.as_deref(),
            call.timeout,
            call.cache_for,
        )
        .await
    {
        Err(failure) if failure.class == FailureClass::Permanent => Err(failure),
        answer => Ok(answer),
    }
}

async fn fill(call: &Call, request: &Request, context: &Context) -> Result<HttpCall, Failure> {
    let url = call
        .url
        .text(context)
        .map_err(|error| Failure::permanent(error).during("url"))?;
    let body = call
        .body
        .text(context)
        .map_err(|error| Failure::permanent(error).during("body"))?;

    let mut headers = Vec::new();
    if !body.is_empty() {
        headers.push(("Content-Type".to_owned(), "application/json".to_owned()));
    }
    if let Some((header, source)) = &call.credential {
        let value = credential(source, request, context).await?;
        match value.trim() {
            "" => {}
            token if header.eq_ignore_ascii_case("Authorization") => {
                headers.push((header.clone(), format!("Bearer {token}")));
            }
            token => headers.push((header.clone(), token.into())),
        }
    }
    headers.retain(|(name, _)| {
        call.headers
            .iter()
            .all(|(own, _)| !own.eq_ignore_ascii_case(name))
    });
    headers.extend_from_slice(&call.headers);

    Ok(HttpCall {
        method: call.method.clone(),
        url,
        headers,
        body: body.into_bytes(),
    })
}

async fn credential(
    source: &Credential,
    request: &Request,
    context: &Context,
) -> Result<String, Failure> {
    match source {
        Credential::OptionalVariable(name) => Ok(std::env::var(name).unwrap_or_default()),
        Credential::Variable(name) => {
            let value = std::env::var(name)
                .ok()
                .filter(|value| !value.trim().is_empty());
            value
                .ok_or_else(|| Failure::permanent(format!("the host's variable {name} is not set")))
        }
        Credential::Template(tree) => tree
            .text(context)
            .map_err(|error| Failure::permanent(error).during("token")),
        Credential::Secret(SecretKey {
            namespace,
            name,
            key,
        }) => {
            let kind = Kind::new("v1", "Secret");
            let secret = request
                .reader
                .get(&kind, namespace.as_deref(), name)
                .await?;
            let value = secret.and_then(|secret| secret_data(&secret).remove(key));
            let text = value
                .and_then(|bytes| String::from_utf8(bytes).ok())
                .filter(|text| !text.trim().is_empty());
            text.ok_or_else(|| {
                Failure::permanent(format!(
                    "{} has no text under `{key}`",
                    kind.id(namespace.as_deref(), name)
                ))
            })
        }
    }
}
