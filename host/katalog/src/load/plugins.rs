//! `hooks` and `constructor`.

use konsort_contract::parse_bytes;
use konsort_domain::{GrantedHeader, Grants, HostGrant, Kind, Limits, Permit, Reach};
use sha2::Digest;

use super::{Loader, inputs::Input, kinds::EntryKinds};
use crate::{model::PluginUse, node::Node};

impl Loader<'_> {
    pub(super) fn plugin(&mut self, node: &Node, entry_kinds: &EntryKinds) -> Option<PluginUse> {
        let permit = self.permit(node, entry_kinds);
        let reach = self.reach(node, entry_kinds);
        let Some(reference) = node.get("plugin") else {
            if self.is_whole(node) {
                self.error(node.span, "`plugin` is missing")
                    .help("name a Wasm component, as in `plugin: ./site.wasm`");
            }
            return None;
        };

        let found = self.library.reconciler_with(
            reference.as_text(),
            &self.base(reference.span),
            permit.clone(),
            reach.clone(),
        );
        let reconciler = match found {
            Ok(reconciler) => reconciler,
            Err(error) => {
                self.error(reference.span, error.to_string());
                return None;
            }
        };

        let description = reconciler.description();
        for code in description.motifs.iter().chain([description]) {
            self.scope.digest.update(&code.digest);
        }

        let args = self.bind(
            node,
            "args",
            Input::of_schema(&description.inputs).as_deref(),
        );
        Some(PluginUse {
            reconciler,
            permit,
            reach,
            reference: match reference.as_text() {
                file if file.ends_with(".wasm") && !file.starts_with("oci://") => {
                    self.path_of(reference).display().to_string()
                }
                other => other.into(),
            },
            args,
            runs_first: node.flag("runHooksFirst").unwrap_or(false),
        })
    }

    fn reach(&mut self, node: &Node, entry_kinds: &EntryKinds) -> Reach {
        let mut reach = Reach::default();
        reach.patch = node
            .list("grants.patch")
            .iter()
            .filter_map(|kind| self.kind(kind, entry_kinds))
            .collect();
        for written in node.list("grants.http") {
            let Some(host) = written.text("host") else {
                continue;
            };
            let grant = reach.hosts.push_mut(HostGrant::default());
            grant.host = host.into();
            grant.reads_in_shadow = written.get("shadow").is_some();
            for pair in written.pairs_at("headers") {
                let text = |path: &str| pair.value.text(path).map(String::from);
                let header = grant.headers.push_mut(GrantedHeader::default());
                header.name = pair.key.clone();
                header.prefix = text("prefix").unwrap_or_default();
                header.namespace = text("secretRef.namespace");
                header.secret = text("secretRef.name").unwrap_or_default();
                header.key = text("secretRef.key").unwrap_or_default();
            }
        }
        reach
    }

    fn permit(&mut self, node: &Node, entry_kinds: &EntryKinds) -> Permit {
        let mut kinds = |paths: &[&str]| -> Vec<Kind> {
            paths
                .iter()
                .flat_map(|path| node.list(path))
                .filter_map(|kind| self.kind(kind, entry_kinds))
                .collect()
        };

        let managed = kinds(&["managedResources", "resources"]);
        let read = kinds(&["grants.read"]);
        let hosts = || {
            node.list("grants.http")
                .iter()
                .map(|grant| grant.get("host").unwrap_or(grant))
        };
        for host in hosts()
            .filter(|host| host.as_text().contains(['/', '@', '*']) || host.as_text().is_empty())
        {
            self.error(
                host.span,
                format!("expected a host, found {}", host.describe()),
            )
            .help("write `api.example.com`, or `api.example.com:8443`");
        }

        let files = node
            .list("grants.files")
            .iter()
            .map(|folder| (folder.as_text().into(), self.path_of(folder)))
            .collect();
        let grants = Grants {
            read,
            http: hosts().map(|host| host.as_text().into()).collect(),
            files,
            namespaces: node.texts("grants.namespaces"),
        };

        let mut limits = Limits::default();
        limits.timeout = node.duration("limits.timeout").unwrap_or(limits.timeout);
        if let Some(memory) = node.get("limits.memory") {
            match parse_bytes(memory.as_text()) {
                Ok(bytes @ ..=Limits::MAX_MEMORY) => limits.memory = bytes,
                Ok(_) => {
                    self.error(memory.span, "a plugin can have at most 1Gi of memory");
                }
                Err(error) => {
                    self.error(memory.span, error.to_string());
                }
            }
        }

        Permit {
            managed,
            grants,
            limits,
        }
    }
}
