//! Takes the API server's answers in batches, while it has a backlog of our writes.
//!
//! A thread that wakes for each answer finds the CPU's caches cold each time. While writes queue at the server, it
//! has enough to do, so its answers can wait for a small part of that time and be handled together.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// With fewer writes in flight, a pause could leave the server with nothing to do.
const MIN_WRITES: usize = 6;
/// The part of a write's wait at the server that a pause may last.
const PAUSE_PER_WAIT: f64 = 0.3;
/// Probes, webhooks and timers may be held up too.
const MAX_PAUSE: Duration = Duration::from_millis(10);

/// There is one for the process, since its runtime is built before any client.
pub(crate) static BACKLOG: Backlog = Backlog::new();

/// For tokio's [`on_thread_park`](tokio::runtime::Builder::on_thread_park): lets answers gather before a thread
/// looks for more. It returns at once unless writes are queuing at the API server.
pub fn gather_answers() {
    std::thread::sleep(BACKLOG.pause());
}

pub(crate) struct Backlog(Mutex<State>);

struct State {
    in_flight: usize,
    /// The quickest answer so far, which is taken to be that of an idle server.
    quickest: Duration,
    /// A moving average of how much longer the latest answers took.
    wait: Duration,
}

/// A write that the server has not answered yet.
pub(crate) struct Unanswered<'a> {
    backlog: &'a Backlog,
    sent: Instant,
}

impl Backlog {
    const fn new() -> Self {
        Self(Mutex::new(State {
            in_flight: 0,
            quickest: Duration::MAX,
            wait: Duration::ZERO,
        }))
    }

    pub fn enter(&self) -> Unanswered<'_> {
        self.0.lock().in_flight += 1;
        Unanswered {
            backlog: self,
            sent: Instant::now(),
        }
    }

    fn pause(&self) -> Duration {
        let state = self.0.lock();
        if state.in_flight < MIN_WRITES {
            return Duration::ZERO;
        }
        state.wait.mul_f64(PAUSE_PER_WAIT).min(MAX_PAUSE)
    }
}

impl Unanswered<'_> {
    /// Only a success is timed. A refusal may come before the server's queue, or after the client's retries.
    pub fn succeeded(self) {
        let took = self.sent.elapsed();
        let mut state = self.backlog.0.lock();
        state.quickest = state.quickest.min(took);
        state.wait = (state.wait * 7 + (took - state.quickest)) / 8;
    }
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        self.backlog.0.lock().in_flight -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pause in milliseconds with some writes in flight, after runs of answers that took these milliseconds.
    async fn pause_after(answers: &[u64], in_flight: usize) -> f64 {
        let backlog = Backlog::new();
        for &took in answers {
            for _ in 0..100 {
                let write = backlog.enter();
                tokio::time::advance(Duration::from_millis(took)).await;
                write.succeeded();
            }
        }
        let _writes = Vec::from_iter((0..in_flight).map(|_| backlog.enter()));
        (backlog.pause().as_secs_f64() * 1e3).round()
    }

    #[tokio::test(start_paused = true)]
    async fn a_pause_is_a_part_of_the_wait_at_the_server_and_has_a_limit() {
        assert_eq!(pause_after(&[5, 25], 8).await, 6.0);
        assert_eq!(pause_after(&[5, 5000], 8).await, 10.0);
    }

    #[tokio::test(start_paused = true)]
    async fn there_is_no_pause_for_a_few_writes_or_a_server_that_is_far_or_has_caught_up() {
        assert_eq!(pause_after(&[5, 25], 5).await, 0.0);
        assert_eq!(pause_after(&[80], 8).await, 0.0);
        assert_eq!(pause_after(&[5, 25, 5], 8).await, 0.0);
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_that_fails_or_is_cancelled_leaves_no_trace() {
        let backlog = Backlog::new();
        backlog.enter().succeeded();
        let write = backlog.enter();
        tokio::time::advance(Duration::from_secs(9)).await;
        drop(write);

        let state = backlog.0.lock();
        assert_eq!((state.in_flight, state.wait), (0, Duration::ZERO));
    }
}
