//! One call: a fresh store, its limits, and what became of it.

use konsort_domain::{Failure, Limits, format_duration};
use tokio::sync::SemaphorePermit;
use wasmtime::{
    ResourceLimiter, Store, Trap, UpdateDeadline,
    component::{ResourceTable, ResourceTableError},
};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView, p2::pipe::MemoryOutputPipe};

use crate::{
    bindings::{log, types},
    capabilities::Capabilities,
    engine::Runtime,
};

pub(crate) const MAX_TABLE_ELEMENTS: usize = 50_000;
/// The most bytes in a plan, or in the arguments of one host call.
pub(crate) const MAX_TRANSFER: usize = 8 << 20;
const MAX_HOST_CALLS: usize = 1000;
const MAX_LOG_LINES: usize = 100;
const MAX_LOG_LINE: usize = 1024;
/// The most WASI handles that one call may hold. Each costs host memory that its own limit does not see.
const MAX_HANDLES: usize = 1000;

/// A limit was passed. This ends the call.
#[derive(Debug, thiserror::Error)]
enum Exceeded {
    #[error("went past its memory limit of {} MiB", .0 >> 20)]
    Memory(u64),
    #[error("made more than {MAX_HOST_CALLS} host calls")]
    HostCalls,
}

pub(crate) struct State {
    name: String,
    limits: Limits,
    memory: u64,
    host_calls: usize,
    log_lines: usize,
    panic: Option<String>,
    /// Absent in a motif, and while a plugin describes itself.
    pub capabilities: Option<Capabilities>,
    /// Made on first use, since most plugins import no WASI.
    wasi: Option<(WasiCtx, ResourceTable, MemoryOutputPipe)>,
}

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
        let state = State {
            name: name.into(),
            limits,
            memory: 0,
            host_calls: 0,
            log_lines: 0,
            panic: None,
            capabilities,
            wasi: None,
        };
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
                "{} ran past its time limit of {}",
                state.name,
                format_duration(timeout)
            ))),
        }
    }
}

impl State {
    pub fn count_host_call(&mut self) -> wasmtime::Result<()> {
        self.host_calls += 1;
        if self.host_calls > MAX_HOST_CALLS {
            Err(Exceeded::HostCalls.into())
        } else {
            Ok(())
        }
    }

    fn explain(&self, error: &wasmtime::Error) -> String {
        let cause = error.root_cause().to_string();
        if let Some(exceeded) = error.downcast_ref::<Exceeded>() {
            exceeded.to_string()
        } else if let Some(ResourceTableError::Full) = error.downcast_ref() {
            format!("held more than {MAX_HANDLES} WASI handles")
        } else if let Some(message) = &self.panic {
            format!("panicked: {message}")
        } else if let Some(trap) = error.downcast_ref::<Trap>() {
            format!(
                "trapped: {}{}",
                trap.to_string().trim_start_matches("wasm trap: "),
                self.last_words()
            )
        } else if cause.contains("fuel") {
            format!("passed more than {} MiB to the host", MAX_TRANSFER >> 20)
        } else {
            format!("failed: {cause}")
        }
    }

    /// The line of standard error that most likely names the cause, such as a Python exception.
    fn last_words(&self) -> String {
        let written = self
            .wasi
            .as_ref()
            .map(|(.., stderr)| stderr.contents())
            .unwrap_or_default();
        let text = String::from_utf8_lossy(&written);
        let line = text
            .lines()
            .rfind(|line| line.contains("Error") || line.contains("Exception"))
            .or(text.lines().next_back());
        line.map(|line| format!(" ({})", clip(line)))
            .unwrap_or_default()
    }
}

/// Keeps a guest's text to one short line.
fn clip(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_LOG_LINE)].replace(char::is_control, " ")
}

impl ResourceLimiter for State {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.memory += desired.saturating_sub(current) as u64;
        if self.memory > self.limits.memory {
            Err(Exceeded::Memory(self.limits.memory).into())
        } else {
            Ok(true)
        }
    }

    fn table_growing(
        &mut self,
        _: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }

    fn tables(&self) -> usize {
        16
    }
}

/// WASI with nothing granted: no files, variables or network.
impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let (ctx, table, _) = self.wasi.get_or_insert_with(|| {
            let stderr = MemoryOutputPipe::new(16 << 10);
            let mut builder = WasiCtx::builder();
            builder
                .stderr(stderr.clone())
                .allow_tcp(false)
                .allow_udp(false)
                .allow_ip_name_lookup(false)
                .max_random_size(1 << 20);
            let mut table = ResourceTable::new();
            table.set_max_capacity(MAX_HANDLES);
            (builder.build(), table, stderr)
        });
        WasiCtxView { ctx, table }
    }
}

impl types::Host for State {}

impl log::Host for State {
    async fn write(&mut self, level: log::Level, message: String) -> wasmtime::Result<()> {
        self.log_lines += 1;
        let (plugin, message) = (&self.name, clip(&message));
        match level {
            _ if self.log_lines == MAX_LOG_LINES + 1 => {
                tracing::warn!(plugin, "dropped this call's log past {MAX_LOG_LINES} lines")
            }
            _ if self.log_lines > MAX_LOG_LINES => {}
            log::Level::Debug => tracing::debug!(plugin, "{message}"),
            log::Level::Info => tracing::info!(plugin, "{message}"),
            log::Level::Warn => tracing::warn!(plugin, "{message}"),
            log::Level::Error => tracing::error!(plugin, "{message}"),
        }
        Ok(())
    }

    async fn panicked(&mut self, message: String) -> wasmtime::Result<()> {
        self.panic = Some(clip(&message));
        Ok(())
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
        let (runtime, mut calls) = (Runtime::new().unwrap(), Vec::new());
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
