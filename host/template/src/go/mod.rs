//! Go's `text/template`: text to tokens, to a tree, to minijinja source.

mod doubts;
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
    notes::Functions,
    template::{ENTRY_POINT, Template},
};

pub(crate) fn compile(
    source: &str,
    user_notes: &BTreeSet<String>,
    functions: Functions,
) -> Result<Template, ParseError> {
    let tree = parse::parse(lex::lex(source)?)?;
    let (lowered, references) = lower::lower(&tree, user_notes, functions)?;
    nesting::check(&lowered)?;
    let mut environment = match functions {
        Functions::Notes => engine::GO.clone(),
        Functions::Helm => engine::HELM.clone(),
    };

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
