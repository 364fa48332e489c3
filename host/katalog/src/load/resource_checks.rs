//! Mistakes in resource blocks that the grammar cannot see.

use konsort_domain::parse_duration;

use super::Loader;
use crate::{model::Block, node::Node};

impl Loader<'_> {
    /// What the grammar cannot say: keys that need, or exclude, each other.
    pub(super) fn check_resource(&mut self, block: Block, node: &Node, once: bool) {
        self.check_rotation(node, once);
        self.check_pod(block, node);
        self.warn_of_dropped_newlines(node);
    }

    /// A value under these keys is often a file, whose last line some programs ignore without its newline.
    fn warn_of_dropped_newlines(&mut self, node: &Node) {
        for key in ["data", "patch.data", "patch.stringData"] {
            for pair in node.pairs_at(key) {
                if self.is_template(&pair.value) && loses_last_newline(pair.value.as_text()) {
                    let message = format!(
                        "`{}` holds a template, so its last newline is dropped",
                        pair.key
                    );
                    self.warn(pair.key_span, message).help(
                        r#"to keep it, end the text with `{{ "\n" }}`; if you do not need it, write `|-` or `>-`"#,
                    );
                }
            }
        }
    }

    /// Some blocks need one of several keys, unless a `patch` supplies it.
    pub(super) fn check_alternatives(&mut self, block: Block, node: &Node) {
        let needs: &[&str] = match block {
            Block::Secret => &["data", "fromSecret", "tls"],
            Block::Service => &["port", "ports", "headless"],
            Block::PersistentVolume => &["hostPath", "csiDriver"],
            Block::Pdb => &["minAvailable", "maxUnavailable", "behavior"],
            _ => return,
        };

        let has_one =
            node.get("patch").is_some() || needs.iter().any(|key| node.get(key).is_some());
        if !has_one && self.is_whole(node) {
            self.error(node.span, format!("`{}` is missing", needs[0]))
                .help(format!("give one of: {}", needs.join(", ")));
        }
    }

    fn check_rotation(&mut self, node: &Node, once: bool) {
        if let Some(period) = node.get("rotateAfter") {
            let text = period.as_text();
            if !once {
                self.error(period.span, "only a generated Secret rotates")
                    .help("add `once: true`");
            } else if !self.is_template(period) && text != "never" && parse_duration(text).is_err()
            {
                self.warn(
                    period.span,
                    format!("`{text}` is not a duration, so this Secret never rotates"),
                )
                .help("write one such as 90d, or `never`");
            }
        }
    }

    fn check_pod(&mut self, block: Block, node: &Node) {
        if block == Block::StatefulSet
            && let Some(surge) = node.get("rollingUpdate.maxSurge")
        {
            self.warn(surge.span, "`maxSurge` has no effect on a StatefulSet")
                .help("it replaces pods in place");
        }

        let rolls = matches!(
            block,
            Block::Deployment | Block::StatefulSet | Block::DaemonSet
        ) || node.text("rerun") == Some("onChange");
        if !rolls && let Some(sources) = node.get("restartOn") {
            self.error(sources.span, "this workload does not replace its pods when it changes")
                .help("`restartOn` is for Deployments, StatefulSets, DaemonSets, and Jobs with `rerun: onChange`");
        }

        for volume in node.list("volumes") {
            let has_name_and_source = volume.pairs().len() == 2;
            if !has_name_and_source && self.is_whole(volume) && !self.is_template(volume) {
                self.error(volume.span, "a volume needs exactly one source")
                    .help(
                        "give one of: configMap, secret, emptyDir, persistentVolumeClaim, hostPath",
                    );
            }
        }

        let sources = ["envFrom.secretRef", "envFrom.configMapRef"]
            .into_iter()
            .flat_map(|key| node.list(key));
        for suffix in sources
            .filter(|source| source.get("keys").is_none())
            .filter_map(|source| source.get("suffix"))
        {
            self.error(
                suffix.span,
                "Kubernetes can add a suffix only to single variables",
            )
            .help("list them under `keys`");
        }
    }

    /// Database images read their password only on an empty volume.
    pub(super) fn warn_of_rotation_over_data(&mut self, phases: &[&Node]) {
        let entries = |key: &'static str| phases.iter().flat_map(move |phase| phase.list(key));

        let workloads: Vec<_> = ["statefulSets", "deployments", "replicaSets", "pods"]
            .into_iter()
            .flat_map(entries)
            .filter(|workload| keeps_data(workload))
            .collect();
        for secret in entries("secrets") {
            let Some((name, period)) = secret.text("name").zip(secret.get("rotateAfter")) else {
                continue;
            };

            if period.as_text() != "never"
                && secret.get("tls").is_none()
                && workloads.iter().any(|workload| uses_secret(workload, name))
            {
                self.warn(period.span, "rotation does not reach a server that keeps its password on a volume")
                    .help("the first values stay in `<name>-initial`; change the server's password yourself, or use `never`");
            }
        }
    }
}

/// Whether a template ends in a newline, and its last action does not say what should become of that.
fn loses_last_newline(template: &str) -> bool {
    let text = template.trim_end();
    let is_trimmed_on_purpose = text.ends_with("-}}") || text.ends_with("-%}");
    let last_action = text.strip_suffix("}}").unwrap_or_default().trim_end();
    let prints_newline = last_action.ends_with(r#"\n""#) || last_action.ends_with(r"\n'");

    template.ends_with('\n') && !is_trimmed_on_purpose && !prints_newline
}

fn keeps_data(workload: &Node) -> bool {
    let is_claim = |volume: &Node| volume.get("persistentVolumeClaim").is_some();
    workload.get("volumeClaimTemplates").is_some() || workload.list("volumes").iter().any(is_claim)
}

fn uses_secret(workload: &Node, name: &str) -> bool {
    let variables = workload
        .list("env")
        .iter()
        .filter_map(|variable| variable.text("valueFrom.secretKeyRef.name"));
    let sources = workload
        .list("envFrom.secretRef")
        .iter()
        .filter_map(|source| source.text("name"));
    let volumes = workload.list("volumes").iter().filter_map(|volume| {
        volume
            .text("secret.name")
            .or(volume.text("secret.secretName"))
    });

    variables
        .chain(sources)
        .chain(volumes)
        .any(|used| used == name)
}
