//! Runs kubectl and other programs against the test's cluster.

use std::{ffi::OsStr, path::Path, process::Stdio};

use tokio::{io::AsyncWriteExt, process::Command};

use crate::settings::Settings;

/// How a program ended.
pub(crate) struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// What it printed, if it succeeded.
    pub fn output(self) -> Result<String, String> {
        if self.code == Some(0) {
            return Ok(self.stdout);
        }
        Err(self.stderr.trim().into())
    }
}

impl Settings {
    /// A program that finds this kubectl, and this cluster.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>, folder: &Path) -> Command {
        let mut command = Command::new(program);
        if !folder.as_os_str().is_empty() {
            command.current_dir(folder);
        }
        let usual = std::env::var_os("PATH").unwrap_or_default();
        let folders = std::env::split_paths(&usual).chain(self.kubectl.parent().map(Into::into));
        command.env(
            "PATH",
            std::env::join_paths(folders).unwrap_or(usual.clone()),
        );
        command.envs(self.kubeconfig.iter().map(|path| ("KUBECONFIG", path)));
        command.kill_on_drop(true);
        command
    }

    pub(crate) fn kubectl_in(&self, folder: &Path) -> Command {
        self.command(&self.kubectl, folder)
    }

    /// What kubectl prints for these arguments, or its error.
    pub(crate) async fn ask(&self, arguments: &[&str]) -> Result<String, String> {
        finish(self.kubectl_in(Path::new("")).args(arguments), "")
            .await?
            .output()
    }
}

/// Runs a program to its end, with this as its input.
pub(crate) async fn finish(command: &mut Command, input: &str) -> Result<Ran, String> {
    let name = command
        .as_std()
        .get_program()
        .to_string_lossy()
        .into_owned();
    let failed = |error| format!("cannot run {name}: {error}");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(failed)?;

    let stdin = child.stdin.take();
    let feed = async move {
        if let Some(mut stdin) = stdin {
            // A program need not read all of its input.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
    };
    let ((), output) = tokio::join!(feed, child.wait_with_output());
    let output = output.map_err(failed)?;
    Ok(Ran {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
    })
}
