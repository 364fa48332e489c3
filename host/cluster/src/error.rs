//! What can go wrong with a request.

use konsort_domain::{Failure, Kind};
use kube::core::{Status, response::StatusCause};

/// A request to the API server failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The server answered with an error.
    #[error("cannot {action}: {message}")]
    Refused {
        /// What was tried, such as `apply Deployment shop/web`.
        action: String,
        /// The HTTP status.
        code: u16,
        /// The server's reason. For a Secret it names fields, and never echoes values.
        message: String,
    },
    /// There was no answer.
    #[error("cannot {action}: {cause}")]
    Unreachable {
        /// What was tried.
        action: String,
        /// The innermost cause.
        cause: String,
    },
    /// The cluster has no such kind.
    #[error("the cluster does not serve {0}: is its CRD installed?")]
    NotServed(Kind),
    /// This host may no longer write.
    #[error("cannot {0}: this host does not hold the lease")]
    NotLeader(String),
}

impl Error {
    pub(crate) fn new(action: String, error: &kube::Error, is_about_secret: bool) -> Self {
        let kube::Error::Api(status) = error else {
            return Self::Unreachable {
                action,
                cause: innermost_cause(error),
            };
        };
        let message = if is_about_secret && may_quote_the_body(status) {
            withheld_message(status)
        } else if status.message.is_empty() {
            format!("the API server answered {}", status.code)
        } else {
            status.message.clone()
        };
        Self::Refused {
            action,
            code: status.code,
            message,
        }
    }

    /// The HTTP status, if the server answered.
    pub fn code(&self) -> Option<u16> {
        if let Self::Refused { code, .. } = self {
            Some(*code)
        } else {
            None
        }
    }

    /// Whether waiting would not help a watch: the kind is missing, or may not be listed.
    pub(crate) fn is_settled(&self) -> bool {
        matches!(self, Self::NotServed(_) | Self::Refused { code: 403, .. })
    }
}

fn innermost_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

fn causes(status: &Status) -> impl Iterator<Item = &StatusCause> {
    status.details.iter().flat_map(|details| &details.causes)
}

fn is_namespace_terminating(status: &Status) -> bool {
    causes(status).any(|cause| cause.reason == "NamespaceTerminating")
}

/// Only the answers that come before the body is read are sure not to quote it.
fn may_quote_the_body(status: &Status) -> bool {
    // RBAC and an admission policy answer with the same reason and details. Only their words differ.
    let is_from_rbac = status.is_forbidden()
        && status.message.contains("cannot ")
        && status.message.contains(" resource \"secrets\"");
    !(matches!(status.code, 401 | 404 | 429) || is_from_rbac || is_namespace_terminating(status))
}

/// Names the fields at fault, and none of their values.
fn withheld_message(status: &Status) -> String {
    let fields: Vec<_> = causes(status)
        .map(|cause| cause.field.as_str())
        .filter(|field| !field.is_empty() && *field != "patch")
        .collect();
    let at = if fields.is_empty() {
        String::new()
    } else {
        format!(" at {}", fields.join(", "))
    };
    format!(
        "the API server answered {}{at} (its message is withheld, since it may quote the Secret)",
        status.code
    )
}

/// A write failed. This keeps the server's own `Status`, which is never shown, for the applier to act on.
#[derive(Debug)]
pub(crate) struct WriteError {
    pub error: Error,
    status: Option<Box<Status>>,
}

impl WriteError {
    pub fn new(action: String, cause: kube::Error, is_about_secret: bool) -> Self {
        let error = Error::new(action, &cause, is_about_secret);
        match cause {
            kube::Error::Api(status) => Self {
                error,
                status: Some(status),
            },
            _ => error.into(),
        }
    }

    /// Each field that the server names, and what it says of that.
    pub fn causes(&self) -> Vec<(String, String)> {
        let all = self.status.as_deref().into_iter().flat_map(causes);
        all.map(|cause| (cause.field.clone(), cause.message.clone()))
            .collect()
    }

    /// The fields that the server found invalid.
    pub fn refused_fields(&self) -> impl Iterator<Item = &str> {
        let invalid = self.status.as_deref().filter(|status| status.is_invalid());
        invalid
            .into_iter()
            .flat_map(causes)
            .map(|cause| cause.field.as_str())
    }

    /// Whether the object's namespace is being deleted, so that nothing can be made in it.
    pub fn is_namespace_terminating(&self) -> bool {
        self.status.as_deref().is_some_and(is_namespace_terminating)
    }
}

impl From<Error> for WriteError {
    fn from(error: Error) -> Self {
        Self {
            error,
            status: None,
        }
    }
}

impl From<WriteError> for Error {
    fn from(failed: WriteError) -> Self {
        failed.error
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match &error {
            Error::Refused {
                code: 400 | 413 | 422,
                ..
            } => Self::permanent(error),
            // Server-side apply answers 500 to a field that the kind does not have, with no reason or cause.
            Error::Refused { message, .. }
                if message.contains("failed to create typed patch object") =>
            {
                Self::permanent(error)
            }
            _ => Self::transient(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_with_no_message_is_named_by_its_code() {
        let answer = kube::Error::Api(
            kube::core::Status {
                code: 502,
                ..Default::default()
            }
            .into(),
        );
        assert_eq!(
            Error::new("list pods".into(), &answer, false).to_string(),
            "cannot list pods: the API server answered 502"
        );
    }
}
