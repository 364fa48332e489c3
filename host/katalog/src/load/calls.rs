//! `external`, and the `source` of a `cross`.

use std::time::Duration;

use super::Loader;
use crate::{
    model::{Call, CallStage, Conditions, Credential, Part, RemoteCross, SecretKey, Tree},
    node::Node,
};

const AUTHORIZATION: &str = "Authorization";
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const SOURCE_TIMEOUT: Duration = Duration::from_secs(5);

/// The name in `$NAME` or `${NAME}`.
pub(super) fn variable_in(text: &str) -> Option<&str> {
    let name = text.strip_prefix('$')?;
    let name = name
        .strip_prefix('{')
        .and_then(|rest| rest.strip_suffix('}'))
        .unwrap_or(name);
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then_some(name)
}

pub(super) fn secret_key(node: &Node) -> SecretKey {
    SecretKey {
        namespace: node.text("namespace").map(Into::into),
        name: node.text("name").unwrap_or_default().into(),
        key: node.text("key").unwrap_or_default().into(),
    }
}

/// The host of a URL, unless a template could add to it.
fn written_host(url: &str) -> Option<String> {
    let (_, rest) = url
        .split_once("://")
        .filter(|(scheme, _)| !scheme.contains('{'))?;
    let authority = rest.split(['/', '?', '#']).next()?;
    let host = authority.rsplit('@').next()?;
    (!authority.contains('{')).then(|| host.into())
}

impl Loader<'_> {
    /// Adds the `external` of `holder` to a part.
    pub(super) fn calls(&mut self, holder: Option<&Node>, stage: CallStage, part: &mut Part) {
        let written = holder.map_or(&[][..], |holder| holder.list("external"));
        let items = written.iter().flat_map(|item| match item.get("calls") {
            Some(included) => included.items(),
            None => std::slice::from_ref(item),
        });

        let first = part.calls.len();
        for node in items {
            let Some(call) = self.call(node, stage) else {
                continue;
            };
            if part.calls[first..]
                .iter()
                .any(|earlier| earlier.name == call.name)
            {
                self.error(
                    node.span,
                    format!("another call is also named `{}`", call.name),
                )
                .help("give each its own `name`");
            }
            part.calls.push(call);
        }
    }

    fn call(&mut self, node: &Node, stage: CallStage) -> Option<Call> {
        if let Some(protocol) = node.get("protocol")
            && !["http", "https"].contains(&protocol.as_text())
        {
            self.error(
                protocol.span,
                format!(
                    "the protocol `{}` is not supported by Konsort",
                    protocol.as_text()
                ),
            )
            .help("only HTTP can be called; put an HTTP API in front of that server");
            return None;
        }
        let Some((name, url)) = node.text("name").zip(node.get("url")) else {
            if self.is_whole(node) {
                self.error(node.span, "a call needs a `name` and a `url`");
            }
            return None;
        };

        let headers = node.pairs_at("headers");
        for pair in headers {
            if self.is_template(&pair.value) {
                self.warn(
                    pair.value.span,
                    "a header is sent as it is written, and not filled in",
                )
                .help("use `token` or `auth` for a credential");
            }
        }
        Some(Call {
            stage,
            when: self.conditions(node),
            on_reconcile: node.flag("fires.reconcile").unwrap_or(true),
            method: node.text("method").unwrap_or("GET").into(),
            headers: headers
                .iter()
                .map(|pair| (pair.key.clone(), pair.value.as_text().into()))
                .collect(),
            body: self.tree_at(node, "body"),
            timeout: node.duration("timeout").unwrap_or(CALL_TIMEOUT),
            expected_status: node.count("expectedStatus"),
            continues_on_error: node.flag("continueOnError").unwrap_or(false),
            ..self.plain_get(name, url, node)
        })
    }

    /// A GET with the credential and the `cacheFor` of `node`.
    fn plain_get(&mut self, name: &str, url: &Node, node: &Node) -> Call {
        let is_http = ["http://", "https://"]
            .iter()
            .any(|scheme| url.as_text().starts_with(scheme));
        if !is_http && !self.is_template(url) {
            self.error(url.span, "only http and https URLs can be called");
        }
        Call {
            name: name.into(),
            stage: CallStage::Objects,
            when: Conditions::default(),
            on_reconcile: true,
            method: "GET".into(),
            url: self.tree(url),
            written_host: written_host(url.as_text()),
            headers: Vec::new(),
            credential: self.credential(node),
            body: Tree::Absent,
            timeout: SOURCE_TIMEOUT,
            expected_status: None,
            continues_on_error: false,
            cache_for: node.duration("cacheFor").unwrap_or_default(),
        }
    }

    /// The header and its credential, from `auth` or from the older `token`.
    fn credential(&mut self, node: &Node) -> Option<(String, Credential)> {
        let header = node.text("auth.header").unwrap_or(AUTHORIZATION).into();
        let Some(auth) = node.get("auth") else {
            let token = node.get("token")?;
            let credential = match variable_in(token.as_text()) {
                Some(name) => Credential::OptionalVariable(name.into()),
                None => Credential::Template(self.tree(token)),
            };
            return Some((header, credential));
        };

        let variable = match (auth.text("env"), auth.text("token")) {
            (Some(name), _) => variable_in(name).or(Some(name)),
            (None, token) => token.and_then(variable_in),
        };
        match (auth.get("secretRef"), variable) {
            (Some(secret), None) => Some((header, Credential::Secret(secret_key(secret)))),
            (None, Some(name)) => Some((header, Credential::Variable(name.into()))),
            _ => {
                self.error(auth.span, "`auth` needs one source")
                    .help("give either `secretRef`, or a variable as `env: NAME`");
                None
            }
        }
    }

    pub(super) fn remote_cross(&mut self, node: &Node) -> Option<RemoteCross> {
        let source = node.get("source")?;
        let entry = node.text("crd");
        let protocol = source.text("protocol").or(source.text("type"));
        let (url, route) = match (source.get("endpoint"), source.get("host"), entry) {
            (Some(endpoint), None, _) => (endpoint, String::new()),
            (None, Some(host), Some(entry)) => {
                let below = match protocol {
                    Some("cr") => "/cr/{cr}",
                    Some("events") => "/cr/{cr}/events",
                    Some("health") => "/health",
                    _ => "",
                };
                (host, format!("/katalog/{entry}{below}"))
            }
            _ => {
                self.error(source.span, "this `source` does not say where to ask")
                    .help("give either `endpoint`, or `host` with a `crd` beside `source`");
                return None;
            }
        };
        let Some(alias) = node.text("as").or(entry) else {
            self.error(node.span, "`as` is missing")
                .help("name the result");
            return None;
        };

        Some(RemoteCross {
            call: self.plain_get(alias, url, source),
            route,
            selector: self.tree_at(node, "selector"),
        })
    }
}
