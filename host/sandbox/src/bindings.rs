//! The host's side of the WIT.

pub(crate) use motif::MotifPre;
pub(crate) use reconciler::{
    Reconciler as ReconcilerWorld, ReconcilerPre,
    konsort::plugin::{cluster, files, http, log, motifs, types},
};

/// The version of `konsort:plugin` that this host speaks.
pub(crate) const WIT_VERSION: (u64, u64) = (1, 0);

#[allow(unsafe_code, clippy::all, reason = "generated")]
mod reconciler {
    wasmtime::component::bindgen!({
        world: "reconciler",
        imports: { default: async | trappable },
        exports: { default: async },
    });
}

#[allow(unsafe_code, clippy::all, reason = "generated")]
pub(crate) mod motif {
    wasmtime::component::bindgen!({
        world: "motif",
        imports: { default: async | trappable },
        exports: { default: async },
        with: {
            "konsort:plugin/types": super::reconciler::konsort::plugin::types,
            "konsort:plugin/log": super::reconciler::konsort::plugin::log,
        },
    });
}
