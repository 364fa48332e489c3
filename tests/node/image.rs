//! Images made from this machine's programs, since the node can pull none.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use parking_lot::Mutex;

use crate::{harness::*, rig};

/// The image that every node has. Unless it is given a command, it does nothing for ever.
pub const BUSYBOX: &str = "localhost/busybox:1";

pub struct Image {
    root: Folder,
    config: Value,
}

impl Image {
    pub fn empty() -> Self {
        Self {
            root: Folder::new("image"),
            config: json!({"Env": ["PATH=/bin"]}),
        }
    }

    /// A shell and its usual tools, with `httpd`, `wget` and `nc`.
    pub fn busybox() -> Self {
        let busybox = rig::debian_program("busybox");
        let image = Self::empty().program(&busybox);

        let applets = run(Command::new(busybox)
            .env("LD_LIBRARY_PATH", rig::debian_libraries())
            .arg("--list"))
        .ok();
        for applet in applets.lines().filter(|&applet| applet != "busybox") {
            symlink("busybox", image.root.path("bin").join(applet)).unwrap();
        }

        fs::create_dir(image.root.path("tmp")).unwrap();
        fs::set_permissions(image.root.path("tmp"), fs::Permissions::from_mode(0o1777)).unwrap();

        // As a first process, these tools ignore SIGTERM, and each pod would take its whole grace period to end.
        image.config(json!({"Cmd": ["sleep", "2147483647"], "StopSignal": "SIGKILL"}))
    }

    /// Merges this into the image's configuration, whose keys are those of OCI, such as `Cmd` and `User`.
    pub fn config(mut self, changes: Value) -> Self {
        konsort_domain::merge_patch(&mut self.config, &changes);
        self
    }

    /// Copies a file or a folder to the path that it has here, where a program from conda-forge looks for it.
    pub fn copy(self, path: &Path) -> Self {
        self.copy_to(path, path)
    }

    /// Copies a file or a folder to another path.
    pub fn copy_to(self, path: &Path, target: impl AsRef<Path>) -> Self {
        let target = self.inside(target.as_ref());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        run(Command::new("cp").arg("-RLT").arg(path).arg(target)).ok();
        self
    }

    /// Adds a program with its libraries, and puts it on the image's PATH.
    pub fn program(mut self, path: &Path) -> Self {
        let path = std::path::absolute(path).unwrap();
        self = self.copy(&path);
        fs::create_dir_all(self.root.path("bin")).unwrap();
        symlink(&path, self.root.path("bin").join(path.file_name().unwrap())).unwrap();

        // For a static program this fails, and lists nothing.
        let libraries = run(Command::new("ldd")
            .env("LD_LIBRARY_PATH", rig::debian_libraries())
            .arg(&path));
        for library in libraries
            .stdout
            .split_whitespace()
            .filter(|word| word.starts_with('/'))
        {
            // Those that were unpacked with Debian's programs belong where Debian has them.
            let library = Path::new(library);
            let target = self.inside(
                library
                    .strip_prefix(rig::debian_prefix())
                    .unwrap_or(library),
            );
            if !target.exists() {
                fs::create_dir_all(target.parent().unwrap()).unwrap();
                fs::copy(library, target).unwrap();
            }
        }
        self
    }

    /// Adds a file that anyone may read and run.
    pub fn file(self, path: &str, text: &str) -> Self {
        let path = path.trim_start_matches('/');
        self.root.write(path, text);
        fs::set_permissions(self.root.path(path), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// Gives the image to the node. It must be there before a pod asks for it, or that pod backs off.
    pub fn import(self, name: &str) {
        // containerd files an upload under its name in the archive, which is the same for every image.
        static IMPORTING: Mutex<()> = Mutex::new(());
        let _importing = IMPORTING.lock();
        run(rig::script("add-image")
            .arg(rig::debian_program("ctr"))
            .arg(self.root.path(""))
            .arg(name)
            .arg(self.config.to_string()))
        .ok();
    }

    fn inside(&self, path: &Path) -> PathBuf {
        self.root
            .path("")
            .join(path.strip_prefix("/").unwrap_or(path))
    }
}
