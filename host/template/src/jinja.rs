//! The `templates: jinja` dialect.

use std::collections::BTreeSet;

use crate::{ENTRY_POINT, ParseError, References, Template, engine, note_names};

pub(crate) fn compile(source: &str, user_notes: &BTreeSet<String>) -> Result<Template, ParseError> {
    let source = source.trim();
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
        let is_called = source.match_indices(variable.as_str()).any(|(at, _)| {
            let is_part_of_word =
                source[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_' || c == '.');
            !is_part_of_word && source[at + variable.len()..].trim_start().starts_with('(')
        });
        if is_called && is_note {
            references.calls.insert(variable.clone());
        } else if !is_called {
            references
                .paths
                .insert(variable.split('.').map(Into::into).collect());
        } else if !variable.contains('.') && environment.globals().all(|(name, _)| name != variable)
        {
            return Err(ParseError::unknown_function(variable, user_notes));
        }
    }
    // Filters are not variables, and a random note must not hide as one.
    let filters = source.split('|').skip(1).map(str::trim_start);
    let random = filters.filter_map(|rest| {
        crate::RANDOM_NOTES
            .into_iter()
            .find(|name| rest.starts_with(name))
    });
    references.calls.extend(random.map(String::from));

    let action = source
        .strip_prefix("{{")
        .and_then(|rest| rest.strip_suffix("}}"))
        .map(str::trim);
    references.is_bare_path = action.is_some_and(|action| variables.contains(action));
    references.is_text_cast =
        action.is_some_and(|action| action.ends_with("string") || action.starts_with("toString("));
    Ok(Template {
        environment,
        references,
        source: source.into(),
    })
}

/// minijinja panics when `break` or `continue` leaves a block that has a frame or a capture of its own.
fn refuse_loop_control_with_with(source: &str) -> Result<(), ParseError> {
    let tags: BTreeSet<&str> = source
        .split("{%")
        .skip(1)
        .filter_map(|tag| {
            tag.trim_start_matches(['-', '+'])
                .trim_start()
                .split(|c: char| !c.is_alphabetic())
                .next()
        })
        .collect();
    let has_control = tags.contains("break") || tags.contains("continue");
    match ["with", "filter", "endset", "call", "autoescape"]
        .into_iter()
        .find(|tag| tags.contains(tag))
    {
        Some(tag) if has_control => Err(ParseError {
            message: format!(
                "`break` and `continue` cannot be used in a template that has `{tag}`"
            ),
            help: Some("use `{% set x = … %}`, or filter the loop with `{% for … if … %}`".into()),
        }),
        _ => Ok(()),
    }
}
