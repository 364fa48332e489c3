//! The process's threads, and its TLS.

use std::{io, num::NonZeroUsize, thread::available_parallelism};

use rustls::crypto::{
    CryptoProvider,
    ring::{self, kx_group},
};
use tokio::runtime::{Builder, Runtime};

/// A reconcile mostly waits, and each further thread costs memory and wake-ups.
const MAX_WORKERS: usize = 4;

pub fn start() -> io::Result<Runtime> {
    prefer_x25519();
    let mut builder = Builder::new_multi_thread();
    // tokio reads this variable itself.
    if std::env::var_os("TOKIO_WORKER_THREADS").is_none() {
        // The main thread has work of its own: Leases, rollouts and files.
        let others = available_parallelism().map_or(1, NonZeroUsize::get) - 1;
        builder.worker_threads(others.clamp(1, MAX_WORKERS));
    }
    builder.on_thread_park(konsort_cluster::gather_answers);
    builder.enable_all().build()
}

/// By default P-384 comes first, which makes each new connection cost as much as several reconciles.
#[allow(deprecated, reason = "ring is the provider that the binary links")]
fn prefer_x25519() {
    let provider = CryptoProvider {
        kx_groups: vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1],
        ..ring::default_provider()
    };
    // This fails only if there is one already.
    let _ = provider.install_default();
}
