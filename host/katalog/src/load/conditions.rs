//! `when` and `or`.

use std::time::Duration;

use croner::Cron;
use konsort_template::clock_minutes;

use super::{Loader, paths::Spelling};
use crate::{
    model::{Condition, Conditions, Operator, Subject, Test, Tree},
    node::Node,
};

const DAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

/// How a `field` that is not a template is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BareField {
    Path,
    /// As in a Motif's resources: one that is not rooted in the context is its own value.
    PathOrLiteral,
}

impl Loader<'_> {
    /// The `when`, `or` and `anyOf` keys of a block.
    pub(super) fn conditions(&mut self, block: &Node) -> Conditions {
        self.conditions_with(block, BareField::Path)
    }

    pub(super) fn conditions_with(&mut self, block: &Node, bare_field: BareField) -> Conditions {
        let all = block
            .list("when")
            .iter()
            .map(|item| self.condition(item, bare_field))
            .collect();
        let any = block
            .list("or")
            .iter()
            .chain(block.list("anyOf"))
            .map(|item| self.condition(item, bare_field))
            .collect();
        Conditions { all, any }
    }

    pub(super) fn condition(&mut self, node: &Node, bare_field: BareField) -> Condition {
        let errors_before = self.error_count;
        let checks = self.checks(node);
        let tests_uniqueness = checks
            .iter()
            .any(|(operator, _)| *operator == Operator::Unique);
        if tests_uniqueness && let Some(field) = node.get("field") {
            if self.is_template(field) {
                self.error(field.span, "`unique` needs a path, not a template")
                    .help("write it as `spec.host`");
            }
            self.scope
                .unique_paths
                .insert(field.as_text().trim_start_matches('.').into());
        }

        let mut tests = Vec::new();
        match node.get("field") {
            Some(field) if checks.is_empty() => tests.push(Test::Field(
                self.subject(field, bare_field),
                vec![(Operator::Exists, Tree::Absent)],
            )),
            Some(field) => tests.push(Test::Field(self.subject(field, bare_field), checks)),
            None if !checks.is_empty() && self.is_whole(node) => self
                .error(node.span, "`field` is missing")
                .help("say what is compared, as in `field: spec.tier`"),
            None => {}
        }

        if let Some(time) = node.get("time") {
            let after = self.minutes(time, "after", 0);
            let before = self.minutes(time, "before", 24 * 60 - 1);
            tests.push(Test::Time(after, before));
        }

        if let Some(days) = node.get("dayOfWeek") {
            tests.push(self.days(days));
        }

        if let Some(cron) = node.get("cron") {
            tests.extend(self.cron(cron, node.duration("duration")));
        }

        if tests.is_empty() && self.is_whole(node) && self.error_count == errors_before {
            self.error(node.span, "this condition tests nothing")
                .help("give it a `field`, `time`, `dayOfWeek` or `cron`");
        }

        Condition {
            tests,
            negate: node.flag("negate").unwrap_or(false),
        }
    }

    fn subject(&mut self, field: &Node, bare_field: BareField) -> Subject {
        if self.is_template(field) {
            return Subject::Value(self.tree(field));
        }

        let path = field.as_text().trim_start_matches('.');
        let steps: Vec<_> = path.split('.').collect();
        let is_rooted = steps
            .first()
            .is_some_and(|root| self.scope.is_context_root(root));
        if is_rooted && path.contains('[') {
            self.error(field.span, "a path has no brackets")
                .help("join all steps with dots, as in `spec.hosts.0`");
        }

        if !is_rooted && bare_field == BareField::PathOrLiteral {
            self.warn(
                field.span,
                format!("`{path}` is not a path in the context, so it is taken as literal text"),
            )
            .help("start a path with `inputs`, `spec`, `metadata` or `status`");
            return Subject::Value(self.tree(field));
        }

        self.check_path(&steps, Spelling::Dotted, field.span);
        Subject::Path(path.into())
    }

    fn checks(&mut self, node: &Node) -> Vec<(Operator, Tree)> {
        let mut checks = Vec::new();
        for pair in node.pairs() {
            match (Operator::named(&pair.key), node.flag(&pair.key)) {
                (Some(Operator::Exists), Some(true)) | (Some(Operator::NotExists), Some(false)) => {
                    checks.push((Operator::Exists, Tree::Absent))
                }
                (Some(Operator::Exists | Operator::NotExists), _) => {
                    checks.push((Operator::NotExists, Tree::Absent))
                }
                (Some(operator), _) => checks.push((operator, self.operand(operator, &pair.value))),
                (None, _) => {}
            }
        }

        match (node.get("operator"), node.get("value")) {
            (None, None) => {}
            (None, Some(value)) => checks.push((Operator::Equals, self.tree(value))),
            (Some(name), value) => match (Operator::named(name.as_text()), value) {
                (Some(operator), Some(value)) => {
                    checks.push((operator, self.operand(operator, value)))
                }
                (Some(operator), None) if !operator.takes_operand() => {
                    checks.push((operator, Tree::Absent))
                }
                (Some(_), None) => self
                    .error(
                        name.span,
                        format!("`{}` needs something to compare with", name.as_text()),
                    )
                    .help("add `value:`"),
                (None, _) => self
                    .error(name.span, format!("unknown operator `{}`", name.as_text()))
                    .suggest(
                        name.as_text(),
                        Operator::NAMES.iter().map(|(name, _)| *name),
                    ),
            },
        }
        checks
    }

    fn operand(&mut self, operator: Operator, node: &Node) -> Tree {
        use Operator::*;
        let tree = self.tree(node);
        if matches!(tree, Tree::Constant(_)) {
            let is_number = |text: &str| text.trim().parse::<f64>().is_ok();
            let wanted = match operator {
                Regex => regex::Regex::new(node.as_text())
                    .err()
                    .map(|_| "a regular expression"),
                Greater | Less | AtLeast | AtMost => {
                    (!is_number(node.as_text())).then_some("a number")
                }
                Between | NotBetween => {
                    let bounds = node
                        .as_text()
                        .split_once(',')
                        .filter(|&(low, high)| is_number(low) && is_number(high));
                    bounds.is_none().then_some("two numbers, such as \"1,10\"")
                }
                _ => None,
            };

            if let Some(wanted) = wanted {
                self.error(
                    node.span,
                    format!("expected {wanted}, found {}", node.describe()),
                );
            }
        }
        tree
    }

    fn minutes(&mut self, time: &Node, key: &str, default: u16) -> u16 {
        let Some(node) = time.get(key) else {
            return default;
        };

        if let Some(minutes) = clock_minutes(node.as_text()) {
            return minutes;
        }

        let message = format!(
            "expected a time such as \"09:30\", found {}",
            node.describe()
        );
        self.error(node.span, message);
        default
    }

    /// The days that every key of `dayOfWeek` allows.
    fn days(&mut self, node: &Node) -> Test {
        const WEEKDAYS: [bool; 7] = [true, true, true, true, true, false, false];
        let others = |days: [bool; 7]| days.map(|is_marked| !is_marked);

        let mut days = [true; 7];
        for pair in node.pairs() {
            let allowed = match (pair.key.as_str(), node.flag(&pair.key)) {
                ("weekday", Some(true)) | ("weekend", Some(false)) => WEEKDAYS,
                (_, Some(_)) => others(WEEKDAYS),
                ("in", None) => self.listed_days(&pair.value),
                (_, None) => others(self.listed_days(&pair.value)),
            };

            for (day, is_allowed) in days.iter_mut().zip(allowed) {
                *day &= is_allowed;
            }
        }
        Test::Days(days)
    }

    /// The days that a list names, or a text with commas.
    fn listed_days(&mut self, node: &Node) -> [bool; 7] {
        let texts = node.items().iter().chain([node]).map(Node::as_text);

        let mut listed = [false; 7];
        for word in texts.flat_map(|text| text.split(',')) {
            let word = word.trim().to_lowercase();
            let day = DAYS
                .iter()
                .position(|day| word.len() >= 3 && day.starts_with(&word));
            match day {
                Some(day) => listed[day] = true,
                None if word.is_empty() => {}
                None => self
                    .error(node.span, format!("unknown day `{word}`"))
                    .suggest(&word, DAYS),
            }
        }
        listed
    }

    fn cron(&mut self, node: &Node, window: Option<Duration>) -> Option<Test> {
        let window = window
            .or(self.scope.cron_window)
            .unwrap_or(Duration::from_secs(60));
        match node.as_text().parse::<Cron>() {
            Ok(cron) => Some(Test::Cron(Box::new(cron), window)),
            Err(error) => {
                self.error(node.span, format!("invalid schedule: {error}"))
                    .help("write five fields, as in \"0 9 * * 1-5\"");
                None
            }
        }
    }
}
