//! `external`: calls whose results templates see.

use konsort_domain::{Failure, FailureClass, HttpReply, Mode, Request};
use konsort_katalog::model::{Call, CallStage, Logic};
use konsort_template::Context;
use serde_json::{Map, Value, json};

use crate::{call, conditions::holds, context::Contexts, stage::Stage};

const ROOT: &str = "external";
/// How much of a body is shown as text. JSON is read whole.
const MAX_TEXT: usize = 4096;

/// Makes the calls of one point in a reconcile, one at a time. Each sees the results of all before it.
pub(crate) async fn make_calls(
    logic: &Logic,
    request: &Request,
    contexts: &mut Contexts,
    at: CallStage,
    stage: Stage,
) -> Result<(), Failure> {
    for part in &logic.parts {
        for call in part.calls.iter().filter(|call| call.stage == at) {
            for context in contexts.of(part)? {
                let result = Box::pin(result_of(logic, call, request, &context, stage))
                    .await
                    .map_err(|failure| failure.during(format_args!("external {}", call.name)))?;
                let error = result["error"].as_str().unwrap_or_default().to_owned();

                let mut all = contexts
                    .base
                    .lookup(ROOT)
                    .as_object()
                    .cloned()
                    .unwrap_or_default();
                all.insert(call.name.clone(), result);
                contexts.keep(ROOT, all.into());
                if !error.is_empty() {
                    contexts.has_failed_call = true;
                    go_on_after(call, &error, stage)?;
                }
            }
        }
    }
    Ok(())
}

/// Fails unless the reconcile may go on after this call's error.
fn go_on_after(call: &Call, error: &str, stage: Stage) -> Result<(), Failure> {
    let message = format!("external {}: {error}", call.name);
    match call.stage {
        _ if call.continues_on_error || stage == Stage::Webhook => {
            tracing::debug!(error = message, "a call failed");
            Ok(())
        }
        CallStage::OpenGate => Ok(()),
        CallStage::ClosedGate => Err(Failure::new(FailureClass::Gated, message)),
        _ => Err(Failure::transient(message)),
    }
}

async fn result_of(
    logic: &Logic,
    call: &Call,
    request: &Request,
    context: &Context,
    stage: Stage,
) -> Result<Value, Failure> {
    let skipped = json!({"called": "false", "status": "", "body": "", "error": ""});
    let Some(outside) = &logic.outside else {
        return Ok(skipped);
    };
    if !stage.runs(call.on_reconcile) || !holds(&call.when, context)? {
        return Ok(skipped);
    }

    let only_reads = matches!(call.method.as_str(), "GET" | "HEAD");
    match request.mode {
        Mode::Offline if !only_reads => return Ok(skipped),
        // Without the reply, this would not be the plan that a live run makes.
        Mode::Shadow if !only_reads => {
            let reason = format!("a {} is made only in a live run", call.method);
            return Err(Failure::new(FailureClass::Gated, reason));
        }
        _ => {}
    }

    Ok(
        match call::send(outside.as_ref(), call, "", request, context).await? {
            Ok(reply) => shown(call, &reply),
            Err(failure) => json!({
                "called": "true", "status": "", "body": "", "error": format!("executing request: {failure}"),
            }),
        },
    )
}

fn shown(call: &Call, reply: &HttpReply) -> Value {
    let status = usize::from(reply.status);
    let error = match call.expected_status {
        Some(expected) if expected != status => format!("expected status {expected}, got {status}"),
        None if status >= 400 => format!("HTTP {status}"),
        _ => String::new(),
    };
    let text = String::from_utf8_lossy(&reply.body);

    let mut result: Map<String, Value> = serde_json::from_slice(&reply.body).unwrap_or_default();
    result.insert("called".into(), "true".into());
    result.insert("status".into(), status.to_string().into());
    result.insert(
        "body".into(),
        text[..text.floor_char_boundary(MAX_TEXT)].into(),
    );
    result.insert("error".into(), error.into());
    result.into()
}
