//! What the gateway needs, beyond what the reconciles do.

use konsort_katalog::model::{Serve, Verb};

use super::{READ, Rights, Scope};
use crate::revision::Revision;

impl Rights {
    /// Only the verbs that some token has, and only the Secrets that hold tokens.
    pub(super) fn add_gateway(&mut self, revision: &Revision) {
        for entry in revision.programs.iter().map(|program| &program.entry) {
            let surfaces = entry.serve.iter().flat_map(Serve::surfaces);
            let grants = surfaces.flat_map(|surface| surface.grants.values());
            for verb in grants.flat_map(|grant| &grant.resources) {
                if matches!(verb, Verb::Create | Verb::Delete) {
                    self.grant_kind(&entry.kind, "", &[verb.as_str()]);
                }
            }
        }

        for token in revision
            .gateway
            .iter()
            .flat_map(|gateway| gateway.stored_tokens())
        {
            let scope = match token.place.namespace {
                Some(_) => Scope::Work,
                None => Scope::Home,
            };
            self.grant_one(
                scope,
                "",
                "secrets",
                &token.place.name,
                &[READ, &["create", "patch"]].concat(),
            );
        }
    }
}
