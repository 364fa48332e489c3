//! The languages that have an SDK.

use std::path::Path;

/// A language in which a plugin is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the language of its name")]
pub enum Language {
    Rust,
    TypeScript,
    Go,
    Python,
}

impl Language {
    /// That of the project in a folder.
    pub(crate) fn of(folder: &Path) -> Option<Self> {
        let signs = [
            ("Cargo.toml", Self::Rust),
            ("go.mod", Self::Go),
            ("package.json", Self::TypeScript),
            ("plugin.py", Self::Python),
        ];
        signs
            .into_iter()
            .find(|(file, _)| folder.join(file).is_file())
            .map(|(_, language)| language)
    }

    /// What runs a starter's tests.
    pub fn test_command(self) -> &'static str {
        match self {
            Self::Rust => "cargo test",
            Self::TypeScript => "npm test",
            Self::Go => "go test",
            Self::Python => "python3 -m unittest",
        }
    }
}
