//! A state folder as a one-shot command sees it, whether or not `serve` runs on it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write as _};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use kindling_schemas::world::Change;
use kindling_schemas::{Diagnostic, Write};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::socket::{self, Name, Reply, Request, Snapshot};
use super::{Id, OpenError, pool_access, remembered, serve, source};
use crate::cache::Cache;
use crate::{Backend, Store, WriteError};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// For a `serve` that is still reading its folder, or for another command to end.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Attached {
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
        let (dir, settings) = remembered::read(state)?;
        if let Ok(remote) = Remote::connect(state) {
            tokio::spawn(follow(Arc::downgrade(&remote.0)));
            let store = Store {
                cache: remote.0.cache.clone(),
                backend: Arc::new(remote),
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
            Err(OpenError::Locked(_)) if start.elapsed() < PATIENCE => {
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

struct Remote(Arc<Mirror>);

struct Mirror {
    state: PathBuf,
    cache: Arc<Cache>,
    /// The version and the objects that the cache shows. Held through an exchange, so that replies apply in order.
    shown: Mutex<(i128, BTreeSet<Id>)>,
    trouble: Mutex<Option<String>>,
}

impl Remote {
    fn connect(state: &Path) -> Result<Self, WriteError> {
        let (cache, (shown, trouble)) = (Arc::new(Cache::new(pool_access())), Default::default());
        let mirror = Mirror {
            state: state.into(),
            cache,
            shown,
            trouble,
        };
        mirror.exchange(None)?;
        Ok(Self(Arc::new(mirror)))
    }
}

impl Mirror {
    fn exchange(&self, write: Option<Write>) -> Result<(), WriteError> {
        let mut shown = self.shown.lock();
        let write = write.map(|write| (Name::of(write.kind, &write.key), write.op));
        let reply = ask(
            &self.state,
            &Request {
                since: shown.0,
                write,
            },
        )
        .map_err(|error| {
            format!(
                "the `kindling serve` on {} does not answer: {error}",
                self.state.display()
            )
        });
        *self.trouble.lock() = reply.as_ref().err().cloned();
        let reply = reply.map_err(WriteError::Unanswered)?;
        if let Some(snapshot) = reply.snapshot {
            *shown = (reply.version, self.show(snapshot, &shown.1));
        }
        reply.written
    }

    /// Returns the objects that the cache now has.
    fn show(&self, snapshot: Snapshot, before: &BTreeSet<Id>) -> BTreeSet<Id> {
        let (mut present, mut changes) = (BTreeSet::new(), Vec::new());
        let missing: BTreeMap<_, _> = (snapshot.missing.iter())
            .filter_map(|(name, file)| Some((name.id()?, file.as_str())))
            .collect();
        for (id, object) in snapshot
            .objects
            .into_iter()
            .filter_map(|(name, object)| Some((name.id()?, object)))
        {
            changes.extend(object.map(|object| {
                Change::Put(source::decode(id.0, &object, missing.get(&id).copied()))
            }));
            present.insert(id);
        }
        changes.extend(
            before
                .difference(&present)
                .map(|(kind, key)| Change::Remove(*kind, key.clone())),
        );
        let fault = |[object, message, mend]: [String; 3]| {
            Diagnostic::error("Unreadable", "", message, mend).of(object)
        };
        self.cache.apply(
            changes,
            Some(snapshot.faults.into_iter().map(fault).collect()),
        );
        present
    }
}

fn ask(state: &Path, request: &Request) -> io::Result<Reply> {
    let mut stream = socket::at_address(state, UnixStream::connect)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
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
        // A failure is kept as the mirror's trouble.
        let _ = spawn_blocking(move || mirror.exchange(None)).await;
    }
}

impl Backend for Remote {
    fn write<'a>(&'a self, write: &'a Write) -> BoxFuture<'a, Result<(), WriteError>> {
        let (mirror, write) = (self.0.clone(), write.clone());
        Box::pin(async move {
            let result = spawn_blocking(move || mirror.exchange(Some(write))).await;
            result.unwrap_or_else(|error| Err(WriteError::Unanswered(error.to_string())))
        })
    }

    fn unready(&self) -> Option<String> {
        self.0.trouble.lock().clone()
    }
}
