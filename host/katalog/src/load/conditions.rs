//! `when` and `or`.

use std::time::Duration;

use croner::Cron;
use konsort_template::clock_minutes;

use super::{Loader, duration};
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

impl Loader<'_> {
    /// The `when`, `or` and `anyOf` keys of a block.
    pub(super) fn conditions(&mut self, block: &Node) -> Conditions {
        self.conditions_with(block, false)
    }

    /// With `literals`, a plain `field` that is not rooted in the context is its own value.
    pub(super) fn conditions_with(&mut self, block: &Node, literals: bool) -> Conditions {
        let all = block
            .list("when")
            .iter()
            .map(|item| self.condition(item, literals))
            .collect();
        let any = block
            .list("or")
            .iter()
            .chain(block.list("anyOf"))
            .map(|item| self.condition(item, literals))
            .collect();
        Conditions { all, any }
    }

    pub(super) fn condition(&mut self, node: &Node, literals: bool) -> Condition {
        let checks = self.checks(node);
        if let Some(field) = node.get("field").filter(|_| {
            checks
                .iter()
                .any(|(operator, _)| *operator == Operator::Unique)
        }) {
            if self.syntax(field.span).marks(field.as_text()) {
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
                self.subject(field, literals),
                vec![(Operator::Exists, Tree::Absent)],
            )),
            Some(field) => tests.push(Test::Field(self.subject(field, literals), checks)),
            None if !checks.is_empty() => self
                .error(node.span, "`field` is missing")
                .help("say what is compared, as in `field: spec.tier`"),
            None => {}
        }
        tests.extend(node.get("time").map(|time| {
            Test::Time(
                self.minutes(time, "after", 0),
                self.minutes(time, "before", 24 * 60 - 1),
            )
        }));
        tests.extend(node.get("dayOfWeek").map(|days| self.days(days)));
        tests.extend(
            node.get("cron")
                .and_then(|cron| self.cron(cron, duration(node, "duration"))),
        );
        if tests.is_empty() && !self.has_errors() {
            self.error(node.span, "this condition tests nothing")
                .help("give it a `field`, `time`, `dayOfWeek` or `cron`");
        }
        Condition {
            tests,
            negate: node.flag("negate").unwrap_or(false),
        }
    }

    fn subject(&mut self, field: &Node, literals: bool) -> Subject {
        if self.syntax(field.span).marks(field.as_text()) {
            return Subject::Value(self.tree(field));
        }
        let path = field.as_text().trim_start_matches('.');
        let steps: Vec<_> = path.split('.').collect();
        if path.contains('[')
            && steps
                .first()
                .is_some_and(|root| self.scope.is_context_root(root))
        {
            self.error(field.span, "a path has no brackets")
                .help("join all steps with dots, as in `spec.hosts.0`");
        }
        if literals
            && !steps
                .first()
                .is_some_and(|root| self.scope.is_context_root(root))
        {
            self.warn(
                field.span,
                format!("`{path}` is not a path in the context, so it is taken as literal text"),
            )
            .help("start a path with `inputs`, `spec`, `metadata` or `status`");
            return Subject::Value(self.tree(field));
        }
        self.check_path(&steps, field.span);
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
        clock_minutes(node.as_text()).unwrap_or_else(|| {
            self.error(
                node.span,
                format!(
                    "expected a time such as \"09:30\", found {}",
                    node.describe()
                ),
            );
            default
        })
    }

    fn days(&mut self, node: &Node) -> Test {
        let mut days = [true; 7];
        let mut restrict = |keep: &dyn Fn(usize) -> bool| {
            days.iter_mut()
                .enumerate()
                .for_each(|(day, on)| *on &= keep(day))
        };
        for pair in node.pairs() {
            let words = pair
                .value
                .items()
                .iter()
                .chain([&pair.value])
                .flat_map(|item| item.as_text().split(','));
            let words = words
                .map(|word| word.trim().to_lowercase())
                .filter(|word| !word.is_empty());
            match (pair.key.as_str(), node.flag(&pair.key)) {
                (key, Some(flag)) => restrict(&|day| (day < 5) == (flag == (key == "weekday"))),
                (key, None) => {
                    let listed = words.filter_map(|word| {
                        let day = DAYS
                            .iter()
                            .position(|day| word.len() >= 3 && day.starts_with(&word));
                        if day.is_none() {
                            self.error(pair.value.span, format!("unknown day `{word}`"))
                                .suggest(&word, DAYS);
                        }
                        day
                    });
                    let listed: Vec<_> = listed.collect();
                    restrict(&|day| listed.contains(&day) == (key == "in"));
                }
            }
        }
        Test::Days(days)
    }

    fn cron(&mut self, node: &Node, window: Option<Duration>) -> Option<Test> {
        let window = window
            .or(self.scope.cron_window)
            .unwrap_or(Duration::from_secs(60));
        let cron = node.as_text().parse::<Cron>().map_err(|error| {
            self.error(node.span, format!("invalid schedule: {error}"))
                .help("write five fields, as in \"0 9 * * 1-5\"");
        });
        Some(Test::Cron(Box::new(cron.ok()?), window))
    }
}
