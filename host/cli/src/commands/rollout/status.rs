//! `konsort rollout status`.

use std::{fmt::Write, process::ExitCode};

use anstream::eprintln;
use anyhow::{Result, anyhow};
use konsort_cluster::Error;
use konsort_domain::format_duration;
use konsort_records::{Records, State};
use konsort_revision::Revision;
use konsort_rollout::{EntryProgress, Phase, Refusal, Stage};
use tokio::time::{sleep, timeout};

use super::{POLL_PERIOD, fetch};
use crate::{arguments::RolloutStatus, commands::print};

/// `sha256:` and twelve digits, which is also what `rollout.accept` takes.
const SHORT_DIGEST: usize = 19;

/// What became of the revision that is waited for.
enum Outcome {
    Serves,
    DoesNotServe(String),
}

pub async fn run(arguments: &RolloutStatus) -> Result<ExitCode> {
    let target = &arguments.target;
    if !arguments.wait {
        let name = target.name().await?;
        let state = fetch(&target.records(&name).await?, &name).await?;
        print(&describe(&name, &state))?;
        return Ok(ExitCode::SUCCESS);
    }

    let (name, files) = match &target.katalog {
        Some(name) => (name.clone(), None),
        None => match target.sources.loader()?.load().await.result {
            Ok(loaded) => (loaded.value.name.clone(), Some(loaded.value)),
            // A host refuses these files for the same reason.
            Err(report) => return Ok(failed(report.render(true).trim_end())),
        },
    };
    let records = target.records(&name).await?;
    let waiting = wait(&name, &records, files.as_deref());
    let outcome = match arguments.timeout {
        Some(limit) => timeout(limit, waiting)
            .await
            .map_err(|_| anyhow!("gave up after {}", format_duration(limit)))?,
        None => waiting.await,
    };
    match outcome? {
        Outcome::Serves => Ok(ExitCode::SUCCESS),
        Outcome::DoesNotServe(reason) => Ok(failed(&format!("error: {}", printable(&reason)))),
    }
}

fn failed(message: &str) -> ExitCode {
    eprintln!("{message}");
    ExitCode::FAILURE
}

/// Prints each change of the progress, until `files` serve or are refused. With none, it is whatever the host has.
async fn wait(name: &str, records: &Records, files: Option<&Revision>) -> Result<Outcome> {
    let mut shown = String::new();
    let mut was_candidate = false;
    let mut first_load_refusal = None;
    loop {
        let (text, outcome) = match records.fetch().await {
            Ok(Some(state)) => {
                let is_candidate =
                    files.is_none_or(|files| state.fingerprint == files.fingerprint());
                let outcome = judge(&state, files, is_candidate, was_candidate);
                was_candidate |= is_candidate;
                let refusal = state
                    .rollout
                    .refusal
                    .clone()
                    .filter(|refusal| refusal.stage == Stage::Load);
                let is_new = *first_load_refusal.get_or_insert_with(|| refusal.clone()) != refusal;
                if is_candidate || outcome.is_some() {
                    (describe(name, &state), outcome)
                } else {
                    before_loading(name, refusal, is_new)
                }
            }
            Ok(None) => (
                format!(
                    "{name}: waiting for a host to start in the namespace {}\n",
                    records.namespace()
                ),
                None,
            ),
            Err(
                error @ Error::Refused {
                    code: 401 | 403, ..
                },
            ) => return Err(error.into()),
            Err(error) => (format!("{name}: {error}; trying again\n"), None),
        };

        if text != shown {
            print(&text)?;
            shown = text;
        }
        if let Some(outcome) = outcome {
            return Ok(outcome);
        }
        sleep(POLL_PERIOD).await;
    }
}

/// What to say while the host does not have these files. It may have failed to load them, though they load here.
///
/// Files that do not load have no fingerprint, so only a refusal that came during the wait is taken to be theirs.
fn before_loading(name: &str, refusal: Option<Refusal>, is_new: bool) -> (String, Option<Outcome>) {
    let waiting = format!("{name}: waiting for its host to load these files\n");
    let Some(Refusal { reason, .. }) = refusal else {
        return (waiting, None);
    };
    let reason = format!(
        "the host cannot load what its files hold: {}",
        printable(reason.trim_end())
    );
    if is_new {
        (waiting, Some(Outcome::DoesNotServe(reason)))
    } else {
        (format!("{waiting}  {reason}\n"), None)
    }
}

fn judge(
    state: &State,
    files: Option<&Revision>,
    is_candidate: bool,
    was_candidate: bool,
) -> Option<Outcome> {
    let progress = &state.rollout;
    let is_at_rest = matches!(progress.phase, Phase::Serving | Phase::Refused);
    if is_candidate {
        return match &progress.refusal {
            _ if !is_at_rest => None,
            Some(refusal) => Some(Outcome::DoesNotServe(format!(
                "the revision was refused: {}",
                refusal.reason
            ))),
            None => Some(Outcome::Serves),
        };
    }

    if files.is_some_and(|files| state.accepted_fingerprint == files.fingerprint()) {
        return is_at_rest.then_some(Outcome::Serves);
    }
    was_candidate.then(|| {
        Outcome::DoesNotServe(
            "other files took the place of these before they were accepted".into(),
        )
    })
}

/// The progress, for people.
pub fn describe(name: &str, state: &State) -> String {
    let progress = &state.rollout;
    let accepted = short(&state.revision);
    let candidate = match short(&progress.candidate) {
        "" => "what its files hold".into(),
        digest => format!("revision {digest}"),
    };
    let mut text = match progress.phase {
        Phase::Shadow => format!("{name}: {candidate} is in its shadow run; {accepted} serves\n"),
        Phase::Stepping if progress.paused => {
            format!("{name}: {candidate} is paused; {accepted} is the last good one\n")
        }
        Phase::Stepping => {
            format!("{name}: {candidate} is rolling out; {accepted} is the last good one\n")
        }
        Phase::Promoting => format!("{name}: {candidate} has passed, and is being stored\n"),
        Phase::RollingBack => {
            format!("{name}: {candidate} was refused, and its CRs are going back to {accepted}\n")
        }
        Phase::Refused => format!("{name}: {candidate} was refused; {accepted} serves\n"),
        _ => format!("{name}: revision {accepted} serves\n"),
    };

    if let Some(refusal) = &progress.refusal {
        let entry = refusal
            .entry
            .as_ref()
            .map(|entry| format!("{entry} {}: ", short(&refusal.digest)));
        let _ = writeln!(
            text,
            "  {}{}",
            entry.unwrap_or_default(),
            refusal.reason.trim_end()
        );
    }
    if progress.phase == Phase::Stepping {
        for entry in progress.entries.iter().filter(|entry| entry.step > 0) {
            text += &describe_entry(entry);
        }
    }
    printable(&text)
}

fn describe_entry(progress: &EntryProgress) -> String {
    let EntryProgress {
        entry,
        step,
        steps,
        moved,
        total,
        working,
        broken,
        names,
        ..
    } = progress;
    let mut text = format!(
        "  {entry}: step {step} of {steps}, on {moved} of {total} CRs: {working} working, {broken} broken\n"
    );
    if !names.is_empty() {
        let more = match moved.saturating_sub(names.len()) {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let _ = writeln!(text, "    in it: {}{more}", names.join(", "));
    }
    for awaited in &progress.awaiting {
        let _ = writeln!(text, "    waiting for {awaited}");
    }
    text
}

fn short(digest: &str) -> &str {
    &digest[..digest.floor_char_boundary(SHORT_DIGEST)]
}

/// A cause may quote a CR, which must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}
