//! `konsort diff`: a shadow run, for people.

use std::{io::Write, process::ExitCode};

use anstyle::{AnsiColor, Style};
use anyhow::{Result, ensure};
use konsort_cluster::{Change, Settings};
use konsort_domain::{Manifest, marks, secret_data};
use konsort_katalog::to_yaml;
use serde_json::Value;
use similar::TextDiff;

use super::load;
use crate::arguments::Diff;

const HEADING: Style = Style::new().bold();
/// Metadata that changes at every write, and says nothing about the change.
const NOISE: [&str; 5] = [
    "managedFields",
    "resourceVersion",
    "generation",
    "uid",
    "creationTimestamp",
];

pub async fn diff(arguments: &Diff) -> Result<ExitCode> {
    let (loader, connection) = (arguments.sources.loader()?, &arguments.connection);
    let (revision, drafts) = (
        load(&loader).await?,
        loader.manifests(&arguments.resources).await?,
    );
    let api = connection.connect(connection.config().await?).await?;
    let settings = Settings {
        katalog: revision.name.clone(),
        namespace: connection.namespace.clone(),
        watch_timeout: connection.watch_timeout,
    };
    let trials = konsort_operator::diff(
        api.clone(),
        settings,
        &connection.records_namespace(&api),
        &revision,
        &drafts,
    )
    .await?;

    let out = &mut anstream::stdout();
    let (mut created, mut changed, mut deleted, mut denied, mut untested) = (0, 0, 0, 0, 0);
    let mut failures = Vec::new();
    for trial in &trials {
        failures.extend(
            trial
                .failure()
                .map(|failure| format!("{}: {failure}", trial.id())),
        );
        untested += usize::from(trial.is_untested());
        if let Some(denial) = trial.new_denial() {
            denied += 1;
            writeln!(
                out,
                "{HEADING}deny {}{HEADING:#}: {}",
                trial.id(),
                denial.message.replace(char::is_control, " ")
            )?;
        }
        let shown: Vec<_> = trial
            .result
            .iter()
            .flatten()
            .map(|change| (change, texts(change)))
            .filter(|(_, (before, after))| before != after)
            .collect();
        for (change, (before, after)) in &shown {
            let (verb, count) = match (&change.before, &change.desired) {
                (None, _) => ("create", &mut created),
                (_, None) => ("delete", &mut deleted),
                _ => ("change", &mut changed),
            };
            *count += 1;
            writeln!(
                out,
                "{HEADING}{verb} {} (of {}){HEADING:#}",
                change.id,
                trial.id()
            )?;
            for line in TextDiff::from_lines(before, after)
                .unified_diff()
                .to_string()
                .lines()
            {
                let color = [
                    ('+', AnsiColor::Green),
                    ('-', AnsiColor::Red),
                    ('@', AnsiColor::Cyan),
                ]
                .into_iter()
                .find(|&(sign, _)| line.starts_with(sign));
                let style = Style::new().fg_color(color.map(|(_, color)| color.into()));
                writeln!(out, "{style}{line}{style:#}")?;
            }
        }
        for event in trial.events.iter().filter(|_| !shown.is_empty()) {
            writeln!(
                out,
                "{HEADING}note{HEADING:#}: {}: {}",
                trial.id(),
                event.message.replace(char::is_control, " ")
            )?;
        }
    }
    writeln!(
        out,
        "{} CRs: {created} to create, {changed} to change, {deleted} to delete; {denied} to deny, {untested} untested, {} failing",
        trials.len(),
        failures.len()
    )?;
    ensure!(failures.is_empty(), "{}", failures.join("\nerror: "));
    Ok(ExitCode::from(u8::from(
        created + changed + deleted + denied > 0,
    )))
}

/// Both sides as YAML. A Secret shows which keys change, and never a value.
fn texts(change: &Change) -> (String, String) {
    let old_values = change.before.as_ref().map(secret_data).unwrap_or_default();
    let text = |object: &Value| {
        let mut shown = object.clone();
        shown.map_at(&[]).remove("status");
        shown
            .map_at(&["metadata"])
            .retain(|key, _| !NOISE.contains(&key.as_str()));
        shown.map_at(&["metadata", "annotations"]).retain(|key, _| {
            key != marks::APPLIED && !key.ends_with("/last-applied-configuration")
        });
        if change.id.is_secret() {
            konsort_domain::redact(&mut shown);
            let hidden = |(key, value): (String, _)| {
                (
                    key.clone(),
                    if old_values.get(&key) == Some(&value) {
                        "(hidden)"
                    } else {
                        "(hidden, new value)"
                    },
                )
            };
            shown["data"] = secret_data(object).into_iter().map(hidden).collect();
        }
        to_yaml(&shown)
    };
    (
        change.before.as_ref().map(text).unwrap_or_default(),
        change.desired.as_ref().map(text).unwrap_or_default(),
    )
}
