//! `konsort diff`: a shadow run, for people.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anstyle::{AnsiColor, Style};
use anyhow::{Result, ensure};
use konsort_cluster::Change;
use konsort_controller::Trial;
use konsort_domain::{Manifest, Unsent, marks, secret_data};
use konsort_katalog::to_yaml;
use konsort_revision::Revision;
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
    let loader = arguments.sources.loader()?;
    let revision = load(&loader).await?;
    let drafts = loader
        .systems(&arguments.resources, revision.clone())
        .await?;

    let connection = &arguments.connection;
    let api = connection.connect(connection.config().await?).await?;
    let settings = connection.settings(&revision);
    let trials = konsort_controller::diff(
        api.clone(),
        settings,
        &connection.records_namespace(&api),
        &revision,
        &drafts,
    )
    .await?;

    let out = &mut anstream::stdout();
    let mut totals = Totals::default();
    for trial in &trials {
        show_trial(out, trial, &mut totals)?;
    }

    let untested_entries = show_untested_entries(out, &revision, &trials)?;

    let Totals {
        created,
        changed,
        deleted,
        denied,
        sends,
        untested,
        failures,
    } = totals;
    writeln!(
        out,
        "{} CRs: {created} to create, {changed} to change, {deleted} to delete; {denied} to deny, {untested} untested, {} failing",
        trials.len(),
        failures.len()
    )?;
    ensure!(failures.is_empty(), "{}", failures.join("\nerror: "));
    Ok(ExitCode::from(u8::from(
        created + changed + deleted + denied + sends + untested_entries > 0,
    )))
}

/// Names each entry whose plugin needs HTTP for every CR, and counts them.
fn show_untested_entries(
    out: &mut impl Write,
    revision: &Revision,
    trials: &[Trial],
) -> io::Result<usize> {
    let mut count = 0;
    for program in &revision.programs {
        let own = || {
            trials
                .iter()
                .filter(|trial| trial.resource.kind().same_kind(&program.entry.kind))
        };
        if own().any(|trial| trial.unsent.is_some()) && own().all(|trial| trial.result.is_err()) {
            count += 1;
            writeln!(
                out,
                "{HEADING}note{HEADING:#}: {} could be tested on no CR, so a change of it goes to one CR first. \
                 With `shadow: read` in its grant, its reads are sent",
                program.entry.name
            )?;
        }
    }
    Ok(count)
}

#[derive(Default)]
struct Totals {
    created: usize,
    changed: usize,
    deleted: usize,
    denied: usize,
    sends: usize,
    untested: usize,
    failures: Vec<String>,
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn show_trial(out: &mut impl Write, trial: &Trial, totals: &mut Totals) -> io::Result<()> {
    let id = trial.id();
    totals.untested += usize::from(trial.is_untested());
    if let Some(failure) = trial.failure() {
        totals.failures.push(format!("{id}: {failure}"));
    }
    if let Some(denial) = trial.new_denial() {
        totals.denied += 1;
        writeln!(
            out,
            "{HEADING}deny {id}{HEADING:#}: {}",
            one_line(&denial.message)
        )?;
    }

    let mut has_changes = false;
    if let Some(Unsent::Write(request)) = &trial.unsent {
        totals.sends += 1;
        writeln!(
            out,
            "{HEADING}would send {} (for {id}){HEADING:#}",
            one_line(request)
        )?;
    }
    for change in trial.result.iter().flatten().chain(&trial.patches) {
        let (before, after) = texts(change);
        if before == after {
            continue;
        }
        let (verb, count) = match (&change.before, &change.desired) {
            (None, _) => ("create", &mut totals.created),
            (_, None) => ("delete", &mut totals.deleted),
            _ => ("change", &mut totals.changed),
        };
        *count += 1;
        has_changes = true;
        writeln!(out, "{HEADING}{verb} {} (of {id}){HEADING:#}", change.id)?;
        show_lines(out, &before, &after)?;
    }

    if has_changes {
        for event in &trial.events {
            writeln!(
                out,
                "{HEADING}note{HEADING:#}: {id}: {}",
                one_line(&event.message)
            )?;
        }
    }
    Ok(())
}

fn show_lines(out: &mut impl Write, before: &str, after: &str) -> io::Result<()> {
    for line in TextDiff::from_lines(before, after)
        .unified_diff()
        .to_string()
        .lines()
    {
        let style = match line.chars().next() {
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            Some('@') => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        writeln!(out, "{style}{line}{style:#}")?;
    }
    Ok(())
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
