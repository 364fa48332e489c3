//! How many requests one token may make.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

pub(crate) const PER_SECOND: u32 = 20;
const BURST: u32 = 200;

/// For each token's name, the time by which its requests so far will have been paid for.
#[derive(Default)]
pub(crate) struct Rates(Mutex<HashMap<String, Instant>>);

impl Rates {
    /// Counts a request, unless it is one too many.
    pub fn admit(&self, token: &str) -> bool {
        let cost = Duration::from_secs(1) / PER_SECOND;
        let now = Instant::now();
        let mut all = self.0.lock();
        let paid_by = all.entry(token.into()).or_insert(now);

        let with_this = (*paid_by).max(now) + cost;
        let is_within = with_this <= now + cost * BURST;
        if is_within {
            *paid_by = with_this;
        }
        is_within
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_token_gets_its_burst_and_then_its_rate_whatever_the_others_do() {
        let rates = Rates::default();
        let admitted = |token| (0..1000).filter(|_| rates.admit(token)).count();

        assert_eq!(admitted("a"), 200);
        tokio::time::advance(Duration::from_secs(1)).await;
        assert_eq!((admitted("a"), admitted("b")), (20, 200));
        tokio::time::advance(Duration::from_secs(3600)).await;
        assert_eq!(admitted("a"), 200);
    }
}
