//! `kindling serve` over a scratch folder of manifests.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::scratch::read_lossy;
use crate::{
    Endpoint, Pointer, Process, Run, eventually_ok, kindling, manifests, scratch, write_file,
};

pub struct Folder {
    pub manifests: PathBuf,
    pub state: PathBuf,
    pub endpoint: Endpoint,
    _scratch: TempDir,
}

impl Folder {
    pub fn empty() -> Self {
        let scratch = scratch();
        let [manifests, state] = ["manifests", "state"].map(|name| scratch.path().join(name));
        fs::create_dir(&manifests).expect("create a folder");
        Self {
            manifests,
            state,
            endpoint: Endpoint::reserve(),
            _scratch: scratch,
        }
    }

    /// Writes the object to `<kind>-<name>.yaml`, replacing its earlier form, and returns that path.
    pub fn apply(&self, object: &Value) -> PathBuf {
        let [kind, name] = [&object["kind"], &object["metadata"]["name"]]
            .map(|field| field.as_str().expect("an object with a kind and a name"));
        write_file(
            self.manifests.join(format!("{kind}-{name}.yaml")),
            manifests::to_yaml(object),
        )
    }

    /// Returns the command line, to add to and [`Run::start`].
    pub fn serve(&self) -> Command {
        let mut command = kindling();
        command
            .arg("serve")
            .arg(&self.manifests)
            .arg("--state")
            .arg(&self.state);
        command.args([
            "--listen",
            &self.endpoint.address,
            "--url",
            &self.endpoint.url,
        ]);
        command
    }

    /// Starts serving, and waits until the server is ready.
    #[track_caller]
    pub fn start(&self) -> Process {
        let mut server = self.serve().start();
        self.endpoint.wait_ready(&mut server, || self.ca());
        server
    }

    pub fn ca(&self) -> Option<String> {
        fs::read_to_string(self.state.join("ca.crt")).ok()
    }

    pub fn secret_path(&self, namespace: &str, name: &str) -> PathBuf {
        self.state.join(format!("secrets/{namespace}/{name}.yaml"))
    }

    pub fn secret(&self, namespace: &str, name: &str) -> Value {
        manifests::parse(&read_lossy(&self.secret_path(namespace, name))).remove(0)
    }

    pub fn pointer_path(&self, namespace: &str, name: &str) -> PathBuf {
        self.state.join(format!("pointers/{namespace}/{name}.ign"))
    }

    /// Waits for a BootConfig's pointer file, and decodes it.
    #[track_caller]
    pub fn pointer(&self, namespace: &str, name: &str) -> Pointer {
        let path = self.pointer_path(namespace, name);
        Pointer::parse(&eventually_ok(&path.to_string_lossy(), || {
            fs::read_to_string(&path)
        }))
    }
}
