//! One try of one check.

use konsort_contract::readiness;
use konsort_domain::Manifest;
use konsort_katalog::model::E2eCheck;
use konsort_template::to_text;
use serde_json::Value;

use crate::{
    assertions, forward,
    host::Host,
    kubectl::{Ran, finish},
    settings::Settings,
};

/// Whether a check changes something, and so must not be done again once it has passed.
pub(crate) fn is_action(check: &E2eCheck) -> bool {
    matches!(
        check.sort.as_str(),
        "apply" | "patch" | "restart" | "scale" | "delete"
    )
}

/// Whether it would pass if the operator had done nothing yet.
pub(crate) fn expects_absence(check: &E2eCheck) -> bool {
    check.sort == "resources" && check.keys["count"] == 0
}

/// Gives the check's output, or what does not hold.
pub(crate) async fn attempt(
    check: &E2eCheck,
    settings: &Settings,
    host: Option<&Host>,
) -> Result<String, String> {
    let keys = &check.keys;
    let mut output = match (check.sort.as_str(), host) {
        ("resources", _) => return resources(keys, settings).await,
        ("commands", _) => {
            let mut shell = settings.command("sh", &check.folder);
            with_exit_code(
                finish(shell.args(["-c", keys["run"].text()]), "").await?,
                keys,
            )?
        }
        ("port-forward", _) => forward::request(keys, settings, host).await?,
        ("logs", Some(host)) if keys.get("leaderElection").is_some() => host.log(),
        ("apply", _) => with_exit_code(kubectl(check, settings).await?, keys)?,
        // It answers `no` with a failure.
        ("auth", _) => match kubectl(check, settings).await? {
            denied if denied.stdout.starts_with("no") => "no".into(),
            other => other.output()?,
        },
        _ => kubectl(check, settings).await?.output()?,
    };

    if matches!(check.sort.as_str(), "restart" | "scale") && keys["ready"] != false {
        let namespace = namespace_flag(keys);
        settings
            .ask(&["rollout", "status", &object(keys), &namespace])
            .await?;
    }
    for (program, flags) in [("jq", &["-r"][..]), ("yq", &[])] {
        if let Some(filter) = keys[program].as_str() {
            output = finish(
                settings
                    .command(program, &check.folder)
                    .args(flags)
                    .arg(filter),
                &output,
            )
            .await?
            .output()?;
        }
    }
    assertions::check(keys, &output)?;
    Ok(output)
}

fn with_exit_code(ran: Ran, keys: &Value) -> Result<String, String> {
    let wanted = keys["exitCode"].as_i64().unwrap_or(0);
    let output = ran.stdout + &ran.stderr;
    match ran.code {
        Some(code) if i64::from(code) == wanted => Ok(output),
        Some(code) => Err(format!(
            "expected the exit code {wanted}, found {code}: {}",
            output.trim()
        )),
        None => Err("it was ended by a signal".into()),
    }
}

fn namespace_flag(keys: &Value) -> String {
    format!(
        "--namespace={}",
        keys["namespace"].as_str().unwrap_or("default")
    )
}

fn object(keys: &Value) -> String {
    format!("{}/{}", keys["kind"].text(), keys["name"].text())
}

