//! Says what a YAML syntax error most likely means.

use super::{
    error::ParseError,
    visit::{MAX_DEPTH, too_many_values},
};

/// libyaml takes quadratic time over nested brackets, before any limit of ours could apply.
pub(super) fn refuse_deep_brackets(text: &str) -> Result<(), ParseError> {
    let mut depth = 0_usize;
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }

        if depth > 1000 {
            let message = format!("the file is nested more than {MAX_DEPTH} levels deep");
            return Err(ParseError::without_help(message, Some(offset)));
        }
    }
    Ok(())
}

pub(super) fn explain(text: &str, error: &serde_yaml::Error) -> ParseError {
    let offset = error
        .location()
        .map(|location| text.floor_char_boundary(location.index()));
    let start = offset.map_or(0, |offset| {
        text[..offset].rfind('\n').map_or(0, |end| end + 1)
    });

    let line = text[start..].lines().next().unwrap_or_default();
    // A key that lost its colon shows only on the next line.
    let before = text[..start]
        .trim_end_matches('\n')
        .rfind('\n')
        .unwrap_or(0);
    let full = error.to_string();
    let message = full.split(" at line ").next().unwrap_or_default();
    // What comes before our own messages is serde_yaml's path, which can be as long as the nesting.
    let message = message
        .rsplit_once(": ")
        .map_or(message, |(_, cause)| cause);

    let indentation = &line[..line.len() - line.trim_start().len()];
    let has_bare_template = line
        .match_indices("{{")
        .next()
        .is_some_and(|(at, _)| line[..at].trim_end().ends_with([':', '-', '[', ',']));
    if indentation.contains('\t') {
        ParseError::new(
            "this line is indented with a tab",
            "YAML allows only spaces for indentation",
            offset,
        )
    } else if text[before..start + line.len()].contains('\u{a0}') {
        ParseError::new(
            "there is a no-break space here, as in text from a web page",
            "type a plain space",
            offset,
        )
    } else if has_bare_template {
        ParseError::new(
            "YAML reads a value that starts with `{{` as a map",
            "put the template in quotes",
            offset,
        )
    } else if line.contains("\"{{") && line.matches('"').count() > 2 {
        ParseError::new(
            message,
            "a template that holds double quotes goes in single quotes",
            offset,
        )
    } else {
        reword(message, offset)
    }
}

/// serde_yaml's errors have no kinds, only text. So this chooses nothing but the wording:
/// the file is refused in any case.
fn reword(message: &str, offset: Option<usize>) -> ParseError {
    if message.contains("repetition limit") {
        ParseError::without_help(too_many_values(), offset)
    } else if message.contains("mapping values are not allowed")
        || message.contains("did not find expected")
    {
        let help = "check the indentation, and put a value that holds `: ` in quotes";
        ParseError::new(message, help, offset)
    } else {
        ParseError::without_help(message, offset)
    }
}
