//! What can go wrong with a request.

use konsort_domain::{Failure, Kind};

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
    pub(crate) fn new(action: String, error: &kube::Error, about_secret: bool) -> Self {
        let kube::Error::Api(status) = error else {
            let innermost = std::iter::successors(Some(error as &dyn std::error::Error), |error| {
                error.source()
            })
            .last();
            return Self::Unreachable {
                action,
                cause: innermost.map(ToString::to_string).unwrap_or_default(),
            };
        };
        // These come before the body is read. Any other answer may quote it, as may a webhook's denial.
        let is_safe = matches!(status.code, 401 | 404 | 429)
            || status.message.contains("cannot ")
                && status.message.contains(" resource \"secrets\"")
            || status.message.contains("because it is being terminated");
        let message = if about_secret && !is_safe {
            let causes = status.details.iter().flat_map(|details| &details.causes);
            let fields: Vec<_> = causes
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

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match &error {
            Error::Refused {
                code: 400 | 413 | 422,
                ..
            } => Self::permanent(error),
            // Server-side apply answers 500 to a field that the kind does not have.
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
