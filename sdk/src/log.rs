//! Lines in the host's log, which carry the entry, the CR and the plugin's name.

use std::fmt::Display;

use crate::glue::bindings::log::{self, Level};

fn write(level: Level, message: &dyn Display) {
    if cfg!(target_arch = "wasm32") {
        log::write(level, &message.to_string())
    } else {
        eprintln!("{message}")
    }
}

/// Logs a detail.
pub fn debug(message: impl Display) {
    write(Level::Debug, &message);
}

/// Logs something that happened.
pub fn info(message: impl Display) {
    write(Level::Info, &message);
}

/// Logs something that may be wrong.
pub fn warn(message: impl Display) {
    write(Level::Warn, &message);
}

/// Logs something that is wrong.
pub fn error(message: impl Display) {
    write(Level::Error, &message);
}
