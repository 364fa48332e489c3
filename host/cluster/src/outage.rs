//! Notices when the API server is out of reach.
//!
//! A settled host sends no request, so only its watches can notice. One of them may also fail by itself,
//! so the server is then asked directly.

use std::{convert::Infallible, time::Duration};

use tokio::time::sleep;

use crate::Cluster;

const CHECK_PERIOD: Duration = Duration::from_secs(1);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

impl Cluster {
    /// Keeps [`outage`](Self::outage) true, until it is dropped.
    pub async fn watch_for_outages(&self) -> Infallible {
        loop {
            sleep(CHECK_PERIOD).await;
            if self.outage().is_none() && self.watch_failure().is_none() {
                continue;
            }

            let outage = self
                .api()
                .ping(PROBE_TIMEOUT)
                .await
                .err()
                .map(|error| error.to_string());
            let earlier = std::mem::replace(&mut *self.outage.lock(), outage.clone());
            match (earlier, outage) {
                (None, Some(cause)) => tracing::warn!(cause, "the API server is out of reach"),
                (Some(_), None) => tracing::info!("the API server is back"),
                _ => {}
            }
        }
    }

    /// Why the API server is out of reach, while it is.
    pub fn outage(&self) -> Option<String> {
        self.outage.lock().clone()
    }

    /// Why some cache may be stale: its watch fails, or has gone silent.
    ///
    /// A kind that is not served, or that the host has no right to, is reported elsewhere.
    pub fn watch_failure(&self) -> Option<String> {
        self.watches.failure()
    }
}
