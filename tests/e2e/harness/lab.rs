//! One test's corner of a cluster.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Deref,
    sync::Arc,
};

use konsort_domain::{BuiltinKind, Kind};
use parking_lot::Mutex;

use super::*;

pub struct Lab {
    pub cluster: Arc<Cluster>,
    folder: Folder,
    /// The collection of each kind that is not built in, with `{}` for its namespace.
    collections: Mutex<HashMap<String, String>>,
}

impl Deref for Lab {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.folder
    }
}

impl Lab {
    pub fn new(name: &str) -> Self {
        static TAKEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        assert!(
            TAKEN.lock().insert(name.into()),
            "another test has the lab `{name}`"
        );
        Self::on(Cluster::shared(), name)
    }

    pub fn on(cluster: Arc<Cluster>, name: &str) -> Self {
        let lab = Self {
            cluster,
            folder: Folder::new(name),
            collections: Mutex::default(),
        };
        lab.apply(json!({"kind": "Namespace", "metadata": {"name": name}}));
        let everyone = json!({
            "kind": "Group",
            "apiGroup": "rbac.authorization.k8s.io",
            "name": format!("system:serviceaccounts:{name}"),
        });
        let admin = json!({"kind": "ClusterRole", "apiGroup": "rbac.authorization.k8s.io", "name": "cluster-admin"});
        lab.apply(json!({
            "kind": "ClusterRoleBinding",
            "metadata": {"name": name},
            "roleRef": admin,
            "subjects": [everyone],
        }));
        lab
    }

    /// A lab with the CRD `Thing`, and a host that runs this entry for it.
    pub fn running(name: &str, entry: &str) -> (Self, Host) {
        let lab = Self::new(name);
        lab.define("Thing", json!({})).thing(entry);
        let host = lab.host("");
        (lab, host)
    }

