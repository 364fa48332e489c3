//! A System's objects as a tree for Kustomize and Argo CD.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use konsort_domain::Manifest;
use konsort_katalog::to_yaml;
use serde_json::{Value, json};

use crate::Error;

const HEADER: &str = "# Written by `konsort system render`, for the System ";
const ROOTS: [&str; 2] = ["applications", "argocd"];

/// The files of one System.
pub struct Tree {
    system: String,
    files: BTreeMap<PathBuf, Value>,
}

fn application(name: &str, instance: &Value, repository: &str, path: &str) -> Value {
    json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        // With no finalizer, so that removing it deletes nothing in the cluster.
        "metadata": {"name": name, "namespace": "argocd", "labels": instance["metadata"]["labels"]},
        "spec": {
            "project": "default",
            "source": {"repoURL": repository, "targetRevision": "main", "path": path},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": instance.namespace()},
            "syncPolicy": {
                "automated": {"prune": false, "selfHeal": true},
                "syncOptions": ["CreateNamespace=true"],
            },
        },
    })
}

impl Tree {
    /// Sorts a System's objects by their labels. Applications point at `repository`.
    pub fn new(system: &str, objects: Vec<Value>, repository: &str) -> Self {
        let mut files = BTreeMap::new();
        let mut folders = BTreeMap::<String, Vec<String>>::new();
        for mut object in objects {
            let label = |key| object.label(key).unwrap_or_default().to_owned();
            let env = label("konsort.dev/environment");
            let name = label("app.kubernetes.io/name");
            let environment = format!("applications/{system}/environments/{env}");
            let folder = match object["kind"].text() {
                "Namespace" => {
                    object.set_annotation(
                        "argocd.argoproj.io/sync-options",
                        "Prune=false,Delete=false",
                    );
                    environment
                }
                "ResourceInstance" => {
                    let folder = format!("applications/{system}/addons/{env}/{name}");
                    let addon = format!("addon-{name}-{env}");
                    files.insert(
                        format!("argocd/{addon}.yaml").into(),
                        application(&addon, &object, repository, &folder),
                    );
                    folder
                }
                _ => {
                    let overlay = format!(
                        "components/{}/overlays/{env}",
                        label("konsort.dev/component")
                    );
                    folders
                        .entry(environment)
                        .or_default()
                        .push(format!("../../{overlay}"));
                    format!("applications/{system}/{overlay}")
                }
            };
            let file = format!(
                "{}-{}.yaml",
                object["kind"].text().to_lowercase(),
                object.name()
            );
            files.insert(Path::new(&folder).join(&file), object);
            folders.entry(folder).or_default().push(file);
        }
        for (folder, mut resources) in folders {
            resources.sort();
            resources.dedup();
            let index = json!({
                "apiVersion": "kustomize.config.k8s.io/v1beta1",
                "kind": "Kustomization",
                "resources": resources,
            });
            files.insert(Path::new(&folder).join("kustomization.yaml"), index);
        }
        Self {
            system: system.into(),
            files,
        }
    }

    /// Writes the files, and removes those of this System that it no longer has. No other file is touched.
    pub fn write(&self, out: &Path) -> Result<Vec<PathBuf>, Error> {
        let header = format!("{HEADER}{}.", self.system);
        let first_line = |path: &Path| {
            Some(
                String::from_utf8_lossy(&fs::read(path).ok()?)
                    .lines()
                    .next()?
                    .to_owned(),
            )
        };
        let paths: Vec<_> = self.files.keys().map(|path| out.join(path)).collect();
        for path in &paths {
            match first_line(path) {
                Some(line) if !line.starts_with(HEADER) => {
                    return Err(Error::Foreign(path.clone()));
                }
                Some(line) if line != header => return Err(Error::Taken(path.clone())),
                _ => {}
            }
        }
        let failed = |path: &Path, source: io::Error| Error::Write {
            path: path.into(),
            source,
        };
        for (path, object) in paths.iter().zip(self.files.values()) {
            let folder = fs::create_dir_all(path.parent().unwrap_or(out));
            let written =
                folder.and_then(|()| fs::write(path, format!("{header}\n{}", to_yaml(object))));
            written.map_err(|error| failed(path, error))?;
        }
        for old in ROOTS.iter().flat_map(|root| files_in(&out.join(root))) {
            if !paths.contains(&old) && first_line(&old).as_ref() == Some(&header) {
                fs::remove_file(&old).map_err(|error| failed(&old, error))?;
                for folder in old.ancestors().skip(1) {
                    // This ends at the first folder that is not empty.
                    if folder == out || fs::remove_dir(folder).is_err() {
                        break;
                    }
                }
            }
        }
        Ok(paths)
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let below = |entry: fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => files_in(&entry.path()),
        Ok(kind) if kind.is_file() => vec![entry.path()],
        _ => Vec::new(),
    };
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .flat_map(below)
        .collect()
}
