//! The socket in the state folder, through which commands reach a running `serve`.

use std::path::{Path, PathBuf};
use std::sync::Weak;
use std::time::Duration;
use std::{fs, io};

use kindling_schemas::{ObjectRef, Write};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinHandle;

use super::disk::make_folder;
use super::local_store::LocalStore;
use super::protocol::{FOLDER, Reply, Request, SOCKET, at_address};
use super::scan::{self, Identity};
use crate::task::run_blocking_supervised;

const MAX_REQUEST_BYTES: u64 = 16 << 20;

/// The listening socket. It is closed and its file is removed when this is dropped.
pub(super) struct Listener {
    path: PathBuf,
    identity: Option<Identity>,
    task: JoinHandle<()>,
}

impl Listener {
    /// Only the holder of the lock may call this, because it takes a socket that it finds for a dead one.
    pub(super) fn bind(state: &Path, store: Weak<Mutex<LocalStore>>) -> io::Result<Self> {
        let path = state.join(FOLDER).join(SOCKET);
        make_folder(&state.join(FOLDER))?;
        let _ = fs::remove_file(&path);
        let listener = at_address(state, UnixListener::bind)?;
        Ok(Self {
            identity: scan::identity_of(&path),
            task: tokio::spawn(listen(listener, store)),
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

async fn listen(listener: UnixListener, store: Weak<Mutex<LocalStore>>) {
    loop {
        match listener.accept().await {
            // A command whose exchange breaks off says so itself.
            Ok((stream, _)) => drop(tokio::spawn(answer(stream, store.clone()))),
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn answer(mut stream: UnixStream, store: Weak<Mutex<LocalStore>>) -> Option<()> {
    let mut bytes = Vec::new();
    (&mut stream)
        .take(MAX_REQUEST_BYTES)
        .read_to_end(&mut bytes)
        .await
        .ok()?;
    let reply = run_blocking_supervised("answers a command", move || {
        let Request { since, write } = serde_json::from_slice(&bytes).ok()?;
        let store = store.upgrade()?;
        let mut store = store.lock();
        let written = match write {
            Some((name, op)) => {
                let ObjectRef { kind, key } = name.id()?;
                store.write(&Write { kind, key, op })
            }
            None => Ok(()),
        };
        serde_json::to_vec(&Reply {
            written,
            version: store.version,
            snapshot: store.snapshot(since),
        })
        .ok()
    });
    stream.write_all(&reply.await?).await.ok()
}
