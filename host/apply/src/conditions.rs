//! The host's own conditions on a CR.

use konsort_domain::{Failure, FailureClass, Manifest, ReadyMeans, Standing};
use serde_json::Value;

use crate::status::Condition;

/// The reason of a false `Ready` whose reconcile succeeded.
const CHILDREN_NOT_READY: &str = "ChildrenNotReady";
const CHILD_FAILED: &str = "ChildFailed";
const CONFLICT: &str = "Conflict";
const RECONCILE_ERROR: &str = "ReconcileError";
const PAUSED_BY_ANNOTATION: &str = "PausedByAnnotation";
/// By these the host knows its `Reconciling`, `Stalled` and `Paused` from those that a plugin or another controller set.
const OWN_REASONS: [&str; 5] = [
    CHILDREN_NOT_READY,
    CHILD_FAILED,
    CONFLICT,
    RECONCILE_ERROR,
    PAUSED_BY_ANNOTATION,
];

/// How a reconcile went.
pub enum Findings {
    /// The plan was carried out, but for any objects that are someone else's.
    Applied {
        /// How the children are doing.
        children: Standing,
        /// Which objects are someone else's.
        conflict: Option<String>,
    },
    /// Nothing was carried out.
    Paused {
        /// How the children are doing, if it is known which ones there should be.
        children: Option<Standing>,
    },
    /// The CR is being deleted.
    Deleting {
        /// What its deletion waits for.
        awaited: String,
    },
    /// There is no plan, or it could not be carried out.
    Failed(Failure),
}

fn condition(
    kind: &'static str,
    holds: bool,
    reason: &'static str,
    message: impl Into<String>,
) -> Condition {
    Condition {
        kind,
        holds,
        reason,
        message: message.into(),
    }
}

/// Whether a CR's status says that its current spec was reconciled with success, whatever its children do.
pub fn is_reconciled(resource: &Value) -> bool {
    let observed = &resource["status"]["observedGeneration"];
    let is_current = observed.is_null() || *observed == resource["metadata"]["generation"];
    has_succeeded(resource) && is_current && !resource.is_terminating()
}

fn has_succeeded(resource: &Value) -> bool {
    resource
        .condition("Ready")
        .is_some_and(|ready| ready["status"] == "True" || ready["reason"] == CHILDREN_NOT_READY)
}

impl Findings {
    /// The reason and message of a failed reconcile. Waiting for children is not one.
    pub fn problem(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Applied { conflict, .. } => Some((CONFLICT, conflict.as_deref()?)),
            Self::Failed(failure) => Some((RECONCILE_ERROR, &failure.message)),
            Self::Paused { .. } | Self::Deleting { .. } => None,
        }
    }

    /// How the CR is doing, whether or not its conditions are written.
    pub fn standing(&self) -> Standing {
        match self {
            Self::Applied {
                conflict: Some(cause),
                ..
            } => Standing::Stalled(cause.clone()),
            Self::Applied { children, .. } => children.clone(),
            Self::Paused { .. } | Self::Deleting { .. } => Standing::Untouched,
            Self::Failed(Failure {
                class: FailureClass::Transient,
                message,
            }) => Standing::Retrying(message.clone()),
            Self::Failed(failure) => Standing::Stalled(failure.message.clone()),
        }
    }

    /// The conditions to write. A false `Reconciling`, `Stalled` or `Paused` is one to remove.
    pub fn conditions(&self, resource: &Value, ready_means: ReadyMeans) -> Vec<Condition> {
        let mut conditions = match self {
            Self::Applied {
                children,
                conflict: None,
            } => succeeded(children, ready_means),
            Self::Applied {
                children,
                conflict: Some(cause),
            } => vec![
                condition("Ready", false, CONFLICT, cause),
                children_ready(children),
                condition("Stalled", true, CONFLICT, cause),
            ],
            Self::Paused {
                children: Some(children),
            } if has_succeeded(resource) => succeeded(children, ready_means),
            Self::Paused { .. } => Vec::new(),
            Self::Deleting { awaited } => vec![condition("Ready", false, "Deleting", awaited)],
            Self::Failed(failure) => failed(failure),
        };
        if let Self::Paused { .. } = self {
            let keeps_the_rest = conditions.is_empty();
            let message = "nothing is written or pruned while konsort.dev/paused is true";
            conditions.push(condition("Paused", true, PAUSED_BY_ANNOTATION, message));
            if keeps_the_rest {
                return conditions;
            }
        }

        for kind in ["Reconciling", "Stalled", "Paused"] {
            let is_ours = resource
                .condition(kind)
                .is_some_and(|stored| OWN_REASONS.contains(&stored["reason"].text()));
            if is_ours && conditions.iter().all(|condition| condition.kind != kind) {
                conditions.push(condition(kind, false, "", ""));
            }
        }
        conditions
    }
}

fn children_ready(children: &Standing) -> Condition {
    match children {
        Standing::Working | Standing::Untouched => condition("ChildrenReady", true, "AllReady", ""),
        Standing::Stalled(cause) => condition("ChildrenReady", false, CHILD_FAILED, cause),
        Standing::Waiting(cause) | Standing::Crashing(cause) | Standing::Retrying(cause) => {
            condition("ChildrenReady", false, "Waiting", cause)
        }
    }
}

fn succeeded(children: &Standing, ready_means: ReadyMeans) -> Vec<Condition> {
    let children_ready = children_ready(children);
    let cause = children_ready.message.clone();
    let ready = if children_ready.holds || ready_means == ReadyMeans::Reconciled {
        condition("Ready", true, "ReconcileSucceeded", "")
    } else {
        condition("Ready", false, CHILDREN_NOT_READY, &cause)
    };

    let abnormal = match children {
        _ if children_ready.holds => None,
        Standing::Stalled(_) => Some(condition("Stalled", true, CHILD_FAILED, cause)),
        _ => Some(condition("Reconciling", true, CHILDREN_NOT_READY, cause)),
    };
    [ready, children_ready]
        .into_iter()
        .chain(abnormal)
        .collect()
}

fn failed(Failure { class, message }: &Failure) -> Vec<Condition> {
    let mut conditions = vec![condition("Ready", false, RECONCILE_ERROR, message)];
    if *class == FailureClass::Denied {
        conditions.push(condition(
            "ValidationFailed",
            true,
            "DenyRuleViolation",
            message,
        ));
    }
    let abnormal = if *class == FailureClass::Transient {
        "Reconciling"
    } else {
        "Stalled"
    };
    conditions.push(condition(abnormal, true, RECONCILE_ERROR, message));
    conditions
}

/// `Contested` while something else keeps rewriting the children, and its end once that has stopped.
pub fn contested(resource: &Value, is_contested: bool) -> Option<Condition> {
    if is_contested {
        let message =
            "something else keeps changing this resource's children, so repairs are slowed";
        return Some(condition("Contested", true, "ChildrenRewritten", message));
    }
    resource
        .condition("Contested")
        .map(|_| condition("Contested", false, "Calm", ""))
}
