//! One test's corner of the node.

use std::{ops::Deref, process::Command, time::Duration};

use crate::harness::*;

/// A [`Lab`] whose pods end with its test, and are described if that fails.
pub struct NodeLab(Lab);

impl Deref for NodeLab {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.0
    }
}

impl NodeLab {
    pub fn new(name: &str) -> Self {
        Self(Lab::new(name))
    }

    /// kubectl, in the lab's folder and namespace.
    pub fn kubectl(&self, words: &str) -> Command {
        let mut command = self.cluster.kubectl();
        command
            .current_dir(self.path(""))
            .args(["--namespace", &self.name])
            .args(words.split_whitespace());
        command
    }

    /// Helm, in the lab's folder and namespace.
    pub fn helm(&self, words: &str) -> Command {
        let mut command = Command::new(conda("helm"));
        command
            .current_dir(self.path(""))
            .env("HELM_CACHE_HOME", self.path("helm"))
            .env("KUBECACHEDIR", self.path("helm"))
            .args(["--namespace", &self.name])
            .args(words.split_whitespace());
        command
    }

    /// The pods that a workload selects, except those that are being deleted.
    pub fn pods(&self, kind: &str, name: &str) -> Vec<Value> {
        let Some(workload) = self.get(kind, name) else {
            return Vec::new();
        };
        let labels = &workload["spec"]["selector"]["matchLabels"];

        let mut pods = self.list("Pod");
        pods.retain(|pod| includes(&pod["metadata"]["labels"], labels) && !pod.is_terminating());
        pods
    }

    /// Waits until a workload has this many pods, all of them ready.
    #[track_caller]
    pub fn ready_pods(&self, kind: &str, name: &str, count: usize) -> Vec<Value> {
        eventually(&format!("{kind} {name} has {count} ready pods"), || {
            let pods = self.pods(kind, name);
            let are_ready = pods.iter().all(|pod| has_condition(pod, "Ready", "True"));
            (pods.len() == count && are_ready).then_some(pods)
        })
    }

    /// Waits until a CR's `ChildrenReady` is `True` or `False` for its current spec.
    #[track_caller]
    pub fn children_ready(&self, kind: &str, name: &str, status: &str) -> Value {
        self.wait(kind, name, |resource| {
            resource["status"]["observedGeneration"] == resource["metadata"]["generation"]
                && has_condition(resource, "ChildrenReady", status)
        })
    }

    /// Runs a shell script in a pod.
    pub fn exec(&self, pod: &Value, script: &str) -> Ran {
        run(self
            .kubectl("exec")
            .args([pod.name(), "--", "sh", "-ec", script]))
    }

    /// Waits until a port of a Service serves a page with this text.
    #[track_caller]
    pub fn wait_for_page(&self, service: &str, port: u16, path: &str, text: &str) {
        let address = self.must("Service", service)["spec"]["clusterIP"].take();
        let url = format!("http://{}:{port}{path}", address.text());
        until(&format!("the Service {service} serves `{text}`"), || {
            fetch(&url).is_some_and(|page| page.contains(text))
        });
    }

    fn describe_pods(&self) {
        let mut questions = vec!["get pods".to_owned(), "events --types=Warning".to_owned()];
        for pod in self.list("Pod") {
            questions.push(format!("logs --tail=12 {}", pod.name()));
        }

        for question in questions {
            if let Ok(answer) = self.kubectl(&question).output() {
                eprintln!(
                    "{}: {question}\n{}",
                    self.name,
                    String::from_utf8_lossy(&answer.stdout)
                );
            }
        }
    }
}

impl Drop for NodeLab {
    fn drop(&mut self) {
        let server_answers = || {
            self.kubectl("version")
                .output()
                .is_ok_and(|ran| ran.status.success())
        };
        // A second panic would end all tests.
        if std::thread::panicking() && server_answers() {
            self.describe_pods();
        }

        let _ = self
            .kubectl("delete --wait=false namespace")
            .arg(&self.name)
            .output();
    }
}

pub fn has_condition(object: &Value, condition: &str, status: &str) -> bool {
    object
        .condition(condition)
        .is_some_and(|found| found["status"] == status)
}

/// The page at the address of a pod or a Service, if it is served.
pub fn fetch(url: &str) -> Option<String> {
    let request = PLAIN_CLIENT.get(url).timeout(Duration::from_secs(5));
    RUNTIME.block_on(async {
        let response = request.send().await.ok()?.error_for_status().ok()?;
        response.text().await.ok()
    })
}
