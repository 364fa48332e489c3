//! One kind that the gateway serves, and how a request names it.

use std::sync::Arc;

use konsort_cluster::{Filter, Resource};
use konsort_domain::Schema;
use konsort_katalog::model::{Entry, Serve, Surface};
use konsort_revision::{Program, Revision};
use konsort_template::Context;
use serde_json::Value;

use crate::{caller::Caller, refusal::Refusal};

#[derive(Clone, Copy)]
pub(crate) struct Offer<'a> {
    pub program: &'a Program,
    pub entry: &'a Entry,
    pub serve: &'a Serve,
}

impl<'a> Offer<'a> {
    pub fn of(program: &'a Program) -> Option<Self> {
        let entry = &program.entry;
        Some(Self {
            program,
            entry,
            serve: entry.serve.as_ref()?,
        })
    }

    pub fn all(revision: &'a Revision) -> impl Iterator<Item = Self> {
        revision
            .programs
            .iter()
            .filter_map(|program| Self::of(program))
    }

    pub fn with_target(revision: &'a Revision, name: &str) -> Option<(Self, &'a Surface)> {
        Self::all(revision).find_map(|offer| Some((offer, offer.serve.surface(name)?)))
    }

    /// By a kind, or else by a target. A kind stands for all its targets.
    pub fn named(
        revision: &'a Revision,
        name: &str,
    ) -> Result<(Self, Option<&'a Surface>), Refusal> {
        let is_named = |entry: &Entry| entry.kind.kind.eq_ignore_ascii_case(name);
        if let Some(offer) = Self::all(revision).find(|offer| is_named(offer.entry)) {
            return Ok((offer, None));
        }
        if let Some((offer, surface)) = Self::with_target(revision, name) {
            return Ok((offer, Some(surface)));
        }
        if revision
            .programs
            .iter()
            .any(|program| is_named(&program.entry))
        {
            return Err(Refusal::bad_request(format_args!(
                "the kind {name} is not served"
            )));
        }
        Err(Refusal::not_found(format_args!("kind or target `{name}`")))
    }

    pub async fn resource(self, caller: &Caller) -> Result<Arc<Resource>, Refusal> {
        Ok(caller
            .state
            .operator
            .cluster()
            .resolve(&self.entry.kind)
            .await?)
    }

    /// The schema that the cluster serves, or else the Katalog's.
    pub fn schema(self, caller: &Caller) -> Arc<Schema> {
        let served = caller
            .state
            .operator
            .controller(&self.entry.name)
            .and_then(|controller| controller.definition());
        served.map_or_else(|| self.entry.schema.clone(), |definition| definition.schema)
    }

    /// The objects that are the entry's. The gateway touches no other of that kind.
    pub fn filter(self) -> Filter {
        Filter {
            namespace: self.entry.namespace.clone(),
            labels: self.entry.label_selector.clone(),
            fields: self.entry.field_selector.clone(),
            ..Filter::default()
        }
    }

    /// What a template of `serve` sees: these keys, and the Katalog's own functions.
    pub fn context(self, root: &Value) -> Context {
        Context::new(
            Arc::new(root.clone()),
            self.entry.logic.notes.clone(),
            jiff::Timestamp::now(),
            false,
        )
    }
}
