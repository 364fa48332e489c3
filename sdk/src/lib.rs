//! Write Konsort plugins in Rust: implement [`Motif`] or [`Reconciler`], and export it with one macro.
//!
//! ```
//! use konsort_sdk::prelude::*;
//!
//! /// The fields are the motif's inputs.
//! #[derive(Deserialize, JsonSchema)]
//! struct Greeting {
//!     /// Whom to greet.
//!     name: String,
//! }
//!
//! impl Motif for Greeting {
//!     fn about() -> About {
//!         about!("greeting").makes(Kind::CONFIG_MAP)
//!     }
//!
//!     fn render(&self, request: &MotifRequest) -> Result<Plan> {
//!         let text = format!("Hello, {}!", self.name);
//!         Ok(Plan::new().with(objects::config_map(&request.instance.name, [("greeting", text)])))
//!     }
//! }
//!
//! export_motif!(Greeting);
//!
//! let plan = konsort_sdk::testing::Harness::new("hi").inputs(json!({"name": "Ada"})).render::<Greeting>()?;
//! assert_eq!(plan.object("ConfigMap", "hi-greeting").unwrap()["data"]["greeting"], "Hello, Ada!");
//! # Ok::<(), Error>(())
//! ```

mod about;
mod error;
#[doc(hidden)]
pub mod glue;
mod host;
mod instance;
pub mod log;
pub mod objects;
mod plan;
mod plugin;
mod request;
mod secret;
pub mod server;
pub mod testing;

pub use about::{About, Kind};
pub use error::{Error, Result};
pub use host::{HttpRequest, HttpResponse};
pub use instance::Instance;
pub use konsort_contract as contract;
pub use konsort_contract::{Readiness, readiness};
pub use plan::{Event, Object, Plan, Policy};
pub use plugin::{Motif, Reconciler};
pub use request::{Mode, MotifRequest, Request, parse};
pub use secret::SecretValue;

/// What most plugins use.
pub mod prelude {
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};
    pub use serde_json::{Value, json};

    pub use crate::{
        About, Error, HttpRequest, Kind, Motif, MotifRequest, Object, Plan, Reconciler, Request,
        Result, SecretValue, about, contract::Contract, export_motif, export_reconciler, log,
        objects,
    };
}

/// An [`About`] with this name, and the crate's version and description.
#[macro_export]
macro_rules! about {
    ($name:expr) => {
        $crate::About::new(
            $name,
            env!("CARGO_PKG_VERSION"),
            env!("CARGO_PKG_DESCRIPTION"),
        )
    };
}

/// Makes this [`Motif`] the crate's plugin.
#[macro_export]
macro_rules! export_motif {
    ($motif:ty) => {
        const _: () = {
            #[cfg_attr(not(target_arch = "wasm32"), allow(dead_code))]
            type KonsortExport = $crate::glue::Exported<$motif>;
            // Also on other targets, so that a native build checks the type and counts it as used.
            const _: fn() = $crate::glue::is_motif::<$motif>;
            #[cfg(target_arch = "wasm32")]
    $crate::glue::motif::export_motif_world!(KonsortExport with_types_in $crate::glue::motif);
        };
    };
}

/// Makes this [`Reconciler`] the crate's plugin.
#[macro_export]
macro_rules! export_reconciler {
    ($reconciler:ty) => {
        const _: () = {
            #[cfg_attr(not(target_arch = "wasm32"), allow(dead_code))]
            type KonsortExport = $crate::glue::Exported<$reconciler>;
            const _: fn() = $crate::glue::is_reconciler::<$reconciler>;
            #[cfg(target_arch = "wasm32")]
    $crate::glue::reconciler::export_reconciler_world!(KonsortExport with_types_in $crate::glue::reconciler);
        };
    };
}
