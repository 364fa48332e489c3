//! Answers `konsort rollout`.

use std::fmt::Display;

use konsort_records::{Reply, Request};
use tokio::time::Instant;

use super::{Leader, persist};

impl Leader<'_> {
    /// Carries out a request, unless it has been answered already.
    pub(super) async fn answer(&mut self, request: Option<Request>) {
        let records = &self.context.records;
        let Some(request) = request else { return };
        if records.with(|state| {
            state
                .reply
                .as_ref()
                .is_some_and(|reply| reply.id == request.id)
        }) {
            return;
        }

        tracing::info!(command = ?request.command, "received a command");
        if request.candidate != self.rollout.progress().candidate {
            self.fail_command("the files have changed meanwhile; see `konsort rollout status`");
        } else {
            match self.rollout.command(request.command, Instant::now()) {
                Ok(decisions) => self.carry_out_all(decisions).await,
                Err(error) => self.fail_command(error),
            }
        }

        // The reply comes last, so that whoever reads it finds the result beside it.
        self.store_progress().await;
        let reply = Reply {
            id: request.id,
            error: self.command_error.take(),
        };
        persist(|| records.update(|state| state.reply = Some(reply.clone()))).await;
    }

    pub(super) fn fail_command(&mut self, error: impl Display) {
        self.command_error = Some(error.to_string());
    }
}