    /// Installs a CRD that allows any field, with `changes` merged into its spec.
    pub fn define(&self, kind: &str, changes: Value) -> &Self {
        let group = changes["group"]
            .as_str()
            .map_or(format!("{}.test", self.name), Into::into);
        let plural = Kind::new("", kind).plural();
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let mut spec = json!({
            "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "version": {
                "name": "v1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": schema,
            },
        });
        konsort_domain::merge_patch(&mut spec, &changes);
        spec["versions"] = json!([spec.map_at(&[]).remove("version")]);
        self.apply(json!({
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": spec,
        }));
        self.learn(&format!("{plural}.{group}"))
    }

    /// Installs the CRDs in a file.
    pub fn install(&self, file: &Path) -> &Self {
        let names = run(self
            .cluster
            .kubectl()
            .args([
                "apply",
                "--server-side",
                "--force-conflicts",
                "-o",
                "name",
                "-f",
            ])
            .arg(file))
        .ok();
        names.lines().fold(self, |lab, name| {
            lab.learn(name.split('/').next_back().unwrap())
        })
    }

    /// Installs the CRDs that `konsort generate crds` prints.
    pub fn install_generated(&self, sources: &str) -> &Self {
        self.write_bytes(
            "all-crds.yaml",
            self.konsort(&format!("generate crds {sources}"))
                .ok()
                .as_bytes(),
        );
        self.install(&self.path("all-crds.yaml"))
    }

    /// Waits until a CRD is served, and notes where.
    pub fn learn(&self, name: &str) -> &Self {
        let crd = self.wait("CustomResourceDefinition", name, |crd| {
            crd.condition("Established")
                .is_some_and(|found| found["status"] == "True")
        });
        let spec = &crd["spec"];
        let version = spec["versions"]
            .items()
            .iter()
            .find(|version| version["storage"] == true)
            .unwrap();
        let scope = if spec["scope"] == "Namespaced" {
            "namespaces/{}/"
        } else {
            ""
        };
        let collection = format!(
            "/apis/{}/{}/{scope}{}",
            spec["group"].text(),
            version["name"].text(),
            spec["names"]["plural"].text()
        );
        until("the CRD is served", || {
            self.cluster
                .send("GET", &collection.replace("{}", "default"), None)
                .0
                == 200
        });
        self.collections
            .lock()
            .insert(spec["names"]["kind"].text().into(), collection);
        self
    }

    pub fn undefine(&self, kind: &str) {
        let name = format!("{}.{}.test", Kind::new("", kind).plural(), self.name);
        self.delete("CustomResourceDefinition", &name);
        self.wait_gone("CustomResourceDefinition", &name);
    }

    /// The URL of an object. `name` is `name`, or `namespace/name`; an empty one gives the collection.
    pub fn url(&self, kind: &str, name: &str) -> String {
        let (namespace, name) = name.split_once('/').unwrap_or((&self.name, name));
        let builtin = |known: &BuiltinKind| {
            let root = if known.api_version == "v1" {
                "api"
            } else {
                "apis"
            };
            format!(
                "/{root}/{}/{}{}",
                known.api_version,
                if known.namespaced {
                    "namespaces/{}/"
                } else {
                    ""
                },
                known.plural
            )
        };
        let collection = self
            .collections
            .lock()
            .get(kind)
            .cloned()
            .unwrap_or_else(|| builtin(BuiltinKind::named(kind).expect(kind)));
        format!("{}/{name}", collection.replace("{}", namespace))
            .trim_end_matches('/')
            .into()
    }

    #[track_caller]
    fn change(&self, method: &str, url: &str, content_type: &str, body: &Value) -> Value {
        let (code, answer) = self.cluster.send(method, url, Some((content_type, body)));
        assert!(code < 300, "{method} {url}: {}", answer["message"]);
        answer
    }

    /// Applies an object as someone other than Konsort. A built-in kind needs no `apiVersion`.
    #[track_caller]
    pub fn apply(&self, mut object: Value) -> Value {
        let url = self.url(
            object["kind"].text(),
            &format!(
                "{}/{}",
                object.namespace().unwrap_or(&self.name),
                object.name()
            ),
        );
        if object["apiVersion"].is_null() {
            object["apiVersion"] = BuiltinKind::named(object["kind"].text())
                .unwrap()
                .api_version
                .into();
        }
        self.change(
            "PATCH",
            &format!("{url}?fieldManager=someone&force=true"),
            "application/apply-patch+yaml",
            &object,
        )
    }

    /// Creates a CR, or replaces its spec.
    #[track_caller]
    pub fn put(&self, kind: &str, name: &str, spec: Value) -> Value {
        let url = self.url(kind, "");
        let api_version = url.split('/').skip(2).take(2).collect::<Vec<_>>().join("/");
        self.apply(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}))
    }

    /// A merge patch as another controller.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        self.patch_as("someone-else", kind, name, patch)
    }

    /// A merge patch, or for a list a JSON patch, under a field manager.
    #[track_caller]
    pub fn patch_as(&self, manager: &str, kind: &str, name: &str, patch: Value) -> Value {
        let content_type = if patch.is_array() {
            "application/json-patch+json"
        } else {
            "application/merge-patch+json"
        };
        self.change(
            "PATCH",
            &format!("{}?fieldManager={manager}", self.url(kind, name)),
            content_type,
            &patch,
        )
    }

    /// Patches a subresource, as a controller would.
    #[track_caller]
    pub fn patch_part(&self, kind: &str, name: &str, part: &str, patch: Value) {
        self.change(
            "PATCH",
            &format!(
                "{}/{part}?fieldManager=kube-controller-manager",
                self.url(kind, name)
            ),
            "application/merge-patch+json",
            &patch,
        );
    }

    /// Says that a workload runs its current spec.
    pub fn mark_ready(&self, kind: &str, name: &str) {
        let workload = self.wait(kind, name, |_| true);
        let count = &workload["spec"]["replicas"];
        let status = json!({
            "observedGeneration": workload["metadata"]["generation"],
            "replicas": count,
            "readyReplicas": count,
            "updatedReplicas": count,
            "availableReplicas": count,
        });
        self.patch_part(kind, name, "status", json!({"status": status}));
    }

    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        self.change(
            "DELETE",
            &self.url(kind, name),
            "application/json",
            &json!({"propagationPolicy": "Background"}),
        );
    }

    pub fn get(&self, kind: &str, name: &str) -> Option<Value> {
        let (code, object) = self.cluster.send("GET", &self.url(kind, name), None);
        assert!(code == 200 || code == 404, "{object}");
        (code == 200).then_some(object)
    }

    #[track_caller]
    pub fn must(&self, kind: &str, name: &str) -> Value {
        self.get(kind, name)
            .unwrap_or_else(|| panic!("there is no {kind} {name}"))
    }

    pub fn list(&self, kind: &str) -> Vec<Value> {
        let mut list = self.cluster.send("GET", &self.url(kind, ""), None).1;
        let mut items = list["items"]
            .as_array_mut()
            .map(std::mem::take)
            .unwrap_or_default();
        for item in &mut items {
            (item["apiVersion"], item["kind"]) = (list["apiVersion"].clone(), kind.into());
        }
        items
    }

    #[track_caller]
    pub fn wait(&self, kind: &str, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        struct Last(Option<Value>);
        impl Drop for Last {
            fn drop(&mut self) {
                self.0
                    .iter_mut()
                    .filter(|_| std::thread::panicking())
                    .for_each(|last| {
                        last.map_at(&["metadata"]).remove("managedFields");
                        eprintln!("it was last {last}");
                    });
            }
        }
        let mut last = Last(None);
        eventually(&format!("{kind} {name} is as expected"), || {
            last.0 = self.get(kind, name);
            last.0.clone().filter(&holds)
        })
    }

    #[track_caller]
    pub fn wait_for(&self, kind: &str, name: &str, expected: Value) -> Value {
        self.wait(kind, name, |object| includes(object, &expected))
    }

    #[track_caller]
    pub fn wait_gone(&self, kind: &str, name: &str) {
        until(&format!("{kind} {name} has gone"), || {
            self.get(kind, name).is_none()
        });
    }

    /// Waits until the CR's current spec has been reconciled.
    #[track_caller]
    pub fn ready(&self, kind: &str, name: &str) -> Value {
        self.wait(kind, name, is_ready)
    }

    /// Waits until `Ready` is false with this in its message.
    #[track_caller]
    pub fn failing(&self, kind: &str, name: &str, cause: &str) -> Value {
        self.wait(kind, name, |resource| {
            resource.condition("Ready").is_some_and(|ready| {
                ready["status"] == "False" && ready["message"].text().contains(cause)
            })
        })
    }

    pub fn all_ready(&self, kind: &str, count: usize) {
        until("every CR is ready", || {
            self.list(kind)
                .iter()
                .filter(|resource| is_ready(resource))
                .count()
                == count
        });
    }

    /// The message of an Event with this reason.
    #[track_caller]
    pub fn event(&self, reason: &str) -> String {
        eventually(&format!("there is an Event {reason}"), || {
            self.list("Event")
                .into_iter()
                .find(|event| event["reason"] == reason)
        })["message"]
            .text()
            .into()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.cluster.requests(&self.name)
    }

    pub fn writes(&self) -> Vec<Request> {
        self.requests()
            .into_iter()
            .filter(Request::is_write)
            .collect()
    }

    /// Asserts that several rounds of resyncs cause no request but watches.
    #[track_caller]
    pub fn assert_quiet(&self, host: &Host) {
        let sent = || {
            self.requests()
                .into_iter()
                .filter(|request| request.verb != "watch" && request.resource != "leases")
                .collect::<Vec<_>>()
        };
        host.resyncs(2);
        let before = sent().len();
        host.resyncs(3);
        assert!(
            sent().len() == before,
            "a settled operator sent {:#?}",
            &sent()[before..]
        );
    }

    /// Asserts that the API server takes a workload's pods at the `restricted` Pod Security level.
    #[track_caller]
    pub fn assert_restricted(&self, workload: &Value) {
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        self.apply(
            json!({"kind": "Namespace", "metadata": {"name": "restricted", "labels": labels}}),
        );
        self.wait("ServiceAccount", "restricted/default", |_| true);
        let mut pod =
            json!({"metadata": {"name": "trial"}, "spec": workload["spec"]["template"]["spec"]});
        pod["spec"]["serviceAccountName"] = "default".into();
        let url = self.url("Pod", "restricted/") + "?dryRun=All";
        self.change("POST", &url, "application/json", &pod);
        pod["spec"]["securityContext"].take();
        assert_eq!(
            self.cluster
                .send("POST", &url, Some(("application/json", &pod)))
                .0,
            403
        );
    }

    pub fn token(&self, account: &str) -> String {
        self.apply(json!({"kind": "ServiceAccount", "metadata": {"name": account}}));
        let request =
            json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}});
        self.change(
            "POST",
            &format!("{}/token", self.url("ServiceAccount", account)),
            "application/json",
            &request,
        )["status"]["token"]
            .text()
            .into()
    }

    /// Writes a kubeconfig for an account, and gives the flag that uses it.
    pub fn kubeconfig(&self, account: &str, proxy: Option<&Proxy>) -> String {
        let mut config = self.cluster.kubeconfig.clone();
        config["users"][0]["user"]["token"] = self.token(account).into();
        config["contexts"][0]["context"]["namespace"] = self.name.as_str().into();
        proxy.inspect(|proxy| config["clusters"][0]["cluster"] = json!({"server": proxy.url}));
        self.write_bytes(
            &format!("{account}.kubeconfig"),
            config.to_string().as_bytes(),
        );
        format!("--kubeconfig {account}.kubeconfig")
    }

    /// Starts `konsort run` in this lab's folder, and waits until it is ready.
    pub fn host(&self, arguments: &str) -> Host {
        self.start(arguments).ready()
    }

    pub fn start(&self, arguments: &str) -> Host {
        let connection = if arguments.contains("--kubeconfig") {
            String::new()
        } else {
            self.kubeconfig("konsort", None)
        };
        Host::start(konsort(), self, &format!("{connection} {arguments}"))
    }

    /// Starts a host whose requests go through a proxy.
    pub fn start_behind(&self, proxy: &Proxy, arguments: &str) -> Host {
        self.start(&format!(
            "{} {arguments}",
            self.kubeconfig("konsort", Some(proxy))
        ))
    }

    /// Leaves the lab's accounts with only these rights, in its namespace.
    pub fn restrict(&self, rules: Value) {
        self.delete("ClusterRoleBinding", &self.name);
        self.apply(json!({"kind": "Role", "metadata": {"name": "konsort"}, "rules": rules}));
        let role =
            json!({"kind": "Role", "apiGroup": "rbac.authorization.k8s.io", "name": "konsort"});
        let account = json!({"kind": "ServiceAccount", "name": "konsort", "namespace": self.name});
        self.apply(json!({
            "kind": "RoleBinding",
            "metadata": {"name": "konsort"},
            "roleRef": role,
            "subjects": [account],
        }));
    }
}

pub fn is_ready(resource: &Value) -> bool {
    let observed = &resource["status"]["observedGeneration"];
    resource
        .condition("Ready")
        .is_some_and(|ready| ready["status"] == "True")
        && (observed.is_null() || *observed == resource["metadata"]["generation"])
}

/// Whether a CR's current spec was reconciled with success. With `ready: children` it may still wait for those.
pub fn is_reconciled(resource: &Value) -> bool {
    let awaits_children = resource
        .condition("Ready")
        .is_some_and(|ready| ready["reason"] == "ChildrenNotReady");
    is_ready(resource)
        || awaits_children
            && resource["status"]["observedGeneration"] == resource["metadata"]["generation"]
}
