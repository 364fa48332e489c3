//! Connects the traits to the WIT. Only the export macros use this.

mod convert;
mod imports;

use std::{
    marker::PhantomData,
    rc::Rc,
    time::{Duration, SystemTime},
};

use reconciler::konsort::plugin::{log, types as wit};
use serde_json::Value;

use crate::{Motif, MotifRequest, Plan, Reconciler, Request, Result, request::parse};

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
            "konsort:plugin/types@1.0.0": crate::glue::reconciler::konsort::plugin::types,
            "konsort:plugin/log@1.0.0": crate::glue::reconciler::konsort::plugin::log,
        },
    });
}

/// A plugin as the WIT sees it.
pub struct Exported<T>(PhantomData<T>);

/// Compiles only for a motif.
pub fn is_motif<M: Motif>() {}

/// Compiles only for a reconciler.
pub fn is_reconciler<R: Reconciler>() {}

/// Runs one call, so that a panic's message reaches the host before its trap does.
fn call(body: impl FnOnce() -> Result<Plan>) -> Result<wit::Plan, wit::Failure> {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic
            .location()
            .map(|at| format!(" (at {}:{})", at.file(), at.line()))
            .unwrap_or_default();
        log::panicked(&format!(
            "{}{place}",
            panic.payload_as_str().unwrap_or("no message")
        ));
    }));
    Ok(body()?.checked()?.into())
}

fn json(text: &str) -> Result<Value> {
    Ok(serde_json::from_str(text)?)
}

fn all_json(texts: &[String]) -> Result<Vec<Value>> {
    texts.iter().map(|text| json(text)).collect()
}

fn time(milliseconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds)
}

impl<M: Motif> motif::exports::konsort::plugin::renderer::Guest for Exported<M> {
    fn describe() -> wit::Description {
        convert::description::<M>(M::about())
    }

    fn render(request: wit::MotifRequest) -> Result<wit::Plan, wit::Failure> {
        call(|| {
            parse::<M>("inputs", &json(&request.inputs)?)?.render(&MotifRequest {
                instance: request.instance.into(),
                last_inputs: request.last_inputs.as_deref().map(json).transpose()?,
                owner: json(&request.owner)?,
                children: all_json(&request.children)?,
                now: time(request.now_ms),
                mode: request.mode.into(),
            })
        })
    }
}

impl<R: Reconciler> Exported<R> {
    fn plan(
        asked: wit::Request,
        step: fn(&R, &Request<R::Spec>) -> Result<Plan>,
    ) -> Result<wit::Plan, wit::Failure> {
        let mut is_stateless = false;
        let mut plan = call(|| {
            let plugin = parse("args", &json(&asked.args)?)?;
            let (resource, host) = (json(&asked.custom_resource)?, Rc::new(imports::Imports));
            let request = Request::new(
                resource,
                asked.children,
                time(asked.now_ms),
                asked.mode.into(),
                host,
            )?;
            step(&plugin, &request).inspect(|_| is_stateless = request.is_stateless())
        })?;
        if is_stateless {
            plan.extensions = r#"{"stateless":true}"#.into();
        }
        Ok(plan)
    }
}

impl<R: Reconciler> reconciler::exports::konsort::plugin::planner::Guest for Exported<R> {
    fn describe() -> wit::Description {
        convert::description::<R>(R::about())
    }

    fn reconcile(request: wit::Request) -> Result<wit::Plan, wit::Failure> {
        Self::plan(request, R::reconcile)
    }

    fn finalize(request: wit::Request) -> Result<wit::Plan, wit::Failure> {
        Self::plan(request, R::finalize)
    }
}
