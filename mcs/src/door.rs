//! Accepting connections, and bounding how many are open and for how long. Every listener uses it.
//!
//! A connection has no timer or channel of its own for this. The door looks them all over once a second, and
//! when it is full.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use hyper::server::conn::http1;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::warn;

const MAX_HEADER_BYTES: usize = 16 * 1024;
/// A whole fleet may be switched on at once.
const BACKLOG: u32 = 4096;
/// A full accept queue of idle clients is got through in this time, which is half of Ignition's patience.
const TURNOVER: Duration = Duration::from_secs(5);
const LEAST_GRACE: Duration = Duration::from_millis(250);
/// Descriptors for the other listeners, the API server and files.
const RESERVE: usize = 256;
/// For a listener other than the server's.
const SIDE_CONNECTIONS: usize = 64;
/// Once the listener has closed, how long a request may still take to arrive. Ignition tries again when a
/// connection ends before the reply has begun.
const LAST_CALL: Duration = Duration::from_secs(1);
const SWEEP: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(50);
/// The least time between two warnings.
const QUIET: Duration = Duration::from_secs(30);
/// A client that takes no byte for this long is gone.
pub(crate) const STALL: Duration = Duration::from_secs(60);

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(true)?;
    // Accepted sockets inherit these.
    socket.set_nodelay(true)?;
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&socket).set_tcp_user_timeout(Some(STALL))?;
    if address.is_ipv6() {
        socket2::SockRef::from(&socket).set_only_v6(false)?;
    }
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// HTTP for a connection that carries a single request.
pub fn one_request() -> http1::Builder {
    let mut http = http1::Builder::new();
    http.keep_alive(false)
        .half_close(true)
        .max_buf_size(MAX_HEADER_BYTES);
    http
}

/// Shares a process's descriptors out among its listeners.
pub struct Doors {
    file_limit: usize,
    open: Family<[(&'static str, &'static str); 1], Gauge>,
    shed: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Doors {
    pub fn new(file_limit: usize, registry: &mut Registry) -> Self {
        let doors = Self {
            file_limit,
            open: Family::default(),
            shed: Family::default(),
        };
        registry.register(
            "open_connections",
            "Connections that are open",
            doors.open.clone(),
        );
        registry.register(
            "shed_connections",
            "Connections closed to make room",
            doors.shed.clone(),
        );
        doors
    }

    pub fn for_server(&self, wanted: usize) -> Door {
        let room = self.file_limit - RESERVE.min(self.file_limit / 4 * 3);
        if room < wanted {
            let limit = self.file_limit;
            warn!(
                "the limit of {limit} open files allows only {room} of {wanted} connections; raise it"
            );
        }
        // The handshake and the headers have shorter limits of their own, which tell why they failed.
        self.door("server", wanted.min(room), Duration::from_secs(30))
    }

    /// For a few quick callers, such as the API server or Prometheus, which give up after ten seconds.
    pub fn for_side(&self, name: &'static str) -> Door {
        self.door(
            name,
            SIDE_CONNECTIONS.min(self.file_limit / 8),
            Duration::from_secs(10),
        )
    }

    fn door(&self, name: &'static str, cap: usize, patience: Duration) -> Door {
        let (cap, labels) = (
            u32::try_from(cap.max(1)).unwrap_or(u32::MAX),
            [("listener", name)],
        );
        Door {
            name,
            cap,
            patience,
            grace: (TURNOVER * cap / BACKLOG).clamp(LEAST_GRACE, TURNOVER),
            slots: Arc::new(Semaphore::new(cap as usize)),
            visits: Mutex::default(),
            warned: Mutex::default(),
            open: self.open.get_or_create_owned(&labels),
            shed: self.shed.get_or_create_owned(&labels),
        }
    }
}

/// One cap on connections, for one or more listeners.
pub struct Door {
    name: &'static str,
    cap: u32,
    /// How long a connection may last, unless it is given other terms.
    patience: Duration,
    /// No younger connection is shed, so that a real client has time to ask.
    grace: Duration,
    slots: Arc<Semaphore>,
    /// Oldest first.
    visits: Mutex<VecDeque<Weak<Visit>>>,
    warned: Mutex<Option<Instant>>,
    open: Gauge,
    shed: Counter,
}

impl Door {
    /// Returns once `stop` has come and every connection has ended.
    pub async fn serve<F>(
        &self,
        listener: TcpListener,
        stop: &CancellationToken,
        converse: impl Fn(TcpStream, SocketAddr, Arc<Visit>) -> F,
    ) where
        F: Future<Output = ()> + Send + 'static,
    {
        let work = async {
            stop.run_until_cancelled(self.admit(listener, converse))
                .await;
            while timeout(LAST_CALL, self.slots.acquire_many(self.cap))
                .await
                .is_err()
            {
                self.dismiss_all(|terms| !terms.kept);
            }
        };
        tokio::select! {
            () = work => {}
            () = self.sweep() => {}
        }
    }

