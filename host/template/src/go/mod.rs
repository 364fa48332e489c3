//! Go's `text/template`: text to tokens, to a tree, to minijinja source.

mod lex;
mod literal;
mod lower;
mod parse;

use std::collections::BTreeSet;

use crate::{
    engine,
    error::ParseError,
    limits::{MAX_STACK, RUN_STACK},
    nesting,
    template::{ENTRY_POINT, Template},
};

pub(crate) fn compile(source: &str, user_notes: &BTreeSet<String>) -> Result<Template, ParseError> {
    let tree = parse::parse(lex::lex(source)?)?;
    let (lowered, references) = lower::lower(&tree, user_notes)?;
    nesting::check(&lowered)?;
    let mut environment = engine::GO.clone();

    // Lowered code is well formed, so only minijinja's limit on nesting can refuse it.
    environment
        .add_template_owned(ENTRY_POINT, lowered)
        .map_err(|_| ParseError::new(nesting::TOO_DEEP))?;

    let stack = if tree.definitions.is_empty() {
        RUN_STACK
    } else {
        MAX_STACK
    };

    Ok(Template {
        environment,
        references,
        source: source.into(),
        stack,
    })
}
