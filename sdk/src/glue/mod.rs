//! Connects the traits to the WIT. Only the export macros use this.

pub(crate) mod bindings;
mod convert;
mod imports;

use std::{marker::PhantomData, rc::Rc};

use bindings::{log, wit};
pub use bindings::{motif, reconciler};
use convert::{all_json, json, time};

use crate::{
    error::{Error, Result},
    plan::{Object, Plan},
    plugin::{Motif, Reconciler},
    request::{MotifRequest, Request, parse},
};

/// A plugin as the WIT sees it.
pub struct Exported<T>(PhantomData<T>);

/// Compiles only for a motif.
pub fn is_motif<M: Motif>() {}

/// Compiles only for a reconciler.
pub fn is_reconciler<R: Reconciler>() {}

/// Runs one call, so that a panic's message reaches the host before its trap does.
fn call(body: impl FnOnce() -> Result<wit::Plan>) -> Result<wit::Plan, wit::Failure> {
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or("no message");
        match panic.location() {
            Some(at) => log::panicked(&format!("{message} (at {}:{})", at.file(), at.line())),
            None => log::panicked(message),
        }
    }));

    Ok(body()?)
}

impl<M: Motif> motif::exports::konsort::plugin::renderer::Guest for Exported<M> {
    fn describe() -> wit::Description {
        convert::description::<M>(M::about())
    }

    fn render(request: wit::MotifRequest) -> Result<wit::Plan, wit::Failure> {
        call(|| {
            let motif: M = parse("inputs", &json(&request.inputs)?)?;
            let request = MotifRequest {
                instance: request.instance.into(),
                last_inputs: request.last_inputs.as_deref().map(json).transpose()?,
                owner: json(&request.owner)?,
                annotations: json(&request.extensions)?["annotations"].take(),
                children: all_json(&request.children)?,
                now: time(request.now_ms),
                mode: request.mode.into(),
            };

            Ok(motif.render(&request)?.checked()?.into())
        })
    }
}

impl<R: Reconciler> Exported<R> {
    fn plan(
        asked: wit::Request,
        step: fn(&R, &Request<R::Spec>) -> Result<Plan>,
    ) -> Result<wit::Plan, wit::Failure> {
        call(|| {
            let plugin = parse("args", &json(&asked.args)?)?;
            let request = Request::new(
                json(&asked.custom_resource)?,
                asked.children,
                time(asked.now_ms),
                asked.mode.into(),
                Rc::new(imports::Imports),
            )?;

            let plan = match step(&plugin, &request) {
                Err(Error::Delayed(message, delay)) => {
                    return Ok(convert::delayed(&message, delay));
                }
                planned => planned?.checked()?,
            };
            let patch = |patch: &Object| serde_json::json!({"manifest": patch.manifest, "force": patch.force});
            let patches: Vec<_> = plan.patches.iter().map(patch).collect();
            let extensions =
                serde_json::json!({"stateless": request.is_stateless(), "patches": patches});
            Ok(wit::Plan {
                extensions: extensions.to_string(),
                ..plan.into()
            })
        })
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
