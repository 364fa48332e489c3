//! Checks one `expect` against what happened, and against how things stand.

use std::collections::BTreeMap;

use konsort_domain::{Event, Manifest};
use konsort_katalog::model::Expectation;
use serde_json::Value;

use super::{Run, Simulator, state, writes};

impl Simulator<'_> {
    pub(super) fn unmet(
        &self,
        all: &Expectation,
        by_entry: &BTreeMap<String, Expectation>,
        run: &Run,
    ) -> Vec<String> {
        let mut unmet = Vec::new();
        for denial in run.denials.iter().filter(|denial| denial.is_by_schema) {
            let own = by_entry.get(&denial.entry);
            if own
                .into_iter()
                .chain([all])
                .all(|expectation| expectation.denied.is_none())
            {
                unmet.push(denial.message.clone());
            }
        }

        unmet.extend(self.unmet_of(all, None, run));
        for (entry, expectation) in by_entry {
            if !self.subjects.contains_key(entry.as_str()) {
                unmet.push(self.describe_unknown_entry(entry));
                continue;
            }
            let texts = self.unmet_of(expectation, Some(entry), run);
            unmet.extend(texts.iter().map(|text| format!("{entry}: {text}")));
        }
        unmet
    }

    /// What is unmet of an expectation, about one entry or about all.
    fn unmet_of(&self, expectation: &Expectation, entry: Option<&str>, run: &Run) -> Vec<String> {
        let is_meant = |name: &str| entry.is_none_or(|entry| entry == name);
        let mut unmet = self.unknown_names(expectation, run);

        let made: Vec<_> = run
            .writes
            .iter()
            .filter(|write| is_meant(&write.entry))
            .collect();
        unmet.extend(writes::unmet(expectation, &made, self.cycles));
        if expectation.no_errors
            && let Some((_, error)) = run.errors.iter().find(|(name, _)| is_meant(name))
        {
            unmet.push(format!("expected no errors, but: {error}"));
        }

        if let Some(part) = &expectation.denied {
            let mut denials = run
                .denials
                .iter()
                .filter(|denial| is_meant(&denial.entry))
                .peekable();
            let first = denials
                .peek()
                .map_or("the CR was accepted", |denial| &denial.message);
            if !denials.any(|denial| denial.message.contains(part)) {
                unmet.push(format!("expected a denial with `{part}`, but: {first}"));
            }
        }

        let events: Vec<_> = run
            .events
            .iter()
            .filter(|(name, _)| is_meant(name))
            .map(|(_, event)| event)
            .collect();
        unmet.extend(
            expectation
                .events
                .iter()
                .filter_map(|wanted| missing_event(wanted, &events)),
        );
        unmet.extend(self.unmet_of_objects(expectation));
        unmet.extend(self.unmet_of_status(expectation, entry));
        unmet
    }

    fn unmet_of_objects(&self, expectation: &Expectation) -> Vec<String> {
        let mut unmet = Vec::new();
        for wanted in &expectation.objects {
            let name = format!("{}/{}", wanted["kind"].text(), wanted.name());
            match self.manifest_named(wanted) {
                Some(object) => unmet.extend(state::object_difference(&name, wanted, &object)),
                None => unmet.push(self.describe_missing(&name)),
            }
        }
        for name in &expectation.no_objects {
            unmet.extend(
                self.named(name)
                    .iter()
                    .map(|object| format!("did not expect {}", object.id())),
            );
        }
        unmet
    }

    fn unmet_of_status(&self, expectation: &Expectation, entry: Option<&str>) -> Vec<String> {
        if expectation.status.is_none() && expectation.conditions.is_empty() {
            return Vec::new();
        }
        let resource = match self.subject(entry) {
            Ok((_, resource)) => resource,
            Err(mistake) => return vec![mistake],
        };

        let status = expectation
            .status
            .iter()
            .filter_map(|wanted| state::difference("the status", wanted, &resource["status"]));
        let conditions = expectation
            .conditions
            .iter()
            .filter_map(|wanted| state::condition_difference(wanted, &resource));
        status.chain(conditions).collect()
    }
}

fn missing_event(wanted: &Value, events: &[&Event]) -> Option<String> {
    let (reason, part) = (wanted["reason"].text(), wanted["message"].text());
    if events
        .iter()
        .any(|event| event.reason == reason && event.message.contains(part))
    {
        return None;
    }
    let mut raised: Vec<_> = events
        .iter()
        .map(|event| format!("\n{}: {}", event.reason, event.message))
        .collect();
    raised.dedup();
    let with = if part.is_empty() {
        String::new()
    } else {
        format!(" with `{part}`")
    };
    let found = if raised.is_empty() {
        "there was none".into()
    } else {
        format!("there were only:{}", raised.concat())
    };
    Some(format!("expected the Event {reason}{with}, but {found}"))
}
