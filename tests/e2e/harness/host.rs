//! A running `konsort run`.

use std::{
    fs::{self, File},
    process::Child,
};

use tempfile::NamedTempFile;

use super::*;

pub struct Host {
    process: Child,
    log: NamedTempFile,
    output: NamedTempFile,
    pub address: String,
}

impl Host {
    pub fn start(mut command: Command, folder: &Folder, arguments: &str) -> Self {
        command
            .args("run --listen 127.0.0.1:0 --log-format json --log-level debug".split(' '))
            .args(arguments.split_whitespace());
        Self::spawn(command, folder)
    }

    /// Starts a command that has all its arguments, and logs as JSON.
    pub fn spawn(mut command: Command, folder: &Folder) -> Self {
        let (log, output) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command
            .current_dir(folder.path(""))
            .stderr(File::create(log.path()).unwrap())
            .stdout(File::create(output.path()).unwrap());
        let mut host = Self {
            process: command.spawn().unwrap(),
            log,
            output,
            address: String::new(),
        };
        host.address = eventually("the host listens", || {
            assert!(host.process.try_wait().unwrap().is_none(), "the host ended");
            host.lines()
                .iter()
                .find_map(|line| line["address"].as_str().map(String::from))
        });
        host
    }

    pub fn ready(self) -> Self {
        until("the host is ready", || self.route("/ready").0 == 200);
        self
    }

    /// The address of its gateway.
    pub fn gateway(&self) -> String {
        self.lines()
            .iter()
            .find_map(|line| line["gateway"].as_str().map(String::from))
            .unwrap()
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn output(&self) -> String {
        fs::read_to_string(self.output.path()).unwrap()
    }

    pub fn lines(&self) -> Vec<Value> {
        self.log()
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// The `entry` of each log line with this message, in order.
    pub fn entries_that(&self, message: &str) -> Vec<String> {
        self.lines()
            .iter()
            .filter(|line| line["message"] == message)
            .map(|line| line["entry"].text().into())
            .collect()
    }

    pub fn route(&self, path: &str) -> (u16, String) {
        RUNTIME.block_on(async {
            let response = PLAIN_CLIENT
                .get(format!("http://{}{path}", self.address))
                .timeout(patience())
                .send()
                .await
                .unwrap();
            (response.status().as_u16(), response.text().await.unwrap())
        })
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.route(path).1).unwrap()
    }

    #[track_caller]
    pub fn wait_for(&self, path: &str, expected: Value) -> Value {
        eventually(&format!("{path} shows {expected}"), || {
            Some(self.json(path)).filter(|body| includes(body, &expected))
        })
    }

    #[track_caller]
    pub fn wait_state(&self, entry: &str, state: &str) -> Value {
        self.wait_for(&format!("/katalog/{entry}/health"), json!({"state": state}))
    }

    /// Waits until a revision is refused with this in the reason.
    #[track_caller]
    pub fn refusal(&self, reason: &str) -> Value {
        eventually(&format!("a revision is refused for `{reason}`"), || {
            Some(self.json("/health")["refused"].take())
                .filter(|refused| refused["reason"].text().contains(reason))
        })
    }

    pub fn reconciles(&self, entry: &str) -> u64 {
        self.json(&format!("/katalog/{entry}/health"))["totalReconciles"]
            .as_u64()
            .unwrap()
    }

    /// Waits until every entry has done this many more reconciles for each of its CRs.
    #[track_caller]
    pub fn resyncs(&self, rounds: u64) {
        let goal = |entry: &Value| {
            (
                entry["name"].text().to_owned(),
                self.reconciles(entry["name"].text())
                    + rounds * entry["resourceCount"].as_u64().unwrap(),
            )
        };
        for (entry, goal) in self.json("/katalog")["crds"]
            .items()
            .iter()
            .map(goal)
            .collect::<Vec<_>>()
        {
            until(&format!("{entry} has resynced"), || {
                self.reconciles(&entry) >= goal
            });
        }
    }

    pub fn memory(&self, figure: &str) -> u64 {
        memory(self.id(), figure)
    }

    pub fn mappings(&self) -> String {
        fs::read_to_string(format!("/proc/{}/maps", self.id())).unwrap()
    }

    /// Sends SIGTERM, and waits until the host has ended well.
    pub fn stop(&mut self) {
        signal(self.id(), "TERM");
        let status = eventually("the host has ended", || self.process.try_wait().unwrap());
        assert!(status.success());
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        let log = self.log();
        if std::thread::panicking() {
            eprintln!("the host's log ends:\n{}", last_lines(&log));
        } else {
            assert!(!log.contains("thread '"), "the host panicked:\n{log}");
        }
    }
}
