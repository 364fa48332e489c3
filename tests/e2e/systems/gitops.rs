//! `konsort system render --out`.

use std::{collections::BTreeSet, fs, process::Command};

use super::*;

/// The example as a tree, and its files.
fn tree() -> (Folder, Vec<String>) {
    let folder = Folder::new("store");
    let files = folder
        .example("system")
        .konsort("system render --out . --repo-url https://git.example.com/p.git");
    let files = files.ok().lines().map(Into::into).collect();
    (folder, files)
}

#[test]
fn kustomize_builds_every_overlay_into_the_objects_that_the_operator_makes() {
    let (folder, files) = tree();
    let mut built = BTreeSet::new();
    let overlays: Vec<_> = files
        .iter()
        .filter_map(|file| file.strip_suffix("/kustomization.yaml"))
        .collect();
    for overlay in &overlays {
        let text = run(Command::new(konsort_local::program("kubectl").unwrap())
            .arg("kustomize")
            .arg(folder.path(overlay)));
        built.extend(
            text.ok()
                .split("\n---\n")
                .map(|one| serde_yaml::from_str::<Value>(one).unwrap().id()),
        );
    }
    let planned: Value = folder
        .konsort("system render -o json")
        .ok()
        .parse()
        .unwrap();
    assert_eq!(
        built,
        planned["objects"]
            .items()
            .iter()
            .map(Manifest::id)
            .collect()
    );
    assert!(built.iter().all(|id| !id.is_secret()));

    let applications: Vec<_> = files
        .iter()
        .filter(|file| file.contains("argocd/"))
        .collect();
    assert_eq!(applications.len(), 9);
    for file in applications {
        let application: Value =
            serde_yaml::from_slice(&fs::read(folder.path(file)).unwrap()).unwrap();
        assert!(overlays.contains(&&*format!(
            "./{}",
            application["spec"]["source"]["path"].text()
        )));
    }
}

#[test]
fn a_second_render_removes_only_its_own_stale_files() {
    let (folder, _) = tree();
    folder.write("argocd/addon-mine-dev.yaml", "kind: Application");
    folder
        .edit("system.yaml", "sessions, uploads,", "sessions,")
        .konsort("system render --out . --repo-url r")
        .ok();
    assert!(
        !folder.path("argocd/addon-uploads-dev.yaml").exists()
            && folder.path("argocd/addon-mine-dev.yaml").exists()
    );
    folder.write("argocd/addon-events-dev.yaml", "kind: Application");
    folder
        .konsort("system render --out . --repo-url r")
        .fails_with("Konsort did not write it");
}

#[test]
#[ignore = "needs KONSORT_SHARED"]
fn the_real_crds_accept_the_tree_under_strict_validation() {
    let ((folder, files), lab) = (tree(), Lab::on(Cluster::start(), "argocd"));
    lab.install(&shared("upstream-crds"))
        .install_generated("--systems");
    let apply = |flag: &str, path: &str| {
        run(lab
            .cluster
            .kubectl()
            .args(["apply", "--server-side", "--validate=strict", flag])
            .arg(folder.path(path)))
    };
    assert_has(
        &apply("-k", "applications/store/environments/prod").ok(),
        "externalsecret.external-secrets.io/store-orders-app",
    );
    assert_eq!(
        apply("-f", "argocd")
            .ok()
            .matches("application.argoproj.io/addon-")
            .count(),
        9
    );
    apply("-k", "applications/store/addons/prod/warehouse").ok();

    let external = files
        .iter()
        .find(|file| file.contains("externalsecret"))
        .unwrap();
    folder.edit(external, "deletionPolicy", "deletePolicy");
    apply("-f", external).fails_with("deletePolicy");
}
