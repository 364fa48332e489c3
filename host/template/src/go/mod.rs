//! Go's `text/template`: text to tokens, to a tree, to minijinja source.

pub(crate) mod builtins;
mod lex;
mod literal;
mod lower;
mod parse;
pub(crate) mod print;
mod printf;

use std::collections::BTreeSet;

use crate::{ENTRY_POINT, ParseError, Template, engine};

pub(crate) fn compile(source: &str, user_notes: &BTreeSet<String>) -> Result<Template, ParseError> {
    let tree = parse::parse(lex::lex(source)?)?;
    let (lowered, references) = lower::lower(&tree, user_notes)?;
    let mut environment = engine::GO.clone();
    // Lowered code is well formed, so only minijinja's limit on nesting can refuse it.
    environment
        .add_template_owned(ENTRY_POINT, lowered)
        .map_err(|_| ParseError::new(parse::TOO_DEEP))?;
    Ok(Template {
        environment,
        references,
        source: source.into(),
    })
}
