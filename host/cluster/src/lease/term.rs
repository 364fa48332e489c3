//! One replica's unbroken hold on one shard.

use std::sync::Arc;

use tokio::time::Instant;
use tokio_util::task::{TaskTracker, task_tracker::TaskTrackerToken};

use crate::api::{Api, Permission};

/// One replica's unbroken hold on one shard. Once it has ended, it never begins again.
pub struct Term {
    /// The shard's number.
    pub shard: u8,
    /// A client that can write only during this term.
    pub(crate) api: Arc<Api>,
    work: TaskTracker,
}

/// Keeps a shard from being handed over, for as long as some work on it lasts.
pub struct TermGuard {
    _token: TaskTrackerToken,
}

impl Term {
    pub(super) fn new(shard: u8, api: &Api, until: Instant) -> Self {
        Self {
            shard,
            api: Arc::new(api.with_permission(Permission::Until(until))),
            work: TaskTracker::new(),
        }
    }

    /// Begins some work, unless the term has ended or its shard is being handed over.
    pub fn enter(&self) -> Option<TermGuard> {
        // Taken first, so that a handover either sees it or is seen.
        let _token = self.work.token();
        self.is_open().then_some(TermGuard { _token })
    }

    /// Whether it takes new work.
    pub fn is_open(&self) -> bool {
        !self.work.is_closed() && !self.has_ended()
    }

    /// Waits until it has ended.
    pub async fn ended(&self) {
        self.api.permission_ends().await;
    }

    pub(super) fn has_ended(&self) -> bool {
        !self.api.may_write()
    }

    pub(super) fn extend(&self, until: Instant) {
        self.api.permission.send_modify(|permission| {
            *permission = Permission::Until(until).only_if(permission.holds());
        });
    }

    /// Takes no more work.
    pub(super) fn close(&self) {
        self.work.close();
    }

    pub(super) fn is_idle(&self) -> bool {
        self.work.is_empty()
    }

    pub(super) fn end(&self) {
        self.api.permission.send_replace(Permission::Never);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn term() -> Term {
        let config = kube::Config::new("http://localhost".parse().unwrap());
        Term::new(0, &Api::new(config).unwrap(), Instant::now() + 10 * SECOND)
    }

    #[tokio::test(start_paused = true)]
    async fn a_renewal_extends_a_term_but_does_not_bring_one_back() {
        let (term, began) = (term(), Instant::now());
        tokio::time::advance(9 * SECOND).await;
        term.extend(began + 15 * SECOND);
        term.ended().await;
        assert_eq!(began.elapsed(), 15 * SECOND);

        term.extend(began + 30 * SECOND);
        assert!(term.enter().is_none() && !term.api.may_write());
    }

    #[tokio::test(start_paused = true)]
    async fn work_that_has_begun_may_finish_during_a_handover() {
        let term = term();
        let work = term.enter();
        term.close();
        assert!(term.enter().is_none() && term.api.may_write() && !term.is_idle());
        drop(work);
        assert!(term.is_idle());
    }
}
