//! Keeps a write that was allowed before a stall from being sent after it.
//!
//! A write passes its fence, and then waits for its connection's task. A process that was frozen in between may
//! run that task first when it wakes. So each connection looks at the fences again, whenever it is about to act.

use std::{
    collections::HashMap,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use futures::future::{BoxFuture, poll_fn};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::api::Permission;

/// Runs a client's connections, and closes them all once a write has outlived its permission.
#[derive(Clone, Default)]
pub(crate) struct Breaker(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    in_flight: HashMap<u64, watch::Receiver<Permission>>,
    writes: u64,
    trips: u64,
}

/// A write that is on its way.
pub(crate) struct InFlight<'a> {
    breaker: &'a Breaker,
    number: u64,
}

impl Breaker {
    pub fn watch(&self, permission: watch::Receiver<Permission>) -> InFlight<'_> {
        let mut state = self.0.lock();
        state.writes += 1;
        let number = state.writes;
        state.in_flight.insert(number, permission);
        InFlight {
            breaker: self,
            number,
        }
    }

    fn trips(&self) -> u64 {
        let mut state = self.0.lock();
        let before = state.in_flight.len();
        state
            .in_flight
            .retain(|_, permission| permission.borrow().holds());
        state.trips += u64::from(state.in_flight.len() < before);
        state.trips
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.breaker.0.lock().in_flight.remove(&self.number);
    }
}

impl hyper::rt::Executor<BoxFuture<'static, ()>> for Breaker {
    fn execute(&self, mut connection: BoxFuture<'static, ()>) {
        let breaker = self.clone();
        let trips = breaker.trips();
        tokio::spawn(poll_fn(move |context: &mut Context| {
            if breaker.trips() != trips {
                return Poll::Ready(());
            }
            Pin::new(&mut connection).poll(context)
        }));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use hyper::rt::Executor;
    use tokio::{sync::oneshot, time::Instant};

    use super::*;

    /// Whether a connection still sends, this long after a write was allowed for five seconds.
    async fn sends_after(stall: Duration) -> bool {
        let breaker = Breaker::default();
        let (wake, woken) = oneshot::channel();
        let (send, sent) = oneshot::channel();
        breaker.execute(Box::pin(async {
            woken.await.unwrap();
            send.send(()).unwrap();
        }));

        let fence = watch::Sender::new(Permission::Until(Instant::now() + Duration::from_secs(5)));
        let _write = breaker.watch(fence.subscribe());
        tokio::time::advance(stall).await;
        let _ = wake.send(());
        sent.await.is_ok()
    }

    #[tokio::test(start_paused = true)]
    async fn a_connection_that_wakes_after_the_permission_has_ended_sends_nothing() {
        assert!(sends_after(Duration::from_secs(4)).await);
        assert!(!sends_after(Duration::from_secs(5)).await);
    }
}
