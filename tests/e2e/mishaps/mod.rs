//! What happens to a cluster over the years: restores, lost objects, lost rights and other controllers.

mod data;
mod growth;
mod isolation;
mod leftovers;
mod refusals;
mod restores;
mod rivals;
mod upgrade;

use crate::harness::*;

/// An entry whose application uses a database under this name.
fn with_database(name: &str) -> String {
    format!(
        "imports: [{{motif: database, as: {name}}}]\n\
         operatorBox: {{onReconcile: {{deployments: [{{name: '{{{{ .metadata.name }}}}-app', image: app, uses: [{name}]}}]}}}}"
    )
}

/// An entry with these blocks under `onReconcile`.
fn reconciling(blocks: &str) -> String {
    format!("operatorBox: {{onReconcile: {{{blocks}}}}}")
}

fn uid(lab: &Lab, kind: &str, name: &str) -> String {
    lab.must(kind, name).uid().into()
}

/// Deletes a claim, and plays the controller that lets it go.
fn delete_claim(lab: &Lab, name: &str) {
    lab.delete("PersistentVolumeClaim", name);
    let url = lab.url("PersistentVolumeClaim", name);
    let release = json!({"metadata": {"finalizers": null}});
    lab.cluster.send(
        "PATCH",
        &url,
        Some(("application/merge-patch+json", &release)),
    );
}
