//! Opens a state folder for a one-shot command, whether or not `serve` runs on it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write as _};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use kindling_schemas::local::LocalFiles;
use kindling_schemas::world::Change;
use kindling_schemas::{Diagnostic, ObjectRef, Reason, Write};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::error::OpenError;
use super::plain::OnceReader;
use super::protocol::{self, Name, Reply, Request, Snapshot};
use super::{manifests, saved_settings, serve};
use crate::cache::Cache;
use crate::{Backend, Store, WriteError};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long to wait for a `serve` that is still reading its folder, or for another command to end.
const TIMEOUT: Duration = Duration::from_secs(30);

/// A state folder that a command has opened.
pub struct Attached {
    /// The objects of the state folder and of its manifests.
    pub store: Store,
    /// Whether a running `serve` carries out the writes. If not, no controller acts on them.
    pub served: bool,
    /// What the last `serve` gave to [`open`](super::open), unless that was null.
    pub settings: Option<Value>,
}

/// Opens a state folder that `serve` has made. Call it inside a Tokio runtime. It blocks until the store is whole.
pub fn attach(state: &Path) -> Result<Attached, OpenError> {
    let start = Instant::now();
    loop {
        let (dir, settings) = saved_settings::read(state)?;
        let mirror = Arc::new(Mirror {
            dir: dir.clone(),
            state: state.into(),
            cache: Arc::new(Cache::new(manifests::pool_access())),
            cached: Mutex::default(),
            last_error: Mutex::default(),
        });
        if mirror.exchange(None).is_ok() {
            tokio::spawn(follow(Arc::downgrade(&mirror)));
            let store = Store {
                cache: mirror.cache.clone(),
                backend: Arc::new(mirror),
            };
            return Ok(Attached {
                store,
                served: true,
                settings,
            });
        }
        if !dir.is_dir() {
            return Err(OpenError::FolderGone {
                state: state.into(),
                dir,
            });
        }
        match serve::start(&dir, state, None) {
            Err(OpenError::Locked(_)) if start.elapsed() < TIMEOUT => {
                std::thread::sleep(POLL_INTERVAL)
            }
            Err(OpenError::Locked(state)) => return Err(OpenError::Silent(state)),
            store => {
                return Ok(Attached {
                    store: store?.store,
                    served: false,
                    settings,
                });
            }
        }
    }
}

/// A copy of the objects of a running `serve`, which also carries out the writes.
struct Mirror {
    dir: PathBuf,
    state: PathBuf,
    cache: Arc<Cache>,
    /// This is locked for a whole exchange, so that replies apply in order.
    cached: Mutex<Cached>,
    last_error: Mutex<Option<String>>,
}

/// The version and the objects that the cache has.
#[derive(Default)]
struct Cached {
    version: i128,
    objects: BTreeSet<ObjectRef>,
}

impl Mirror {
    /// Sends the write, if any, and brings the cache up to date.
    fn exchange(&self, write: Option<Write>) -> Result<(), WriteError> {
        let mut cached = self.cached.lock();
        let write = write.map(|Write { kind, key, op }| (Name::of(&ObjectRef { kind, key }), op));
        let reply = ask(
            &self.state,
            &Request {
                since: cached.version,
                write,
            },
        )
        .map_err(|error| {
            format!(
                "the `kindling serve` on {} does not answer: {error}",
                self.state.display()
            )
        });
        *self.last_error.lock() = reply.as_ref().err().cloned();
        let reply = reply.map_err(WriteError::Unanswered)?;
        if let Some(snapshot) = reply.snapshot {
            cached.objects = self.apply(snapshot, &cached.objects);
            cached.version = reply.version;
        }
        reply.written
    }

    /// Puts a snapshot into the cache, and returns the objects that it then has.
    fn apply(&self, snapshot: Snapshot, before: &BTreeSet<ObjectRef>) -> BTreeSet<ObjectRef> {
        let (mut present, mut changes) = (BTreeSet::new(), Vec::new());
        let [missing, origins] = [&snapshot.missing, &snapshot.origins].map(|files| {
            files
                .iter()
                .filter_map(|(name, file)| Some((name.id()?, file.as_str())))
                .collect::<BTreeMap<_, _>>()
        });
        let mut reader = OnceReader::new(&self.dir);
        for (id, object) in snapshot
            .objects
            .into_iter()
            .filter_map(|(name, object)| Some((name.id()?, object)))
        {
            changes.extend(object.map(|object| {
                let files = origins
                    .get(&id)
                    .map(|origin| LocalFiles::of_object(id.kind, &object, origin, &mut reader));
                Change::Put(manifests::decode(
                    id.kind,
                    &object,
                    &files.unwrap_or_default(),
                    missing.get(&id).copied(),
                ))
            }));
            present.insert(id);
        }
        changes.extend(
            before
                .difference(&present)
                .map(|id| Change::Remove(id.kind, id.key.clone())),
        );
        let fault = |[object, message, hint]: [String; 3]| {
            Diagnostic::error(Reason::Unreadable, "", message, hint).of(object)
        };
        self.cache.apply(
            changes,
            Some(snapshot.faults.into_iter().map(fault).collect()),
        );
        present
    }
}

fn ask(state: &Path, request: &Request) -> io::Result<Reply> {
    let mut stream = protocol::at_address(state, UnixStream::connect)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.set_write_timeout(Some(TIMEOUT))?;
    stream.write_all(&serde_json::to_vec(request)?)?;
    stream.shutdown(Shutdown::Write)?;
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes)?;
    // The parser's own message may quote a Secret.
    serde_json::from_slice(&bytes)
        .map_err(|_| io::Error::other("it has stopped, or is another release"))
}

async fn follow(mirror: Weak<Mirror>) {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let Some(mirror) = mirror.upgrade() else {
            return;
        };
        // The mirror keeps a failure as its last error.
        let _ = spawn_blocking(move || mirror.exchange(None)).await;
    }
}

impl Backend for Arc<Mirror> {
    fn write<'a>(&'a self, write: &'a Write) -> BoxFuture<'a, Result<(), WriteError>> {
        let mirror = self.clone();
        let write = write.clone();
        Box::pin(async move {
            let result = spawn_blocking(move || mirror.exchange(Some(write))).await;
            result.unwrap_or_else(|error| Err(WriteError::Unanswered(error.to_string())))
        })
    }

    fn unready(&self) -> Option<String> {
        self.last_error.lock().clone()
    }
}
