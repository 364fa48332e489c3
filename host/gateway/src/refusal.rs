//! Why a request is not carried out.

use std::fmt::Display;

use axum::{
    Json,
    body::Bytes,
    extract::rejection::BytesRejection,
    http::{
        HeaderValue, StatusCode,
        header::{RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use konsort_cluster::Error;
use konsort_domain::{Failure, FailureClass};
use serde::Serialize;
use serde_json::{Map, Value, json};

#[derive(Debug)]
pub(crate) struct Refusal {
    pub status: StatusCode,
    pub message: String,
    pub violations: Vec<Violation>,
}

/// One thing that is wrong with a request.
#[derive(Debug, Serialize)]
pub(crate) struct Violation {
    /// The path in the CR.
    pub field: String,
    /// The key of the intent that wrote there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    pub message: String,
    pub severity: &'static str,
}

impl Violation {
    pub fn new(field: impl Into<String>, key: Option<&str>, message: impl Display) -> Self {
        Self {
            field: field.into(),
            key: key.map(Into::into),
            message: message.to_string(),
            severity: "error",
        }
    }

    /// A refusal for this alone.
    pub fn refuse(self, status: StatusCode) -> Refusal {
        Refusal::for_all(status, vec![self])
    }
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self {
            status,
            message: message.to_string(),
            violations: Vec::new(),
        }
    }

    pub fn for_all(status: StatusCode, violations: Vec<Violation>) -> Self {
        let message = violations
            .first()
            .map(|first| first.message.clone())
            .unwrap_or_default();
        Self {
            status,
            message,
            violations,
        }
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(what: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format_args!("there is no {what}"))
    }

    pub fn forbidden(message: impl Display) -> Self {
        Violation::new("metadata", None, message).refuse(StatusCode::FORBIDDEN)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.code() {
            Some(403) => StatusCode::FORBIDDEN,
            Some(404) => StatusCode::NOT_FOUND,
            Some(409) => StatusCode::CONFLICT,
            Some(410) => StatusCode::GONE,
            _ if Failure::from(error.clone()).class == FailureClass::Permanent => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error)
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        let status = match failure.class {
            FailureClass::Transient => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Self::new(status, failure)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let error = self
            .status
            .canonical_reason()
            .unwrap_or_default()
            .to_lowercase();
        let mut body = json!({"accepted": false, "error": error, "message": self.message});
        if !self.violations.is_empty() {
            body["violations"] = json!(self.violations);
        }

        let mut response = (self.status, Json(body)).into_response();
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => {
                Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
            }
            StatusCode::TOO_MANY_REQUESTS => Some((RETRY_AFTER, HeaderValue::from_static("1"))),
            _ => None,
        };
        response.headers_mut().extend(advice);
        response
    }
}

/// A request's body, unless it is too large or was cut short.
pub(crate) fn whole(body: Result<Bytes, BytesRejection>) -> Result<Bytes, Refusal> {
    body.map_err(|rejection| match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "the body is over the limit of 1 MiB",
        ),
        status => Refusal::new(status, rejection.body_text()),
    })
}

pub(crate) fn json_object(body: &[u8]) -> Result<Value, Refusal> {
    let parsed = serde_json::from_slice::<Map<String, Value>>(body);
    // serde's own message may quote the body.
    parsed.map(Value::Object).map_err(|error| {
        Refusal::bad_request(format_args!(
            "the body is not a JSON object: see line {}, column {}",
            error.line(),
            error.column()
        ))
    })
}
