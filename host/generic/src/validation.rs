//! Validation rules: what must be true of a CR.

use konsort_domain::{Failure, FailureClass, Plan, PlanSize};
use konsort_katalog::model::{Logic, Subject, Test, ValidationRule};
use konsort_template::{Context, to_text};
use serde_json::json;

use crate::{
    conditions::{holds, is_met},
    context::Contexts,
    stage::Stage,
};

/// The messages of the validation rules that a CR breaks.
#[derive(Debug, Default)]
pub struct Violations {
    /// From rules that deny.
    pub denials: Vec<String>,
    /// From rules that warn.
    pub warnings: Vec<String>,
}

/// A validation rule that a CR breaks.
#[derive(Debug)]
#[non_exhaustive]
pub struct BrokenRule {
    /// What the rule says.
    pub message: String,
    /// Whether it only warns.
    pub warns: bool,
    /// The path that it tests, if it tests one.
    pub path: Option<String>,
    /// The key of an intent that it is about, if it names one.
    pub link: Option<String>,
}

impl FromIterator<BrokenRule> for Violations {
    fn from_iter<I: IntoIterator<Item = BrokenRule>>(rules: I) -> Self {
        let mut found = Self::default();
        for rule in rules {
            let messages = if rule.warns {
                &mut found.warnings
            } else {
                &mut found.denials
            };
            messages.push(rule.message);
        }
        found
    }
}

pub(crate) fn check(
    logic: &Logic,
    contexts: &Contexts,
    stage: Stage,
) -> Result<Vec<BrokenRule>, Failure> {
    let mut found = Vec::new();
    let mut size = PlanSize::default();
    for part in logic
        .parts
        .iter()
        .filter(|part| !part.validation.is_empty())
    {
        for context in contexts.of(part)? {
            for rule in part
                .validation
                .iter()
                .filter(|rule| stage.runs(rule.on_reconcile))
            {
                if !holds(&rule.when, &context)? || is_met(&rule.requirement, &context)? {
                    continue;
                }
                let message = message(rule, &context)?;
                size.add_text(&message)?;
                let path = match rule.requirement.tests.first() {
                    Some(Test::Field(Subject::Path(path), _)) => Some(path.clone()),
                    _ => None,
                };
                found.push(BrokenRule {
                    message,
                    warns: rule.warns,
                    path,
                    link: rule.link.clone(),
                });
            }
        }
    }
    Ok(found)
}

/// Fails if a rule denies the CR. Otherwise the plan gets the conditions that say so.
pub(crate) fn validate(logic: &Logic, contexts: &Contexts, plan: &mut Plan) -> Result<(), Failure> {
    let Violations { denials, warnings } = check(logic, contexts, Stage::Reconcile)?
        .into_iter()
        .collect();
    if !denials.is_empty() {
        return Err(Failure::new(FailureClass::Denied, denials.join("; ")));
    }

    let mut rules = logic.parts.iter().flat_map(|part| &part.validation);
    if rules.any(|rule| rule.on_reconcile) {
        let (status, reason) = if warnings.is_empty() {
            ("False", "NoWarnings")
        } else {
            ("True", "WarnRuleViolation")
        };

        let conditions = json!([
            {"type": "ValidationFailed", "status": "False", "reason": "ValidationPassed"},
            {"type": "ValidationWarning", "status": status, "reason": reason, "message": warnings.join("; ")},
        ]);
        plan.status.insert("conditions".into(), conditions);
    }
    Ok(())
}

/// The rule's own message, or else one that spells out what it requires.
fn message(rule: &ValidationRule, context: &Context) -> Result<String, Failure> {
    let own = rule
        .message
        .text(context)
        .map_err(|error| Failure::permanent(error).during("a rule's message"))?;
    if !own.is_empty() {
        return Ok(own);
    }

    let Some(Test::Field(subject, checks)) = rule.requirement.tests.first() else {
        return Ok(own);
    };

    let subject = match subject {
        Subject::Path(path) => path,
        Subject::Value(_) => "a value",
    };

    let spelt = checks.iter().map(|(operator, operand)| {
        format!(
            "{} {}",
            operator.name(),
            to_text(&operand.fill(context).unwrap_or_default())
        )
    });

    let not = if rule.requirement.negate { " not" } else { "" };
    Ok(format!(
        "{subject} must{not} satisfy: {}",
        spelt.collect::<Vec<_>>().join(", ").trim_end()
    ))
}
