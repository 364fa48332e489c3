//! The `templates: jinja` dialect.

use std::collections::BTreeSet;

use crate::{
    assignment, engine,
    error::ParseError,
    limits::{MAX_STACK, RUN_STACK, STACK_PER_BYTE},
    nesting,
    notes::{Functions, RANDOM_NOTES, note_names, unknown_function},
    template::{ENTRY_POINT, References, Template},
};

pub(crate) fn compile(source: &str, user_notes: &BTreeSet<String>) -> Result<Template, ParseError> {
    let source = source.trim();
    nesting::check(source)?;
    refuse_loop_control_with_with(source)?;
    let mut environment = engine::JINJA.clone();
    let invalid =
        |error: minijinja::Error| ParseError::new(error.detail().unwrap_or("invalid Jinja"));
    environment
        .add_template_owned(ENTRY_POINT, source.to_owned())
        .map_err(invalid)?;
    let variables = environment
        .get_template(ENTRY_POINT)
        .map_err(invalid)?
        .undeclared_variables(true);

    let mut references = References::default();
    for variable in &variables {
        let is_note = user_notes.contains(variable) || note_names().any(|name| name == variable);
        let is_called = is_called(source, variable);
        if is_called && is_note {
            references.calls.insert(variable.clone());
        } else if !is_called {
            references
                .paths
                .insert(variable.split('.').map(Into::into).collect());
        } else if !variable.contains('.') && environment.globals().all(|(name, _)| name != variable)
        {
            return Err(unknown_function(variable, user_notes, Functions::Notes));
        }
    }

    // Filters are not variables, and a random note must not hide as one.
    for filter in source.split('|').skip(1) {
        for name in RANDOM_NOTES {
            if filter.trim_start().starts_with(name) {
                references.calls.insert(name.into());
            }
        }
    }

    let action = source
        .strip_prefix("{{")
        .and_then(|rest| rest.strip_suffix("}}"))
        .map(str::trim);
    references.is_bare_path = action.is_some_and(|action| variables.contains(action));
    references.is_text_cast =
        action.is_some_and(|action| action.ends_with("string") || action.starts_with("toString("));

    if let Some(wrapped) = assignment::wrapped(source) {
        environment
            .add_template_owned(ENTRY_POINT, wrapped)
            .map_err(invalid)?;
    }

    Ok(Template {
        environment,
        references,
        source: source.into(),
        stack: stack_for(source),
    })
}

fn stack_for(source: &str) -> usize {
    let can_recurse = ["macro", "caller", "recursive"]
        .iter()
        .any(|word| source.contains(word));

    if can_recurse {
        MAX_STACK
    } else {
        (RUN_STACK + source.len().saturating_mul(STACK_PER_BYTE)).min(MAX_STACK)
    }
}

/// Whether `name` stands anywhere as a whole word, with `(` after it.
fn is_called(source: &str, name: &str) -> bool {
    source.match_indices(name).any(|(at, _)| {
        let before = &source[..at];
        let after = &source[at + name.len()..];
        let is_part_of_word =
            before.ends_with(|c: char| c.is_alphanumeric() || c == '_' || c == '.');
        !is_part_of_word && after.trim_start().starts_with('(')
    })
}

/// minijinja panics when `break` or `continue` leaves a block that has a frame or a capture of its own.
fn refuse_loop_control_with_with(source: &str) -> Result<(), ParseError> {
    let mut tags = BTreeSet::new();
    for tag in source.split("{%").skip(1) {
        let tag = tag.trim_start_matches(['-', '+']).trim_start();
        let (keyword, _) = tag
            .split_once(|c: char| !c.is_alphabetic())
            .unwrap_or((tag, ""));
        tags.insert(keyword);
    }

    if !tags.contains("break") && !tags.contains("continue") {
        return Ok(());
    }

    for tag in ["with", "filter", "endset", "call", "autoescape"] {
        if tags.contains(tag) {
            return Err(ParseError {
                message: format!(
                    "`break` and `continue` cannot be used in a template that has `{tag}`"
                ),
                help: Some(
                    "use `{% set x = … %}`, or filter the loop with `{% for … if … %}`".into(),
                ),
            });
        }
    }

    Ok(())
}
