//! `gateway`.

use super::{
    Loader,
    calls::{secret_key, variable_in},
    compose::RawEntry,
};
use crate::{
    model::{Gateway, GatewayToken, Intake, Oidc, StoredToken, TokenSource},
    node::Node,
};

/// An issuer whose tokens anyone can get.
struct Preset {
    key: &'static str,
    issuer: &'static str,
    /// The claims of which one must be pinned, or strangers would pass.
    identities: &'static [&'static str],
}

const PRESETS: [Preset; 3] = [
    Preset {
        key: "githubOIDC",
        issuer: "https://token.actions.githubusercontent.com",
        identities: &["repository", "repositoryOwner"],
    },
    Preset {
        key: "gitlabOIDC",
        issuer: "https://gitlab.com",
        identities: &["namespacePath"],
    },
    Preset {
        key: "vaultOIDC",
        issuer: "",
        identities: &["entityName", "entityID", "namespace", "allow"],
    },
];

fn stored_token(node: &Node) -> StoredToken {
    StoredToken {
        place: secret_key(node),
        rotate_after: node.duration("rotateAfter").filter(|age| !age.is_zero()),
    }
}

fn claims(holder: &Node, path: &str) -> Vec<(String, String)> {
    let scalars = holder
        .pairs_at(path)
        .iter()
        .filter(|pair| pair.value.scalar().is_some());
    scalars
        .map(|pair| (pair.key.clone(), pair.value.as_text().into()))
        .collect()
}

/// `jobWorkflowRef` as `job_workflow_ref`, and `entityID` as `entity_id`.
fn claim_name(key: &str) -> String {
    let mut name = String::new();
    for letter in key.replace("ID", "Id").chars() {
        if letter.is_ascii_uppercase() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

fn vault_issuer(node: &Node) -> Option<String> {
    let server = node.text("url")?.trim_end_matches('/');
    let namespace = node
        .text("namespace")
        .map(|name| format!("/{}", name.trim_matches('/')));
    Some(format!(
        "{server}/v1{}/identity/oidc",
        namespace.unwrap_or_default()
    ))
}

impl Loader<'_> {
    /// The gateway of the first file that has one, or of a Komposer above that.
    pub(super) fn gateway(&mut self, katalog: &str, raw_entries: &[RawEntry]) -> Option<Gateway> {
        let node = raw_entries.iter().find_map(|raw| raw.shared("gateway"))?;
        if let Some(standalone) = node
            .get("standalone")
            .filter(|flag| flag.as_flag() == Some(true))
        {
            self.error(standalone.span, "`standalone` is not supported by Konsort")
                .help("the gateway is a part of the host that runs the operator");
        }

        let mut gateway = Gateway {
            has_api: node.flag("api.enabled") == Some(true),
            ..Gateway::default()
        };
        let audience = node.text("endpoint").unwrap_or(katalog);
        for token in node.list("api.auth.tokens") {
            let source = self.token_source(token, audience);
            if let Some((name, source)) = token.text("name").zip(source) {
                // An included file's tokens come first, and the Katalog's own replace them.
                gateway.tokens.retain(|earlier| earlier.name != name);
                gateway.tokens.push(GatewayToken {
                    name: name.into(),
                    source,
                });
            }
        }
        for intake in node.list("webhooks.generic") {
            let loaded = self.intake(intake, &gateway);
            gateway.intakes.extend(loaded);
        }

        if !gateway.has_api && gateway.intakes.is_empty() {
            return None;
        }
        if !raw_entries
            .iter()
            .any(|raw| raw.is_enabled() && raw.is_served())
        {
            self.error(node.span, "this gateway serves nothing")
                .help("give an entry `serve: {enabled: true}`");
        }
        Some(gateway)
    }

    fn token_source(&mut self, token: &Node, audience: &str) -> Option<TokenSource> {
        let sources: Vec<_> = token
            .pairs()
            .iter()
            .filter(|pair| pair.key != "name")
            .collect();
        let [source] = sources[..] else {
            if self.is_whole(token) {
                self.error(token.span, "a token needs exactly one source")
                    .help("give one of: token, secretRef, oidc, githubOIDC, gitlabOIDC, vaultOIDC");
            }
            return None;
        };

        let node = &source.value;
        match source.key.as_str() {
            "token" => {
                let name = variable_in(node.as_text());
                if name.is_none() {
                    self.error(token.span, "a token's value must not stand in the Katalog")
                        .help("name a variable, as in `token: ${CI_TOKEN}`, or use `secretRef`");
                }
                Some(TokenSource::Variable(name?.into()))
            }
            "secretRef" => Some(TokenSource::Secret(stored_token(node))),
            "oidc" => {
                if node.get("audience").is_none() && node.pairs_at("allow").is_empty() {
                    self.warn(node.span, "every token of this issuer passes")
                        .help("narrow it with `audience` or `allow`");
                }
                Some(TokenSource::Oidc(Oidc {
                    issuer: node.text("issuer")?.into(),
                    audience: node.text("audience").map(Into::into),
                    claims: claims(node, "allow"),
                }))
            }
            key => {
                let preset = PRESETS.iter().find(|preset| preset.key == key)?;
                Some(TokenSource::Oidc(self.preset(preset, node, audience)))
            }
        }
    }

    fn preset(&mut self, preset: &Preset, node: &Node, audience: &str) -> Oidc {
        let mut allowed = node.pairs_at("allow").iter();
        if !allowed.any(|pair| preset.identities.contains(&pair.key.as_str()))
            && self.is_whole(node)
        {
            self.error(node.span, "anyone could get a token that passes this")
                .help(format!(
                    "under `allow`, give one of: {}",
                    preset.identities.join(", ")
                ));
        }
        if node.get("audience").is_none() {
            self.warn(
                node.span,
                format!("with no `audience`, a token must be made for `{audience}`"),
            )
            .help("set `audience` to what your pipeline asks for");
        }

        let named = claims(node, "allow")
            .into_iter()
            .map(|(key, value)| (claim_name(&key), value));
        let issuer = node.text("issuer").unwrap_or(preset.issuer);
        Oidc {
            issuer: vault_issuer(node).unwrap_or_else(|| issuer.into()),
            audience: Some(node.text("audience").unwrap_or(audience).into()),
            claims: named.chain(claims(node, "allow.allow")).collect(),
        }
    }

    fn intake(&mut self, node: &Node, gateway: &Gateway) -> Option<Intake> {
        let path = node
            .get("path")
            .filter(|_| node.flag("enabled") != Some(false))?;
        let text = path.as_text();
        let is_taken = text == "/"
            || ["/api/", "/page/"]
                .iter()
                .any(|start| text.starts_with(start))
            || gateway.intakes.iter().any(|earlier| earlier.path == text);
        if is_taken || !text.starts_with('/') {
            self.error(path.span, "a webhook needs a path of its own")
                .help("write one such as `/webhooks/deploy`");
        }
        Some(Intake {
            name: node.text("name")?.into(),
            path: text.into(),
            key: stored_token(node.get("secretRef")?),
        })
    }
}