async fn kubectl(check: &E2eCheck, settings: &Settings) -> Result<Ran, String> {
    let keys = &check.keys;
    let text = |key: &str| keys[key].text().to_owned();
    let flag = |flag: &str, key: &str| {
        keys.get(key)
            .map(|value| format!("--{flag}={}", to_text(value)))
    };
    let selected = || {
        keys["name"]
            .as_str()
            .map(String::from)
            .or(flag("selector", "labelSelector"))
    };
    let words = |words: &str| words.split(' ').map(String::from).collect::<Vec<_>>();

    let mut arguments = Vec::new();
    // A file names its own namespaces.
    if keys.get("namespace").is_some() || keys.get("file").or(keys.get("inline")).is_none() {
        arguments.push(namespace_flag(keys));
    }
    let (verb, rest) = match check.sort.as_str() {
        "apply" => (
            "apply",
            vec![flag("filename", "file").or(Some("--filename=-".into()))],
        ),
        "patch" => {
            let patch = keys["patch"]
                .as_str()
                .map_or_else(|| keys["patch"].to_string(), Into::into);
            let kind = flag("type", "type").or(Some("--type=merge".into()));
            (
                "patch",
                vec![Some(object(keys)), kind, Some(format!("--patch={patch}"))],
            )
        }
        "restart" => ("rollout restart", vec![Some(object(keys))]),
        "scale" => (
            "scale",
            vec![Some(object(keys)), flag("replicas", "replicas")],
        ),
        "delete" => (
            "delete",
            vec![
                flag("filename", "file").or(Some(object(keys))),
                flag("ignore-not-found", "ignoreNotFound"),
            ],
        ),
        "get" => {
            let path = keys["field"]
                .as_str()
                .map(|path| format!("--output=jsonpath={{{path}}}"));
            let output = path
                .or(flag("output", "format"))
                .or(Some("--output=json".into()));
            ("get", vec![Some(text("kind")), selected(), output])
        }
        "logs" => (
            "logs --tail=-1",
            vec![
                selected(),
                flag("container", "container"),
                flag("since", "since"),
            ],
        ),
        "describe" | "top" => (check.sort.as_str(), vec![Some(text("kind")), selected()]),
        "events" => ("events", vec![Some(format!("--for={}", object(keys)))]),
        "auth" => (
            "auth can-i",
            vec![Some(text("verb")), Some(text("resource")), flag("as", "as")],
        ),
        "exec" | "cp" => {
            let command = match keys["src"].as_str() {
                Some(file) => vec!["cat", file],
                None => keys["command"].items().iter().map(Manifest::text).collect(),
            };
            let mut rest = vec![
                Some(pod_name(keys, settings).await?),
                flag("container", "container"),
                Some("--".into()),
            ];
            rest.extend(command.into_iter().map(|word| Some(word.into())));
            ("exec", rest)
        }
        other => return Err(format!("`{other}` is not a check")),
    };
    arguments.extend(words(verb));
    arguments.extend(rest.into_iter().flatten());
    finish(
        settings.kubectl_in(&check.folder).args(arguments),
        keys["inline"].text(),
    )
    .await
}

async fn pod_name(keys: &Value, settings: &Settings) -> Result<String, String> {
    let Some(labels) = keys["labelSelector"].as_str() else {
        return Ok(keys["name"].text().into());
    };
    let first = "--output=jsonpath={.items[0].metadata.name}";
    settings
        .ask(&[
            "get",
            "pods",
            "--selector",
            labels,
            first,
            &namespace_flag(keys),
        ])
        .await
}

async fn resources(keys: &Value, settings: &Settings) -> Result<String, String> {
    let namespace = namespace_flag(keys);
    let mut arguments = vec![
        "get",
        "--ignore-not-found",
        "--output=json",
        &namespace,
        keys["kind"].text(),
    ];
    arguments.extend(keys["name"].as_str());
    let printed = settings.ask(&arguments).await?;

    let found = match printed.trim() {
        "" => Vec::new(),
        json => match json.parse::<Value>().map_err(|error| error.to_string())? {
            list if keys.get("name").is_none() => list["items"].items().to_vec(),
            one => vec![one],
        },
    };
    let what = object(keys);
    let what = what.trim_end_matches('/');
    match keys["count"].as_u64() {
        Some(count) if found.len() as u64 != count => {
            return Err(format!("expected {count} of {what}, found {}", found.len()));
        }
        None if found.is_empty() => return Err(format!("there is no {what}")),
        _ => {}
    }

    for object in found.iter().filter(|_| keys["ready"] == true) {
        let is_unseen = object.kind().builtin().is_none() && object.get("status").is_none();
        if let Some(cause) = readiness(object)
            .cause()
            .or(is_unseen.then_some("it has no status"))
        {
            return Err(format!("{} is not ready: {cause}", object.id()));
        }
    }
    Ok(printed)
}
