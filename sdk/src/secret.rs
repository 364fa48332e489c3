//! Secret values that a plugin describes, and the host makes and keeps.

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const DIGITS: &str = "0123456789";

/// The recipe for one key of a Secret. One with a random part is made once, and then kept.
///
/// ```
/// # use konsort_sdk::SecretValue;
/// let password = SecretValue::password(32);
/// let url = SecretValue::text("redis://:").then(SecretValue::key("creds", "password")).then("@cache:6379");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretValue(pub(crate) Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Text(String),
    Random { length: u32, alphabet: String },
    Key { secret: String, key: String },
}

impl SecretValue {
    /// Literal text.
    pub fn text(text: impl Into<String>) -> Self {
        Self(vec![Part::Text(text.into())])
    }

    /// `length` random characters of `alphabet`.
    pub fn random(length: u32, alphabet: impl Into<String>) -> Self {
        Self(vec![Part::Random {
            length,
            alphabet: alphabet.into(),
        }])
    }

    /// Letters and digits, which need no escaping in a URL. The first is a letter, so that no
    /// configuration file reads the value as a number.
    pub fn password(length: u32) -> Self {
        let first = Self::random(1, LETTERS);
        let rest = Self::random(length.saturating_sub(1), [LETTERS, DIGITS].concat());
        first.then(rest)
    }

    /// The value of a key of a Secret in the same plan.
    pub fn key(secret: impl Into<String>, key: impl Into<String>) -> Self {
        Self(vec![Part::Key {
            secret: secret.into(),
            key: key.into(),
        }])
    }

    /// This, followed by `next`.
    #[must_use]
    pub fn then(mut self, next: impl Into<Self>) -> Self {
        self.0.extend(next.into().0);
        self
    }
}

impl From<&str> for SecretValue {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<String> for SecretValue {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

/// The recipe, with `<32 random>` and `<secret/key>` for what the host fills in.
impl std::fmt::Display for SecretValue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for part in &self.0 {
            match part {
                Part::Text(text) => f.write_str(text)?,
                Part::Random { length, .. } => write!(f, "<{length} random>")?,
                Part::Key { secret, key } => write!(f, "<{secret}/{key}>")?,
            }
        }

        Ok(())
    }
}
