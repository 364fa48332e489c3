//! The data of one call's store: what the guest may use, and what it has used so far.

use konsort_domain::Limits;
use wasmtime::{
    ResourceLimiter, Trap,
    component::{ResourceTable, ResourceTableError},
};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::{
    bindings::{log, types},
    capabilities::Capabilities,
    limits::{
        MAX_HANDLES, MAX_HOST_CALLS, MAX_LOG_LINE, MAX_LOG_LINES, MAX_TABLE_ELEMENTS, MAX_TRANSFER,
    },
    printed::Printed,
};

/// A limit was passed. This ends the call.
#[derive(Debug, thiserror::Error)]
enum Exceeded {
    #[error("went past its memory limit of {} MiB; raise `limits.memory`", .0 >> 20)]
    Memory(u64),
    #[error("made more than {MAX_HOST_CALLS} host calls")]
    HostCalls,
}

pub(crate) struct State {
    pub name: String,
    pub limits: Limits,
    memory: u64,
    host_calls: usize,
    log_lines: usize,
    panic: Option<String>,
    /// Absent in a motif, and while a plugin describes itself.
    pub capabilities: Option<Capabilities>,
    /// Made on first use, since most plugins import no WASI.
    wasi: Option<Wasi>,
}

impl State {
    pub fn new(name: &str, limits: Limits, capabilities: Option<Capabilities>) -> Self {
        Self {
            name: name.into(),
            limits,
            memory: 0,
            host_calls: 0,
            log_lines: 0,
            panic: None,
            capabilities,
            wasi: None,
        }
    }

    pub fn count_host_call(&mut self) -> wasmtime::Result<()> {
        self.host_calls += 1;
        if self.host_calls > MAX_HOST_CALLS {
            Err(Exceeded::HostCalls.into())
        } else {
            Ok(())
        }
    }

    /// Puts what the guest has printed into the log.
    pub fn log_printed(&mut self) {
        // What follows a reported panic is an interpreter's account of its own end.
        let (Some(wasi), None) = (&self.wasi, &self.panic) else {
            return;
        };
        for (level, text) in [
            (log::Level::Info, wasi.stdout.start()),
            (log::Level::Warn, wasi.stderr.start()),
        ] {
            for line in text.lines().filter(|line| !line.trim().is_empty()) {
                self.log(level, line);
            }
        }
    }

    fn log(&mut self, level: log::Level, message: &str) {
        let plugin = &self.name;
        self.log_lines += 1;
        if self.log_lines == MAX_LOG_LINES + 1 {
            tracing::warn!(plugin, "dropped this call's log past {MAX_LOG_LINES} lines");
        }
        if self.log_lines > MAX_LOG_LINES {
            return;
        }

        let message = clip(message);
        match level {
            log::Level::Debug => tracing::debug!(plugin, "{message}"),
            log::Level::Info => tracing::info!(plugin, "{message}"),
            log::Level::Warn => tracing::warn!(plugin, "{message}"),
            log::Level::Error => tracing::error!(plugin, "{message}"),
        }
    }

    /// Why the call ended, in words that follow the plugin's name.
    pub fn explain(&self, error: &wasmtime::Error) -> String {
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
                self.stderr_hint()
            )
        } else if cause.contains("fuel") {
            // wasmtime keeps this error's type private. Only the wording depends on this guess.
            format!("passed more than {} MiB to the host", MAX_TRANSFER >> 20)
        } else {
            format!("failed: {cause}")
        }
    }

    /// The line of standard error that most likely names the cause, such as a Python exception.
    fn stderr_hint(&self) -> String {
        let Some(wasi) = &self.wasi else {
            return String::new();
        };

        let text = wasi.stderr.end();
        let last_error = text
            .lines()
            .rfind(|line| line.contains("Error") || line.contains("Exception"));

        match last_error.or(text.lines().next_back()) {
            Some(line) => format!(" ({})", clip(line)),
            None => String::new(),
        }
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
struct Wasi {
    ctx: WasiCtx,
    table: ResourceTable,
    stdout: Printed,
    stderr: Printed,
}

impl Wasi {
    fn new() -> Self {
        let stdout = Printed::default();
        let stderr = Printed::default();
        // Go's libraries take a program's name for granted.
        let ctx = WasiCtx::builder()
            .arg("plugin")
            .stdout(stdout.clone())
            .stderr(stderr.clone())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(1 << 20)
            .build();

        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);

        Self {
            ctx,
            table,
            stdout,
            stderr,
        }
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let Wasi { ctx, table, .. } = self.wasi.get_or_insert_with(Wasi::new);
        WasiCtxView { ctx, table }
    }
}

impl types::Host for State {}

impl log::Host for State {
    async fn write(&mut self, level: log::Level, message: String) -> wasmtime::Result<()> {
        self.log(level, &message);
        Ok(())
    }

    async fn panicked(&mut self, message: String) -> wasmtime::Result<()> {
        self.log_printed();
        self.panic = Some(clip(&message));
        Ok(())
    }
}
