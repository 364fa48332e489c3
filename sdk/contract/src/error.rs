//! The ways in which a rule can be broken.

/// A broken rule.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The name is not a lower-case label.
    #[error(
        "the resource name `{0}` must start with a letter, end with a letter or digit, and hold only a-z, 0-9 and `-`"
    )]
    NameSyntax(String),
    /// The name is too long.
    #[error("the resource name `{0}` is longer than 30 characters")]
    NameLength(String),
    /// The name is kept for the platform.
    #[error("the resource name `{0}` is reserved")]
    NameReserved(String),
    /// Two sources give one variable.
    #[error("the variable `{variable}` is already injected by the resource `{resource}`")]
    VariableTaken {
        /// The variable, with its prefix.
        variable: String,
        /// The resource that injects it.
        resource: String,
    },
    /// A store path has a placeholder that does not exist.
    #[error(
        "remote.path `{0}` has an unknown placeholder: use {{system}}, {{env}} or {{resource}}"
    )]
    Placeholder(String),
    /// External Secrets would not accept the interval.
    #[error("remote.refreshInterval `{0}` is not a duration in h, m or s, such as 1h")]
    RefreshInterval(String),
    /// The text is not a size.
    #[error("`{0}` is not a size, such as 512Mi or 5Gi")]
    Size(String),
}
