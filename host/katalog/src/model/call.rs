//! Calls to other servers: `external`, and `cross` with a `source`.

use std::time::Duration;

use super::{condition::Conditions, tree::Tree};

/// One HTTP call.
#[derive(Debug)]
pub struct Call {
    /// Its key under `.external`.
    pub name: String,
    /// When in a reconcile it is made.
    pub stage: CallStage,
    /// Whether it is made at all.
    pub when: Conditions,
    /// Whether it is made in a reconcile, and not only at admission.
    pub on_reconcile: bool,
    /// The method, in capitals.
    pub method: String,
    /// The URL.
    pub url: Tree,
    /// The URL's host, if no template has a part in that.
    pub written_host: Option<String>,
    /// The headers, as they were written.
    pub headers: Vec<(String, String)>,
    /// The header that carries the credential, and where that comes from.
    pub credential: Option<(String, Credential)>,
    /// The body.
    pub body: Tree,
    /// How long it may take.
    pub timeout: Duration,
    /// The one status that is no error. Without it, all below 400 are none.
    pub expected_status: Option<usize>,
    /// Whether the reconcile goes on after an error.
    pub continues_on_error: bool,
    /// How long a reply is used again.
    pub cache_for: Duration,
}

/// The points of a reconcile at which calls are made, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallStage {
    /// Before the gates. A failure does not close them.
    OpenGate,
    /// Before the gates. A failure closes them.
    ClosedGate,
    /// Once the gates are open, for a plugin's `args`.
    Plugin,
    /// Before the validation rules.
    Validation,
    /// Before the mutation rules.
    Mutation,
    /// Before the objects.
    Objects,
}

/// Where a call's credential comes from.
#[derive(Debug)]
pub enum Credential {
    /// One of the host's variables, which must be set.
    Variable(String),
    /// The same, but while it is not set the call has no credential.
    OptionalVariable(String),
    /// A Secret.
    Secret(SecretKey),
    /// A template. If it gives nothing, the call has no credential.
    Template(Tree),
}

/// One value of a Secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SecretKey {
    /// The Secret's namespace, unless that is the host's.
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
    /// The key.
    pub key: String,
}

/// An item of `cross` whose CR is another operator's.
#[derive(Debug)]
pub struct RemoteCross {
    /// The call, whose name is the key under `.cross`.
    pub call: Call,
    /// What follows the call's URL. In it, `{cr}` stands for the other CR's namespace and name.
    pub route: String,
    /// `name` and `namespace`.
    pub selector: Tree,
}
