//! The credentials that Docker would use: from its `config.json`, or from a credential helper.
//!
//! `docker_credential` reads the file's own entries. Helpers are run here, as it would wait for one for ever.

use std::{io, path::PathBuf, process::Stdio, time::Duration};

use docker_credential::{CredentialRetrievalError, DockerCredential};
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::{io::AsyncWriteExt, process::Command};

/// The user name by which a helper marks its secret as an identity token.
pub const TOKEN_USER: &str = "<token>";
const HELPER_TIMEOUT: Duration = Duration::from_secs(20);
/// How many characters of a helper's complaint are shown.
const MAX_COMPLAINT: usize = 300;

/// Why there are no credentials. No message quotes a secret.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Docker's config.json has none for {0}")]
    NotConfigured(String),
    #[error("Docker's config.json cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("Docker's config.json is not valid")]
    Invalid,
    #[error("{0} cannot be run: {1}")]
    HelperNotRun(String, io::Error),
    #[error("{0} failed: {1}")]
    HelperFailed(String, String),
    #[error("{0} gave no answer within {HELPER_TIMEOUT:?}")]
    HelperSilent(String),
    #[error("{0} gave an answer that is not valid")]
    HelperInvalid(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperAnswer {
    username: String,
    secret: String,
}

/// Asks the registry's own helper, or else the file's entries, or else the helper for all registries.
pub async fn credential(registry: &str) -> Result<DockerCredential, Error> {
    let server = match registry {
        "docker.io" => "https://index.docker.io/v1/",
        other => other,
    };

    let mut config = read_config().await?;
    let helpers = config.remove("credHelpers").unwrap_or_default();
    let store = config.remove("credsStore").unwrap_or_default();
    if let Some(program) = helper_program(&helpers[server]) {
        return ask_helper(program, server).await;
    }

    let entries = Value::Object(config).to_string();
    match docker_credential::get_credential_from_reader(entries.as_bytes(), server) {
        Ok(credential) => Ok(credential),
        Err(CredentialRetrievalError::NoCredentialConfigured) => match helper_program(&store) {
            Some(program) => ask_helper(program, server).await,
            None => Err(Error::NotConfigured(registry.into())),
        },
        Err(_) => Err(Error::Invalid),
    }
}

/// A file that does not exist counts as empty.
async fn read_config() -> Result<Map<String, Value>, Error> {
    let Some(folder) = config_folder() else {
        return Ok(Map::new());
    };

    match tokio::fs::read(folder.join("config.json")).await {
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|_| Error::Invalid),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Map::new()),
        Err(error) => Err(Error::Unreadable(error)),
    }
}

fn config_folder() -> Option<PathBuf> {
    match std::env::var_os("DOCKER_CONFIG") {
        Some(folder) => Some(folder.into()),
        None => Some(PathBuf::from(std::env::var_os("HOME")?).join(".docker")),
    }
}

fn helper_program(name: &Value) -> Option<String> {
    let name = name.as_str().filter(|name| !name.is_empty())?;
    Some(format!("docker-credential-{name}"))
}

async fn ask_helper(program: String, server: &str) -> Result<DockerCredential, Error> {
    let output = match tokio::time::timeout(HELPER_TIMEOUT, run_helper(&program, server)).await {
        Ok(Ok(output)) => output,
        Ok(Err(error)) => return Err(Error::HelperNotRun(program, error)),
        Err(_) => return Err(Error::HelperSilent(program)),
    };

    if !output.status.success() {
        return Err(Error::HelperFailed(program, complaint(&output)));
    }

    let Ok(answer) = serde_json::from_slice::<HelperAnswer>(&output.stdout) else {
        return Err(Error::HelperInvalid(program));
    };

    if answer.username == TOKEN_USER {
        return Ok(DockerCredential::IdentityToken(answer.secret));
    }

    Ok(DockerCredential::UsernamePassword(
        answer.username,
        answer.secret,
    ))
}

async fn run_helper(program: &str, server: &str) -> io::Result<std::process::Output> {
    let mut helper = Command::new(program)
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;

    if let Some(mut input) = helper.stdin.take() {
        // A helper may end without reading, and its output then says why.
        let _ = input.write_all(server.as_bytes()).await;
    }

    helper.wait_with_output().await
}

/// Helpers complain on either stream. JSON is left out, since it would be an answer with a secret.
fn complaint(output: &std::process::Output) -> String {
    for stream in [&output.stderr, &output.stdout] {
        let text = String::from_utf8_lossy(stream);
        let words: Vec<_> = text.split_whitespace().collect();
        if words.first().is_some_and(|first| !first.starts_with('{')) {
            return words.join(" ").chars().take(MAX_COMPLAINT).collect();
        }
    }

    output.status.to_string()
}
