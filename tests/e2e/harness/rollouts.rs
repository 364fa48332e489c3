//! Following and steering a lab's rollouts.

use super::*;

impl Lab {
    /// Runs `konsort rollout` as the cluster's administrator.
    pub fn rollout(&self, words: &str) -> Ran {
        run(&mut self.rollout_command(words))
    }

    pub fn rollout_command(&self, words: &str) -> Command {
        let mut command = konsort();
        command
            .current_dir(self.path(""))
            .env("KUBECONFIG", &self.cluster.kubeconfig_path)
            .arg("rollout")
            .args(words.split_whitespace())
            .args(["-n", &self.name]);
        command
    }

    /// `konsort rollout status --wait` for the lab's files.
    pub fn await_rollout(&self) -> Ran {
        self.rollout("status --wait --timeout 280s")
    }

    /// The rollout as the leader has stored it.
    pub fn progress(&self) -> Value {
        let record = self
            .get("ConfigMap", &format!("konsort-{}-state", self.name))
            .unwrap_or_default();
        let mut state: Value = record["data"]["state.json"]
            .text()
            .parse()
            .unwrap_or_default();
        state["rollout"].take()
    }

    #[track_caller]
    pub fn wait_for_step(&self, step: u64) -> Value {
        let expected = json!({"phase": "stepping", "entries": [{"step": step}]});
        eventually(&format!("the rollout is in step {step}"), || {
            Some(self.progress()).filter(|progress| includes(progress, &expected))
        })
    }

    /// Waits until a CR's condition has this status, and this in its message.
    #[track_caller]
    pub fn condition(
        &self,
        kind: &str,
        name: &str,
        condition: &str,
        status: &str,
        part: &str,
    ) -> Value {
        self.wait(kind, name, |resource| {
            resource.condition(condition).is_some_and(|found| {
                found["status"] == status && found["message"].text().contains(part)
            })
        })
    }

    /// Waits until this many CRs are reconciled, and have ready children.
    #[track_caller]
    pub fn all_working(&self, kind: &str, count: usize) {
        let works = |resource: &&Value| {
            is_ready(resource)
                && resource
                    .condition("ChildrenReady")
                    .is_some_and(|ready| ready["status"] == "True")
        };
        until("every CR works", || {
            self.list(kind).iter().filter(works).count() == count
        });
    }
}
