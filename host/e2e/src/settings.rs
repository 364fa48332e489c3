//! Where and how tests run.

use std::{ffi::OsString, path::PathBuf};

/// Where and how tests run.
pub struct Settings {
    /// The `konsort` binary.
    pub konsort: PathBuf,
    /// Further flags for `konsort run`.
    pub flags: Vec<OsString>,
    /// The `kubectl` binary.
    pub kubectl: PathBuf,
    /// A kubeconfig, in place of the usual one.
    pub kubeconfig: Option<PathBuf>,
    /// The address at which the API server reaches this machine. Without it the operator serves no webhooks.
    pub webhook_host: Option<String>,
    /// Whether calls to Orkestra's mock server are answered.
    pub has_dev_server: bool,
}
