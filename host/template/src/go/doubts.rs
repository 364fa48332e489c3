//! Calls that work, and probably do not do what their author means.

use super::parse::{Operand, Term};

/// The notes whose first argument is the one that Helm's functions take last, each with how to call it.
const SUBJECT_FIRST: &[(&str, &str)] = &[
    ("contains", "text part"),
    ("hasPrefix", "text prefix"),
    ("hasSuffix", "text suffix"),
    ("trim", "text characters"),
    ("trimPrefix", "text prefix"),
    ("trimSuffix", "text suffix"),
    ("replace", "text old new"),
    ("split", "text separator"),
    ("join", "list separator"),
    ("repeat", "text count"),
    ("truncate", "text length"),
    ("truncateName", "text length"),
    ("ternary", "condition yes no"),
    ("boolTernary", "condition yes no"),
    ("boolDefault", "value fallback"),
    ("listHas", "list item"),
];

/// The warning and its help, if a note is called with its arguments in Helm's order.
pub(super) fn about_order(
    name: &str,
    operands: &[Operand],
    is_piped: bool,
) -> Option<(String, String)> {
    let (_, arguments) = SUBJECT_FIRST.iter().find(|(known, _)| *known == name)?;
    let (first, last) = operands.first().zip(operands.last())?;
    let is_backwards = match &first.term {
        // A constant may well be what is repeated.
        Term::Constant(value) if name == "repeat" => value.is_number(),
        Term::Constant(_) => !matches!(last.term, Term::Constant(_)),
        _ => false,
    };

    let message = if is_piped {
        format!("a pipe gives `{name}` its last argument, but it works on its first")
    } else if is_backwards {
        format!("`{name}` works on its first argument, and that is a constant here")
    } else {
        return None;
    };
    let help = format!(
        "write `{name} {arguments}`, or put `templates: helm` at the top of the file to have Helm's order"
    );
    Some((message, help))
}

/// In a chart, quotes are read as YAML after the template has run. Here they would stay in the value.
pub(super) fn about_quotes(name: &str) -> Option<(String, String)> {
    matches!(name, "quote" | "squote").then(|| {
        (
            format!(
                "`{name}` puts its quotes into the value, since the YAML has been read already"
            ),
            "leave it out, or use `toString`".into(),
        )
    })
}
