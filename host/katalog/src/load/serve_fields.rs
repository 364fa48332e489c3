//! The keys of an intent, and the admission rules that they add.

use super::Loader;
use crate::{
    model::{
        Condition, Conditions, Destination, MutationRule, Operator, Part, ServeField, Subject,
        Test, Tree, ValidationRule,
    },
    node::{Data, Node, Pair},
};

const SECTIONS: [&str; 3] = ["fields", "labels", "annotations"];

/// One key of an intent, as it was written.
#[derive(Clone, Copy)]
struct Written<'a> {
    section: &'static str,
    pair: &'a Pair,
}

impl<'a> Written<'a> {
    /// In the order of a form: by `order`, with 0 last, and then by key.
    fn all(serve: &'a Node) -> Vec<Self> {
        let of_section = |section| {
            serve
                .pairs_at(section)
                .iter()
                .map(move |pair| Self { section, pair })
        };
        let mut all: Vec<_> = SECTIONS.into_iter().flat_map(of_section).collect();
        all.sort_by_key(|field| (field.order().unwrap_or(usize::MAX), &field.pair.key));
        all
    }

    fn order(self) -> Option<usize> {
        self.pair.value.count("order").filter(|&order| order > 0)
    }

    /// The steps of each place that it writes, and the template for that place.
    fn places(self) -> Vec<(Vec<String>, Option<&'a Node>)> {
        let Pair {
            key, value: node, ..
        } = self.pair;
        let in_spec = |path: &str| {
            ["spec"]
                .into_iter()
                .chain(path.split('.'))
                .map(String::from)
                .collect()
        };
        if self.section != "fields" {
            return vec![(
                vec!["metadata".into(), self.section.into(), key.clone()],
                node.get("value"),
            )];
        }
        match node.pairs_at("values") {
            [] => vec![(in_spec(node.text("path").unwrap_or(key)), node.get("value"))],
            several => several
                .iter()
                .map(|pair| (in_spec(&pair.key), Some(&pair.value)))
                .collect(),
        }
    }

    /// The path at which a CR shows that it was given.
    fn first_path(self) -> String {
        self.places()
            .first()
            .map(|(steps, _)| steps.join("."))
            .unwrap_or_default()
    }

    /// The path of the value as it was submitted.
    fn submitted_path(self) -> String {
        match self.places()[..] {
            [(_, None)] => self.first_path(),
            _ => format!("request.{}", self.pair.key),
        }
    }
}

fn comparison(path: String, operator: Operator, operand: Tree) -> Condition {
    Condition {
        tests: vec![Test::Field(Subject::Path(path), vec![(operator, operand)])],
        negate: false,
    }
}

impl Loader<'_> {
    pub(super) fn serve_fields(&mut self, serve: &Node) -> Vec<ServeField> {
        let all = Written::all(serve);
        let mut fields = Vec::new();
        for (at, &field) in all.iter().enumerate() {
            self.check_field(field, &all[..at]);
            let mut destinations = Vec::new();
            for (path, template) in field.places() {
                let steps: Vec<_> = path.iter().map(String::as_str).collect();
                if steps[0] == "spec"
                    && let Some((at, known)) =
                        self.scope.schema.clone().first_unknown(&steps, false)
                {
                    let message = format!("the CRD's schema has no `.{}`", steps[..=at].join("."));
                    self.off_schema(field.pair.key_span, message)
                        .suggest(steps[at], known);
                }
                destinations.push(Destination {
                    path,
                    value: self.request_tree(template),
                });
            }
            fields.push(ServeField {
                key: field.pair.key.clone(),
                destinations,
                when: self.field_conditions(field, &all),
                written: field.pair.value.to_json(),
            });
        }
        fields
    }

    fn check_field(&mut self, field: Written, earlier: &[Written]) {
        let Pair {
            key,
            key_span,
            value: node,
        } = field.pair;
        if key == "target" || earlier.iter().any(|other| other.pair.key == *key) {
            self.error(*key_span, format!("an intent has a key `{key}` already"))
                .help("choose another key, and give the field a `path`");
        }
        if let Some(last) = earlier.last()
            && field.order().is_some()
            && last.order() == field.order()
        {
            self.error(
                *key_span,
                format!("`{}` has the same `order`", last.pair.key),
            );
        }
        if node.get("value").is_some() && node.get("values").is_some() {
            self.error(*key_span, "this field has both `value` and `values`")
                .help("remove one of the two");
        }
    }

    /// A field's conditions. In those, another field's key stands for that field's value.
    fn field_conditions(&mut self, field: Written, all: &[Written]) -> Conditions {
        let mut holder = Node::map(field.pair.value.span, []);
        for list in ["when", "or", "anyOf"] {
            let mut conditions = field.pair.value.list(list).to_vec();
            for condition in &mut conditions {
                if let Some(subject) = condition.get("field")
                    && let Some(other) =
                        all.iter().find(|other| other.pair.key == subject.as_text())
                {
                    condition.insert("field", Node::string(subject.span, &other.submitted_path()));
                }
            }
            holder.insert(
                list,
                Node {
                    span: holder.span,
                    data: Data::List(conditions),
                },
            );
        }
        self.conditions(&holder)
    }

    /// Adds the rules that `required`, `enum`, `default` and `override` stand for. Each tests the path that is written.
    pub(super) fn add_field_rules(&mut self, entry: &Node, part: &mut Part) {
        let Some(serve) = entry
            .get("serve")
            .filter(|serve| serve.flag("enabled") != Some(false))
        else {
            return;
        };
        let all = Written::all(serve);
        for &field in &all {
            let node = &field.pair.value;
            let label = node.text("label").unwrap_or(&field.pair.key);
            let rule = |requirement: Condition, when: Conditions, message: String| ValidationRule {
                requirement,
                when,
                message: Tree::Constant(message.into()),
                link: Some(field.pair.key.clone()),
                warns: false,
                on_reconcile: true,
            };

            if node.flag("required") == Some(true) {
                let is_given = comparison(field.first_path(), Operator::Exists, Tree::Absent);
                let when = self.field_conditions(field, &all);
                part.validation
                    .push(rule(is_given, when, format!("{label} is required")));
            }

            let choices = node.texts("enum");
            if !choices.is_empty() {
                let path = field.submitted_path();
                if path.starts_with("request.") {
                    self.scope.roots.extend(["request".into(), path.clone()]);
                }
                let mut when = self.field_conditions(field, &all);
                when.all
                    .push(comparison(path.clone(), Operator::Exists, Tree::Absent));
                let message = format!("{label} must be one of: {}", choices.join(", "));
                let is_listed = comparison(path, Operator::In, Tree::Constant(choices.into()));
                part.validation.push(rule(is_listed, when, message));
            }

            if let Some(value) = node.get("override").or(node.get("default")) {
                part.mutation.push(MutationRule {
                    field: Tree::Constant(field.first_path().into()),
                    value: self.untyped_tree(value),
                    overrides: node.get("override").is_some(),
                    cast: None,
                    when: self.field_conditions(field, &all),
                    on_reconcile: true,
                });
            }
        }
    }
}
