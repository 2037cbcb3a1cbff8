//! The binary under test.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use crate::programs::{tools, variable};
use crate::{Process, Request, free_port};

fn binary() -> PathBuf {
    let path = variable("KINDLING_BIN").unwrap_or_else(|| {
        // A test executable is target/<profile>/deps/<name>.
        let test = env::current_exe().expect("the path of this executable");
        test.ancestors()
            .nth(2)
            .expect("a target folder")
            .join("kindling")
    });
    assert!(
        path.is_file(),
        "{} is missing: run `cargo build`, or set KINDLING_BIN",
        path.display()
    );
    path
}

/// Returns the `kindling` command, cut off from the developer's own cluster and settings.
pub fn kindling() -> Command {
    isolated(binary())
}

/// Returns the same command under another name, through a symbolic link in `dir`.
pub fn kindling_as(name: &str, dir: &std::path::Path) -> Command {
    let link = dir.join(name);
    if !link.exists() {
        std::os::unix::fs::symlink(binary(), &link).expect("a link to the binary");
    }
    isolated(link)
}

/// Returns a shell that runs these commands of the manual in `dir`, and finds the binary and the test programs.
pub fn shell(commands: &str, dir: &std::path::Path) -> Command {
    let binary = binary();
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = (binary.parent().map(PathBuf::from).into_iter())
        .chain(tools())
        .chain(env::split_paths(&path));
    let mut shell = isolated("sh".into());
    shell
        .args(["-ec", commands])
        .current_dir(dir)
        .env("HOME", dir);
    shell.env("PATH", env::join_paths(folders).expect("a PATH"));
    shell
}

fn isolated(program: PathBuf) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy().to_uppercase();
        if text.starts_with("KINDLING_")
            || text.starts_with("KUBERNETES_")
            || text.ends_with("_PROXY")
        {
            command.env_remove(name);
        }
    }
    command.env("KUBECONFIG", "/dev/null");
    command
}

/// A reserved loopback address for one of Kindling's servers.
#[derive(Clone)]
pub struct Endpoint {
    /// The value for `--listen`.
    pub address: String,
    /// The value for `--url`.
    pub url: String,
}

impl Endpoint {
    pub fn reserve() -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        Self {
            url: format!("https://{address}"),
            address,
        }
    }

    pub fn request(&self, path: &str, ca: &str) -> Request {
        Request::get(format!("{}{path}", self.url)).trusting(ca)
    }

    /// Waits until `server` is ready here, with a certificate from the CA that `ca` then gives.
    #[track_caller]
    pub fn wait_ready(&self, server: &mut Process, mut ca: impl FnMut() -> Option<String>) {
        server.wait_until("the server to be ready", || {
            self.request("/readyz", &ca().ok_or("there is no CA yet")?)
                .expecting(200)
        });
    }
}