    async fn admit<F>(
        &self,
        listener: TcpListener,
        converse: impl Fn(TcpStream, SocketAddr, Arc<Visit>) -> F,
    ) where
        F: Future<Output = ()> + Send + 'static,
    {
        loop {
            let (stream, peer) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    self.overloaded(format_args!("cannot accept a connection: {error}"));
                    self.shed_one();
                    sleep(RETRY).await;
                    continue;
                }
            };
            let (_slot, opened) = (self.slot().await, Instant::now());
            let terms = Mutex::new(Some(Terms {
                kept: false,
                until: opened + self.patience,
            }));
            self.open.inc();
            let visit = Arc::new(Visit {
                opened,
                terms,
                task: OnceLock::new(),
                open: self.open.clone(),
                _slot,
            });
            let task = tokio::spawn(converse(stream, peer, visit.clone()));
            visit.task.get_or_init(|| task.abort_handle());
            self.visits.lock().push_back(Arc::downgrade(&visit));
        }
    }

    /// While this waits, later clients wait in the kernel's accept queue.
    async fn slot(&self) -> OwnedSemaphorePermit {
        if let Ok(slot) = self.slots.clone().try_acquire_owned() {
            return slot;
        }
        self.overloaded(format_args!(
            "all {} connections are in use, so new ones wait",
            self.cap
        ));
        loop {
            self.shed_one();
            if let Ok(Ok(slot)) = timeout(RETRY, self.slots.clone().acquire_owned()).await {
                return slot;
            }
        }
    }

    fn shed_one(&self) {
        let (now, visits) = (Instant::now(), self.visits.lock());
        let mut old = visits
            .iter()
            .filter_map(Weak::upgrade)
            .take_while(|it| it.opened + self.grace <= now);
        if old.any(|visit| visit.dismiss_if(|terms| !terms.kept)) {
            self.shed.inc();
        }
    }

    async fn sweep(&self) {
        loop {
            sleep(SWEEP).await;
            let now = Instant::now();
            self.dismiss_all(|terms| terms.until <= now);
        }
    }

    /// Also forgets those that have ended.
    fn dismiss_all(&self, due: impl Fn(&Terms) -> bool) {
        self.visits
            .lock()
            .retain(|visit| visit.upgrade().is_some_and(|visit| !visit.dismiss_if(&due)));
    }

    fn overloaded(&self, what: std::fmt::Arguments) {
        if self.warning_is_due(Instant::now()) {
            warn!(listener = %self.name, shed_so_far = self.shed.get(), "{what}");
        }
    }

    fn warning_is_due(&self, now: Instant) -> bool {
        let mut warned = self.warned.lock();
        let due = warned.is_none_or(|last| now >= last + QUIET);
        if due {
            *warned = Some(now);
        }
        due
    }
}

struct Terms {
    /// Neither overload nor shutdown ends it.
    kept: bool,
    until: Instant,
}

/// A connection's place under the cap. Hold it for as long as the connection is open.
pub struct Visit {
    opened: Instant,
    /// `None` once it is dismissed.
    terms: Mutex<Option<Terms>>,
    task: OnceLock<AbortHandle>,
    open: Gauge,
    _slot: OwnedSemaphorePermit,
}

impl Visit {
    /// From now on only `time` ends it. If it has just been dismissed this never returns, so no body begins.
    pub async fn keep_for(&self, time: Duration) {
        if !self.set(true, time) {
            std::future::pending().await
        }
    }

    /// It ends after `time`, or sooner to make room.
    pub(crate) fn tolerate_for(&self, time: Duration) {
        self.set(false, time);
    }

    fn set(&self, kept: bool, time: Duration) -> bool {
        self.terms
            .lock()
            .as_mut()
            .map(|terms| {
                *terms = Terms {
                    kept,
                    until: Instant::now() + time,
                }
            })
            .is_some()
    }

    fn dismiss_if(&self, due: impl Fn(&Terms) -> bool) -> bool {
        let dismissed = self.terms.lock().take_if(|terms| due(terms));
        dismissed
            .and(self.task.get())
            .map(AbortHandle::abort)
            .is_some()
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.open.dec();
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    #[test]
    fn the_caps_leave_descriptors_for_other_work() {
        for (limit, server, side) in [(1 << 20, 2048, 64), (1024, 768, 64), (64, 16, 8)] {
            let doors = Doors::new(limit, &mut Registry::default());
            assert_eq!(
                (doors.for_server(2048).cap, doors.for_side("metrics").cap),
                (server, side)
            );
        }
    }

    #[test]
    fn overload_is_logged_once_in_thirty_seconds() {
        let (door, start) = (
            Doors::new(1024, &mut Registry::default()).for_side("test"),
            Instant::now(),
        );
        let logged =
            (0..70).filter(|&second| door.warning_is_due(start + Duration::from_secs(second)));
        assert_eq!(logged.collect::<Vec<_>>(), [0, 30, 60]);
    }

    #[tokio::test]
    async fn a_kept_connection_ends_when_its_time_is_up() {
        let door =
            Doors::new(1024, &mut Registry::default()).door("test", 1, Duration::from_hours(1));
        let (listener, stop) = (
            listen(([127, 0, 0, 1], 0).into()).unwrap(),
            CancellationToken::new(),
        );
        let mut client = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        let serve = door.serve(listener, &stop, |stream, _, visit| async move {
            visit.keep_for(Duration::ZERO).await;
            let _ = stream.readable().await;
        });
        tokio::join!(serve, async {
            assert_eq!(client.read(&mut [0]).await.unwrap(), 0);
            stop.cancel();
        });
        assert_eq!((door.open.get(), door.shed.get()), (0, 0));
    }
}
