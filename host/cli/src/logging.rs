//! Logs, on standard error.

use std::{
    io::{IsTerminal, stderr},
    sync::atomic::{AtomicBool, Ordering},
};

use tracing::Level;
use tracing_subscriber::{
    filter::Targets,
    fmt::{self, writer::OptionalWriter},
    prelude::*,
};

use crate::arguments::LogFormat;

static IS_STOPPED: AtomicBool = AtomicBool::new(false);

/// Drops every later line.
pub fn stop() {
    IS_STOPPED.store(true, Ordering::Relaxed);
}

pub fn start(format: LogFormat, level: Level) {
    // Other crates stay silent: the Kubernetes client logs the server's answers, which may quote a Secret.
    let registry =
        tracing_subscriber::registry().with(Targets::new().with_target("konsort", level));
    let writer = || OptionalWriter::from((!IS_STOPPED.load(Ordering::Relaxed)).then(stderr));
    let layer = fmt::layer().with_writer(writer).with_target(false);
    match format {
        LogFormat::Text => registry
            .with(layer.with_ansi(stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()))
            .init(),
        LogFormat::Json => registry
            .with(layer.json().flatten_event(true).with_span_list(false))
            .init(),
    }
}
