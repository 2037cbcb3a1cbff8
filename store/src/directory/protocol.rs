//! The messages between a command and a running `serve`, and the address of their socket.
//!
//! A connection carries one request and one reply, each a JSON value that ends with the stream.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use kindling_schemas::{ObjectRef, Op};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::WriteError;

/// The socket has a folder of its own, which is private even where the state folder cannot be made so.
pub(super) const FOLDER: &str = ".control";
pub(super) const SOCKET: &str = "socket";
/// The address of a socket holds a path of this length on every system.
const LONGEST_PATH: usize = 100;

/// An object's kind, namespace and name.
#[derive(Serialize, Deserialize)]
pub(super) struct Name(String, String, String);

impl Name {
    pub(super) fn of(ObjectRef { kind, key }: &ObjectRef) -> Self {
        Self(
            kind.name().into(),
            key.namespace.to_string(),
            key.name.to_string(),
        )
    }

    pub(super) fn id(&self) -> Option<ObjectRef> {
        ObjectRef::from_names(&self.0, &self.1, &self.2)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    /// The version of the last reply, or 0.
    pub(super) since: i128,
    pub(super) write: Option<(Name, Op)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    pub(super) written: Result<(), WriteError>,
    pub(super) version: i128,
    /// The snapshot is left out if nothing has changed.
    pub(super) snapshot: Option<Snapshot>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Snapshot {
    /// Every object, with its value if that has changed.
    pub(super) objects: Vec<(Name, Option<Value>)>,
    /// The object, message and hint of each fault.
    pub(super) faults: Vec<[String; 3]>,
    /// The objects whose manifests are missing, each with the file that held it.
    #[serde(default)]
    pub(super) missing: Vec<(Name, String)>,
    /// The manifest of each changed object that names plain files, which the command then reads by itself.
    #[serde(default)]
    pub(super) origins: Vec<(Name, String)>,
}

/// Calls `act` with a path to the socket that fits in an address, however deep the state folder lies.
pub(super) fn at_address<T>(
    state: &Path,
    act: impl FnOnce(PathBuf) -> io::Result<T>,
) -> io::Result<T> {
    let path = state.join(FOLDER).join(SOCKET);
    if path.as_os_str().len() <= LONGEST_PATH {
        return act(path);
    }
    let folder = File::open(state.join(FOLDER))?;
    act(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).into())
}
