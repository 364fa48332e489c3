//! One call: a fresh store, its limits, and what became of it.

use konsort_domain::{Failure, Limits, format_duration};
use tokio::sync::SemaphorePermit;
use wasmtime::{Store, UpdateDeadline};

use crate::{capabilities::Capabilities, engine::Runtime, limits::MAX_TRANSFER, state::State};

/// One call of a guest. It holds a slot until it is dropped.
pub(crate) struct Call<'a> {
    pub store: Store<State>,
    runtime: &'a Runtime,
    _slot: Option<SemaphorePermit<'a>>,
}

impl Runtime {
    /// Waits for a free slot. That time does not count against the plugin.
    pub async fn begin(
        &self,
        name: &str,
        limits: Limits,
        capabilities: Option<Capabilities>,
    ) -> Call<'_> {
        let slots = if capabilities.is_some() {
            &self.reconciler_slots
        } else {
            &self.motif_slots
        };
        let _slot = slots.acquire().await.ok();

        let state = State::new(name, limits, capabilities);
        let mut store = Store::new(&self.engine, state);
        store.limiter(|state| state);
        store.set_hostcall_fuel(MAX_TRANSFER);
        store.set_epoch_deadline(1);

        // tokio's own yield also lets its timers and sockets have a turn.
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(
                1,
                Box::pin(tokio::task::yield_now()),
            ))
        });

        Call {
            store,
            runtime: self,
            _slot,
        }
    }
}

impl Call<'_> {
    pub async fn run<T>(
        &mut self,
        body: impl AsyncFnOnce(&mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, Failure> {
        let _ticking = self.runtime.ticker.keep_running();
        let timeout = self.store.data().limits.timeout;
        let result = tokio::time::timeout(timeout, body(&mut self.store)).await;

        self.store.data_mut().log_printed();
        let state = self.store.data();
        match result {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(error)) => Err(Failure::permanent(format!(
                "{} {}",
                state.name,
                state.explain(&error)
            ))),
            // A busy machine or a slow API can cause this too.
            Err(_) => Err(Failure::transient(format!(
                "{} ran past its time limit of {}; if it needs longer, raise `limits.timeout`",
                state.name,
                format_duration(timeout)
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        pin::pin,
        task::{Context, Waker},
    };

    use super::*;

    #[tokio::test]
    async fn the_thirty_third_motif_call_waits_until_another_ends() {
        let runtime = Runtime::new().unwrap();
        let mut calls = Vec::new();
        let begin = || tokio::task::unconstrained(runtime.begin("motif", Limits::default(), None));
        let context = &mut Context::from_waker(Waker::noop());
        for _ in 0..32 {
            calls.push(pin!(begin()).poll(context));
        }

        assert!(calls.iter().all(|call| call.is_ready()));
        let mut late = pin!(begin());
        assert!(late.as_mut().poll(context).is_pending());
        calls.pop();
        assert!(late.poll(context).is_ready());
    }
}
