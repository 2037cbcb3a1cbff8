//! Real Ignition, confined to the file platform and a scratch root.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::geteuid;
use tempfile::TempDir;

use crate::scratch::read_lossy;
use crate::{Process, Run, program, scratch, write_file};

/// A first boot that is fetching its config. Like a real one, it retries until it is served.
pub struct Boot {
    /// The `fetch` stage, whose log shows each attempt.
    pub fetch: Process,
    root: Root,
}

impl Boot {
    pub fn start(user_data: &str) -> Self {
        let root = Root::new();
        write_file(root.folder.path().join("user-data.ign"), user_data);
        Self {
            fetch: root.stage("fetch").start(),
            root,
        }
    }

    /// Waits for the fetch, then runs the `files` stage. The error is the log of the stage that failed.
    #[track_caller]
    pub fn try_finish(mut self) -> Result<Root, String> {
        self.fetch.wait().result()?;
        self.root.stage("files").run().result()?;
        Ok(self.root)
    }

    #[track_caller]
    pub fn finish(self) -> Root {
        match self.try_finish() {
            Ok(root) => root,
            Err(log) => panic!("the boot failed: {log}"),
        }
    }
}

/// The file system of a booted machine. Methods take paths as that machine would see them.
pub struct Root {
    folder: TempDir,
}

impl Root {
    /// Makes the least of a CoreOS image that the `files` stage needs.
    fn new() -> Self {
        let root = Self { folder: scratch() };
        // An ordinary user's namespace has no ids but 0.
        let id = if geteuid().is_root() { 1000 } else { 0 };
        let passwd = format!("root:x:0:0::/root:/bin/sh\ncore:x:{id}:{id}::/home/core:/bin/sh\n");
        write_file(root.path("/etc/passwd"), passwd);
        write_file(
            root.path("/etc/group"),
            format!("root:x:0:\ncore:x:{id}:\n"),
        );
        write_file(root.path("/etc/shadow"), "root:*:1::::::\ncore:*:1::::::\n");
        write_file(root.path("/etc/selinux/config"), "SELINUXTYPE=targeted\n");
        fs::create_dir_all(root.path("/home/core")).expect("create a home folder");
        std::os::unix::fs::chown(root.path("/home/core"), (id != 0).then_some(id), None)
            .expect("chown");
        // Ignition writes some files with the rights of their owner, who must be able to reach them.
        for folder in root.folder.path().ancestors().take(2) {
            fs::set_permissions(folder, Permissions::from_mode(0o711)).expect("chmod");
        }
        root
    }

    fn stage(&self, stage: &str) -> Command {
        let mut command = Command::new(program("ignition"));
        if !geteuid().is_root() {
            // Ignition sets owners and calls chroot, which an ordinary user may do in a user namespace.
            command = Command::new(program("unshare"));
            command.arg("--map-root-user").arg(program("ignition"));
        }
        let folder = self.folder.path();
        command
            .args([
                "-platform",
                "file",
                "-stage",
                stage,
                "-log-to-stdout",
                "-root",
            ])
            .arg(self.path("/"));
        for flag in ["config-cache", "state-file", "neednet"] {
            command.arg(format!("-{flag}")).arg(folder.join(flag));
        }
        let stand_ins = crate::repository().join("tests/stand-ins");
        command.env(
            "PATH",
            format!("{}:/usr/sbin:/usr/bin:/sbin:/bin", stand_ins.display()),
        );
        command.env("IGNITION_CONFIG_FILE", folder.join("user-data.ign"));
        command.env(
            "IGNITION_SYSTEM_CONFIG_DIR",
            folder.join("no-system-config"),
        );
        command
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder
            .path()
            .join("root")
            .join(path.trim_start_matches('/'))
    }

    pub fn read(&self, path: &str) -> String {
        read_lossy(&self.path(path))
    }

    pub fn mode(&self, path: &str) -> u32 {
        let metadata =
            fs::metadata(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"));
        metadata.permissions().mode() & 0o7777
    }

    /// Returns the SSH keys of user `core`, from whichever file this build of Ignition writes.
    pub fn ssh_keys(&self) -> Vec<String> {
        ["authorized_keys", "authorized_keys.d/ignition"]
            .iter()
            .filter_map(|file| {
                fs::read_to_string(self.path(&format!("/home/core/.ssh/{file}"))).ok()
            })
            .flat_map(|text| text.lines().map(String::from).collect::<Vec<_>>())
            .collect()
    }
}
