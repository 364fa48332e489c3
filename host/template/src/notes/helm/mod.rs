//! The functions of `templates: helm`: Sprig's and Helm's, by their names and with their order of arguments.
//!
//! They hide the notes of the same names. `tests/helm` compares them with `helm template`.

mod collections;
mod numbers;
mod patterns;
mod text;
mod values;

use super::call::Note;

/// The functions that change the map that is their first argument.
pub(crate) const MUTATING: [&str; 4] = ["set", "unset", "merge", "mergeOverwrite"];

/// Helm's functions that Konsort lacks, and what to do instead.
const LACKING: &[(&[&str], &str)] = &[
    (
        &["include", "tpl"],
        "define a function under `notes`; text from a CR is never run as a template",
    ),
    (
        &["lookup"],
        "read the object with `lookup` in the `operatorBox`",
    ),
    (
        &[
            "now",
            "date",
            "dateInZone",
            "dateModify",
            "ago",
            "unixEpoch",
            "uuidv4",
            "shuffle",
            "randInt",
        ],
        "it would give a new value at every reconcile",
    ),
    (
        &["randAlpha", "randNumeric", "randAscii", "randBytes"],
        "use `randAlphaNum`, `randomHex` or `randomBase64`, in a Secret with `once: true`",
    ),
    (
        &[
            "genCA",
            "genPrivateKey",
            "genSelfSignedCert",
            "genSignedCert",
        ],
        "use a Secret with `tls`",
    ),
];

pub(crate) fn all() -> impl Iterator<Item = (&'static str, Note)> {
    [
        text::NOTES,
        patterns::NOTES,
        numbers::NOTES,
        values::NOTES,
        collections::NOTES,
    ]
    .into_iter()
    .flatten()
    .copied()
}

/// The names of the functions that `templates: helm` adds or replaces.
pub fn helm_function_names<'a>() -> impl Iterator<Item = &'a str> {
    all().map(|(name, _)| -> &'a str { name })
}

/// The function that a name stands for. Each one fails rather than hide an error, so `mustX` is `x`.
pub(crate) fn canonical(name: &str) -> String {
    if name == "randAlphaNum" {
        return "randomAlphanumeric".into();
    }
    match name
        .strip_prefix("must")
        .and_then(|rest| rest.split_at_checked(1))
    {
        Some((first, rest)) if first.chars().all(char::is_uppercase) => first.to_lowercase() + rest,
        _ => name.into(),
    }
}

pub(crate) fn instead_of(name: &str) -> Option<&'static str> {
    let (_, instead) = LACKING.iter().find(|(names, _)| names.contains(&name))?;
    Some(instead)
}
