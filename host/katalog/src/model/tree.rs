//! A value with templates at its leaves.
//!
//! Each leaf is filled once, and its text is never parsed, so a CR's text never becomes structure or a template.

use std::{fmt, sync::Arc};

use konsort_domain::PlanSize;
use konsort_template::{Context, Template, to_text};
use serde_json::{Map, Value};

use super::cast::Cast;

/// JSON with templates in it.
#[derive(Debug, Default)]
pub enum Tree {
    /// Nothing was written.
    #[default]
    Absent,
    /// A scalar with no template.
    Constant(Value),
    /// A template, and what it must give.
    Template(Box<Template>, Cast),
    /// A template that gives a whole list or map, and the check that this must pass.
    Checked(Box<Template>, Check),
    /// A list.
    List(Vec<Tree>),
    /// A map.
    Map(Vec<(String, Tree)>),
}

/// Checks a value as if it had been written in a Katalog, and gives it with its fields converted.
#[derive(Clone)]
pub struct Check(Arc<dyn Fn(Value) -> Result<Value, String> + Send + Sync>);

impl Check {
    pub(crate) fn new(
        check: impl Fn(Value) -> Result<Value, String> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(check))
    }
}

impl fmt::Debug for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Check")
    }
}

/// A template failed, or gave the wrong sort of value.
#[derive(Debug, PartialEq, Eq)]
pub struct FillError {
    path: String,
    cause: String,
}

impl fmt::Display for FillError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path.trim_start_matches('.'))?;
        }
        f.write_str(&self.cause)
    }
}

impl std::error::Error for FillError {}

impl FillError {
    fn new(cause: impl ToString) -> Self {
        Self {
            path: String::new(),
            cause: cause.to_string(),
        }
    }

    /// The same error, seen from one level further up the tree.
    fn under(self, step: fmt::Arguments) -> Self {
        Self {
            path: format!("{step}{}", self.path),
            ..self
        }
    }
}

impl Tree {
    /// The value for this context. A key whose template gives nothing is left out.
    pub fn fill(&self, context: &Context) -> Result<Value, FillError> {
        self.fill_keys(context, |_| true)
    }

    /// Like [`fill`](Self::fill), but for a map only the keys that are `wanted`.
    pub fn fill_keys(
        &self,
        context: &Context,
        wanted: fn(&str) -> bool,
    ) -> Result<Value, FillError> {
        self.fill_within(context, wanted, &mut PlanSize::default())
    }

    /// Each template's output has a limit, but a tree can have any number of them. `size` adds them up.
    fn fill_within(
        &self,
        context: &Context,
        wanted: fn(&str) -> bool,
        size: &mut PlanSize,
    ) -> Result<Value, FillError> {
        match self {
            Self::Absent => Ok(Value::Null),
            Self::Constant(value) => Ok(value.clone()),
            Self::Template(template, Cast::Text) => {
                let text = template.render(context).map_err(FillError::new)?;
                size.add_text(&text).map_err(FillError::new)?;
                Ok(text.into())
            }
            Self::Template(template, cast) => {
                let value = template.evaluate(context).map_err(FillError::new)?;
                size.add_value(&value).map_err(FillError::new)?;
                cast.apply(value).map_err(FillError::new)
            }
            Self::Checked(template, check) => {
                let value = template.evaluate(context).map_err(FillError::new)?;
                size.add_value(&value).map_err(FillError::new)?;
                check.0(value).map_err(FillError::new)
            }
            Self::List(trees) => {
                let mut items = Vec::with_capacity(trees.len());
                for (at, tree) in trees.iter().enumerate() {
                    let item = tree
                        .fill_within(context, |_| true, size)
                        .map_err(|error| error.under(format_args!("[{at}]")))?;
                    match (tree, item) {
                        (
                            Self::Template(_, Cast::Spliced) | Self::Checked(..),
                            Value::Array(spliced),
                        ) => items.extend(spliced),
                        (Self::Template(..), Value::Null) => {}
                        (_, item) => items.push(item),
                    }
                }
                Ok(items.into())
            }
            Self::Map(pairs) => {
                let mut map = Map::new();
                for (key, tree) in pairs.iter().filter(|(key, _)| wanted(key)) {
                    let value = tree
                        .fill_within(context, |_| true, size)
                        .map_err(|error| error.under(format_args!(".{key}")))?;
                    if !value.is_null() || matches!(tree, Self::Constant(_)) {
                        map.insert(key.clone(), value);
                    }
                }
                Ok(map.into())
            }
        }
    }

    /// The value as text.
    pub fn text(&self, context: &Context) -> Result<String, FillError> {
        Ok(match self.fill(context)? {
            Value::String(text) => text,
            other => to_text(&other).into_owned(),
        })
    }

    /// One key of a map.
    pub fn get(&self, key: &str) -> &Self {
        let Self::Map(pairs) = self else {
            return &Self::Absent;
        };

        pairs
            .iter()
            .find(|(known, _)| known == key)
            .map_or(&Self::Absent, |(_, tree)| tree)
    }

    /// A string as it was written, be it a template or not.
    pub fn written(&self) -> Option<&str> {
        match self {
            Self::Constant(value) => value.as_str(),
            Self::Template(template, _) | Self::Checked(template, _) => Some(template.source()),
            _ => None,
        }
    }

    /// The items of a list that is written out.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// Whether nothing was written here.
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    /// The value, if it has no template anywhere.
    pub fn constant(&self) -> Option<Value> {
        match self {
            Self::Absent => Some(Value::Null),
            Self::Constant(value) => Some(value.clone()),
            Self::Template(..) | Self::Checked(..) => None,
            Self::List(trees) => trees.iter().map(Self::constant).collect(),
            Self::Map(pairs) => pairs
                .iter()
                .map(|(key, tree)| Some((key.clone(), tree.constant()?)))
                .collect(),
        }
    }
}
