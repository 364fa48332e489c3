//! Processes that cannot outlive us.
//!
//! Each runs under a small shell that waits on a pipe from us. The kernel closes that pipe even when we
//! are killed, and the shell then ends its program. They are in process groups of their own, so that
//! Ctrl-C reaches only the host, which still needs them to shut down.

use std::{
    fs::File,
    io,
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};

const RUN_UNTIL_CLOSED: &str = r#"
exec 3<&0
"$@" </dev/null 3<&- &
program=$!
{ read -r _ <&3; kill -KILL "$program"; } 2>/dev/null &
watcher=$!
wait "$program"
kill "$watcher" 2>/dev/null
"#;

/// A second try, in case a program that was being killed wrote one more file.
const REMOVE_WHEN_CLOSED: &str = r#"read -r _; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }"#;

/// Ends its program, or removes its folder, when it is dropped.
pub(crate) struct ChildGuard {
    name: &'static str,
    shell: Child,
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", script, "konsort-guard"])
        .stdin(Stdio::piped())
        .process_group(0);

    command
}

impl ChildGuard {
    /// Runs a program in `folder`, with its output in a log there.
    pub fn program<'a>(
        name: &'static str,
        path: &Path,
        flags: impl Iterator<Item = &'a str>,
        folder: &Path,
    ) -> io::Result<Self> {
        let log = File::create(folder.join(format!("{name}.log")))?;
        let mut command = shell(RUN_UNTIL_CLOSED);
        command
            .arg(std::path::absolute(path)?)
            .args(flags)
            .current_dir(folder)
            .stdout(log.try_clone()?)
            .stderr(log);

        // They only call each other, and etcd would ask a proxy for its own socket.
        for name in ["HTTPS_PROXY", "https_proxy"] {
            command.env_remove(name);
        }

        Ok(Self {
            name,
            shell: command.spawn()?,
        })
    }

    /// Removes `folder` in the end.
    pub fn folder(folder: &Path) -> io::Result<Self> {
        let mut command = shell(REMOVE_WHEN_CLOSED);
        command
            .env("PATH", "/usr/bin:/bin")
            .arg(folder)
            .stdout(Stdio::null())
            .stderr(Stdio::null());

        Ok(Self {
            name: "sh",
            shell: command.spawn()?,
        })
    }

    /// The program's name, if it has ended.
    pub fn ended(&mut self) -> Option<&'static str> {
        match self.shell.try_wait() {
            Ok(Some(_)) => Some(self.name),
            Ok(None) | Err(_) => None,
        }
    }
}

impl Drop for ChildGuard {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.shell.wait();
    }
}
