//! The socket in the state folder through which commands reach a running `serve`.
//!
//! A connection carries one request and one reply, each a JSON value that ends with the stream.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Weak;
use std::time::Duration;

use kindling_schemas::kinds::Kind;
use kindling_schemas::{Key, Op, Write};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::{JoinHandle, spawn_blocking};

use super::Id;
use super::disk::make_folder;
use super::ledger::Ledger;
use super::scan::{self, Identity};
use crate::WriteError;

/// Private even where the state folder cannot be made so.
const FOLDER: &str = ".control";
const SOCKET: &str = "socket";
/// What the address of a socket holds on every system.
const LONGEST_PATH: usize = 100;
const LARGEST_REQUEST: u64 = 16 << 20;

/// Kind, namespace and name.
#[derive(Serialize, Deserialize)]
pub(super) struct Name(String, String, String);

impl Name {
    pub(super) fn of(kind: Kind, key: &Key) -> Self {
        Self(
            kind.name().into(),
            key.namespace.to_string(),
            key.name.to_string(),
        )
    }

    pub(super) fn id(&self) -> Option<Id> {
        Some((
            *Kind::ALL.iter().find(|kind| kind.name() == self.0)?,
            Key::new(&self.1, &self.2),
        ))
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
    /// `None` if nothing has changed.
    pub(super) snapshot: Option<Snapshot>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    /// Every object, with its value if that has changed.
    pub(super) objects: Vec<(Name, Option<Value>)>,
    /// Object, message and mend.
    pub(super) faults: Vec<[String; 3]>,
    /// The objects whose manifests are missing, each with the file that held it.
    #[serde(default)]
    pub(super) missing: Vec<(Name, String)>,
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

/// The listening socket. It is closed and its file is removed when this is dropped.
pub(super) struct Listener {
    path: PathBuf,
    identity: Option<Identity>,
    task: JoinHandle<()>,
}

impl Listener {
    /// Only the holder of the lock may call this, because it takes a socket that it finds for a dead one.
    pub(super) fn bind(state: &Path, ledger: Weak<Mutex<Ledger>>) -> io::Result<Self> {
        let path = state.join(FOLDER).join(SOCKET);
        make_folder(&state.join(FOLDER))?;
        let _ = fs::remove_file(&path);
        let listener = at_address(state, UnixListener::bind)?;
        Ok(Self {
            identity: scan::identity_of(&path),
            task: tokio::spawn(listen(listener, ledger)),
            path,
        })
    }

    /// Whether the socket's file still leads to this listener.
    pub(super) fn is_reachable(&self) -> bool {
        self.identity.is_some() && self.identity == scan::identity_of(&self.path)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.task.abort();
        // Backup programs complain of sockets.
        if self.is_reachable() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

async fn listen(listener: UnixListener, ledger: Weak<Mutex<Ledger>>) {
    loop {
        match listener.accept().await {
            // A command whose exchange breaks off says so itself.
            Ok((stream, _)) => drop(tokio::spawn(answer(stream, ledger.clone()))),
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn answer(mut stream: UnixStream, ledger: Weak<Mutex<Ledger>>) -> Option<()> {
    let mut bytes = Vec::new();
    (&mut stream)
        .take(LARGEST_REQUEST)
        .read_to_end(&mut bytes)
        .await
        .ok()?;
    let reply = spawn_blocking(move || {
        let Request { since, write } = serde_json::from_slice(&bytes).ok()?;
        let ledger = ledger.upgrade()?;
        let mut ledger = ledger.lock();
        let written = match write {
            Some((name, op)) => name
                .id()
                .map(|(kind, key)| ledger.write(&Write { kind, key, op }))?,
            None => Ok(()),
        };
        let (version, snapshot) = ledger.snapshot(since);
        serde_json::to_vec(&Reply {
            written,
            version,
            snapshot,
        })
        .ok()
    });
    stream.write_all(&reply.await.ok()??).await.ok()
}
