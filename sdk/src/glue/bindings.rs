//! The guest's side of the WIT.

pub(crate) use reconciler::konsort::plugin::{log, types as wit};

#[allow(
    missing_docs,
    unsafe_code,
    clippy::all,
    reason = "generated: the canonical ABI passes raw pointers"
)]
pub mod reconciler {
    wit_bindgen::generate!({ world: "reconciler", pub_export_macro: true, export_macro_name: "export_reconciler_world" });
}

#[allow(
    missing_docs,
    unsafe_code,
    clippy::all,
    reason = "generated: the canonical ABI passes raw pointers"
)]
pub mod motif {
    wit_bindgen::generate!({
        world: "motif",
        pub_export_macro: true,
        export_macro_name: "export_motif_world",
        with: {
            "konsort:plugin/types@1.0.0": crate::glue::bindings::reconciler::konsort::plugin::types,
            "konsort:plugin/log@1.0.0": crate::glue::bindings::reconciler::konsort::plugin::log,
        },
    });
}
