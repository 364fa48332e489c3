//! `conversion`.

use std::sync::Arc;

use konsort_domain::{Manifest, Schema};

use super::{Loader, compose::RawEntry, kinds::EntryKind};
use crate::{
    model::{Conversion, ConversionPath},
    node::Node,
};

/// What tells an entry's kind, in any version.
fn kind_of(entry: &Node) -> [Option<&str>; 3] {
    let kind = entry.text("apiTypes.kind");
    let file = entry.text("crdFile").filter(|_| kind.is_none());
    [entry.text("apiTypes.group"), kind, file]
}

impl Loader<'_> {
    /// A CR has one controller, whatever its version. So an entry for a further version reconciles nothing.
    pub(super) fn leave_out_participants(&mut self, raw_entries: &mut Vec<RawEntry>) {
        let is_participant = |raw: &RawEntry| raw.node.flag("conversion.participant") == Some(true);
        let mut left_out = Vec::new();
        for raw in raw_entries.iter().filter(|raw| is_participant(raw)) {
            let mut others = raw_entries
                .iter()
                .filter(|other| other.is_enabled() && !is_participant(other));
            let Some(main) = others.find(|other| kind_of(&other.node) == kind_of(&raw.node)) else {
                continue;
            };
            if let Some(unused) = raw.node.get("operatorBox") {
                self.warn(unused.span, "a participant's `operatorBox` has no effect")
                    .help(format!(
                        "`{}` reconciles the CRs of every version",
                        main.name
                    ));
            }
            left_out.push(raw.name.clone());
        }
        raw_entries.retain(|raw| !left_out.contains(&raw.name));
    }

    pub(super) fn conversion(
        &mut self,
        raw: &RawEntry,
        entry_kind: Option<&EntryKind>,
    ) -> Option<Conversion> {
        let node = raw.node.get("conversion")?;
        let is_off = raw
            .shared("security.conversion.enabled")
            .and_then(Node::as_flag)
            == Some(false);
        if is_off || node.list("paths").is_empty() {
            return None;
        }

        let crd = entry_kind.and_then(|entry_kind| entry_kind.crd.as_ref());
        let versions: Option<Vec<_>> = crd.map(|crd| {
            crd["spec"]["versions"]
                .items()
                .iter()
                .map(|version| version["name"].text())
                .collect()
        });
        let schema_of = |version: &str| {
            Arc::new(
                crd.map(|crd| Schema::of_definition(crd, version))
                    .unwrap_or_default(),
            )
        };

        let own_schema = self.scope.schema.clone();
        let mut paths = Vec::new();
        for path in node.list("paths") {
            let (Some(from), Some(to), Some(spec)) =
                (path.get("from"), path.get("to"), path.get("spec"))
            else {
                continue;
            };
            for version in [from, to] {
                if let Some(known) = &versions
                    && !known.contains(&version.as_text())
                {
                    self.error(version.span, "the CRD has no such version")
                        .suggest(version.as_text(), known.iter().copied());
                }
            }
            self.scope.schema = schema_of(from.as_text());
            paths.push(ConversionPath {
                from: from.as_text().into(),
                to: to.as_text().into(),
                schema: schema_of(to.as_text()),
                spec: self.exact_tree(spec),
            });
        }
        self.scope.schema = own_schema;

        let conversion = Conversion {
            paths,
            updates_crd: node.flag("updateCRD").unwrap_or(false),
        };
        for (path, written) in conversion.paths.iter().zip(node.list("paths")) {
            if conversion.chain(&path.to, &path.from).is_none() {
                self.error(
                    written.span,
                    format!("no path leads back from {} to {}", path.to, path.from),
                )
                .help("the API server converts in both directions");
            }
        }
        Some(conversion)
    }
}
