//! `port-forward`: one HTTP request to a Service, a pod, or the operator under test.

use std::{path::Path, process::Stdio, sync::LazyLock};

use konsort_domain::{Failure, HttpCall, Manifest};
use regex::{Captures, Regex};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};

use crate::{host::Host, settings::Settings};

/// The Services of Orkestra's chart. Here they mean the operator's process.
const GATEWAY_SERVICE: &str = "orkestra-gateway";
const RUNTIME_SERVICES: [&str; 2] = ["orkestra-runtime", "orkestra"];

static VARIABLE: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r"\$\{(\w+)\}"));

/// The body of the reply.
pub(crate) async fn request(
    keys: &Value,
    settings: &Settings,
    host: Option<&Host>,
) -> Result<String, String> {
    let service = keys["service"].text();
    let is_runtime = RUNTIME_SERVICES.contains(&service) || keys.get("leaderElection").is_some();
    let (address, _forwarder) = match host {
        Some(host) if service == GATEWAY_SERVICE => (host.gateway.clone(), None),
        Some(host) if is_runtime => (host.address.clone(), None),
        _ => {
            let (address, forwarder) = forward(keys, settings).await?;
            (address, Some(forwarder))
        }
    };

    let mut headers = Vec::new();
    for (name, value) in keys["headers"].as_object().into_iter().flatten() {
        headers.push((name.clone(), expanded(value.text())?));
    }
    let call = HttpCall {
        method: keys["method"].as_str().unwrap_or("GET").to_uppercase(),
        url: format!(
            "http://{address}/{}",
            keys["path"].text().trim_start_matches('/')
        ),
        headers,
        body: expanded(keys["body"].text())?.into_bytes(),
    };
    let reply = konsort_http::send(call, |destination| {
        if destination.is(&address) {
            return Ok(());
        }
        Err(Failure::permanent("it redirects to another server"))
    });
    let reply = reply.await.map_err(|failure| failure.message)?;

    let body = String::from_utf8_lossy(&reply.body).into_owned();
    match keys["statusCode"].as_u64() {
        Some(wanted) if wanted != u64::from(reply.status) => Err(format!(
            "expected the status {wanted}, found {}: {body}",
            reply.status
        )),
        _ => Ok(body),
    }
}

/// Text with each `${NAME}` filled in. One that is not set is a mistake, and not empty.
fn expanded(text: &str) -> Result<String, String> {
    let variable = VARIABLE.as_ref().map_err(ToString::to_string)?;
    if let Some(unset) = variable
        .captures_iter(text)
        .find(|found| std::env::var(&found[1]).is_err())
    {
        return Err(format!("the variable {} is not set", &unset[1]));
    }
    Ok(variable
        .replace_all(text, |found: &Captures| {
            std::env::var(&found[1]).unwrap_or_default()
        })
        .into())
}

/// Starts kubectl, and gives the address that it listens on.
async fn forward(keys: &Value, settings: &Settings) -> Result<(String, Child), String> {
    let target = match keys["pod"].as_str() {
        Some(pod) => format!("pod/{pod}"),
        None => format!("service/{}", keys["service"].text()),
    };
    let mut child = settings
        .kubectl_in(Path::new(""))
        .args([
            "port-forward",
            "--address=127.0.0.1",
            "--namespace",
            keys["namespace"].as_str().unwrap_or("default"),
        ])
        .args([&target, &format!(":{}", keys["port"])])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| format!("cannot run kubectl: {error}"))?;

    // As in `Forwarding from 127.0.0.1:41234 -> 80`.
    let mut line = String::new();
    if let Some(stdout) = &mut child.stdout {
        BufReader::new(stdout)
            .read_line(&mut line)
            .await
            .map_err(|error| error.to_string())?;
    }
    match line.split_whitespace().nth(2) {
        Some(address) => Ok((address.into(), child)),
        None => {
            let ended = child
                .wait_with_output()
                .await
                .map_err(|error| error.to_string())?;
            Err(String::from_utf8_lossy(&ended.stderr).trim().into())
        }
    }
}
