//! Accepts connections, and limits how many are open and for how long. Every listener uses it.
//!
//! A connection has no timer or channel of its own for this. The limiter checks them all once a second, and when
//! it is full.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use crate::metrics::Counters;
use crate::throttle::LogThrottle;

/// A whole fleet may be switched on at once.
const BACKLOG: u32 = 4096;
/// A full accept queue of idle clients is shed within this time, which is half of Ignition's timeout.
const BACKLOG_TURNOVER: Duration = Duration::from_secs(5);
const MIN_GRACE: Duration = Duration::from_millis(250);
/// These file descriptors are kept for the other listeners, the API server and files.
const RESERVED_FILES: usize = 256;
/// The handshake and the headers have shorter limits of their own, which tell why they failed.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// The connection limit of a listener other than the server's.
const SIDE_CONNECTIONS: usize = 64;
/// The API server and Prometheus give up on a call after this long.
const SIDE_TIMEOUT: Duration = Duration::from_secs(10);
/// Once the listener has closed, how long a request may still take to arrive. Ignition tries again when a
/// connection ends before the reply has begun.
const DRAIN_GRACE: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_millis(50);
/// The least time between two warnings.
const WARNING_INTERVAL: Duration = Duration::from_secs(30);
/// A client that takes no byte for this long is gone.
pub(crate) const STALL_TIMEOUT: Duration = Duration::from_secs(60);

/// Binds a port with a long accept queue. An IPv6 address takes IPv4 clients too.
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
    socket2::SockRef::from(&socket).set_tcp_user_timeout(Some(STALL_TIMEOUT))?;
    if address.is_ipv6() {
        socket2::SockRef::from(&socket).set_only_v6(false)?;
    }
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Shares a process's descriptors out among its listeners.
pub struct ConnectionBudget {
    file_limit: usize,
    open: Family<[(&'static str, &'static str); 1], Gauge>,
    shed: Counters,
}

impl ConnectionBudget {
    /// Registers the metrics of connections. `file_limit` is the process's limit on open files.
    pub fn new(file_limit: usize, registry: &mut Registry) -> Self {
        let budget = Self {
            file_limit,
            open: Family::default(),
            shed: Family::default(),
        };
        registry.register(
            "open_connections",
            "Connections that are open",
            budget.open.clone(),
        );
        registry.register(
            "shed_connections",
            "Connections closed to make room",
            budget.shed.clone(),
        );
        budget
    }

    /// Returns a limiter for `wanted` connections, or for fewer if the file limit leaves no room.
    pub fn for_server(&self, wanted: usize) -> ConnectionLimiter {
        let room = self.file_limit - RESERVED_FILES.min(self.file_limit / 4 * 3);
        if room < wanted {
            let limit = self.file_limit;
            warn!(
                "the limit of {limit} open files allows only {room} of {wanted} connections; raise it"
            );
        }
        self.limiter("server", wanted.min(room), REQUEST_TIMEOUT, STALL_TIMEOUT)
    }

    /// Returns a limiter for the netboot listener. Each of its downloads holds a file open too.
    pub fn for_netboot(&self, wanted: usize) -> ConnectionLimiter {
        self.limiter(
            "netboot",
            wanted.min(self.file_limit / 8),
            REQUEST_TIMEOUT,
            STALL_TIMEOUT,
        )
    }

    /// Returns a limiter for a few quick callers, such as the API server or Prometheus.
    pub fn for_side(&self, name: &'static str) -> ConnectionLimiter {
        self.limiter(
            name,
            SIDE_CONNECTIONS.min(self.file_limit / 8),
            SIDE_TIMEOUT,
            SIDE_TIMEOUT,
        )
    }

    fn limiter(
        &self,
        name: &'static str,
        limit: usize,
        request_timeout: Duration,
        handler_timeout: Duration,
    ) -> ConnectionLimiter {
        let limit = u32::try_from(limit.max(1)).unwrap_or(u32::MAX);
        let labels = [("listener", name)];
        ConnectionLimiter {
            name,
            limit,
            request_timeout,
            handler_timeout,
            grace: (BACKLOG_TURNOVER * limit / BACKLOG).clamp(MIN_GRACE, BACKLOG_TURNOVER),
            slots: Arc::new(Semaphore::new(limit as usize)),
            permits: Mutex::default(),
            warned: LogThrottle::default(),
            open: self.open.get_or_create_owned(&labels),
            shed: self.shed.get_or_create_owned(&labels),
        }
    }
}

/// One limit on open connections, for one or more listeners.
pub struct ConnectionLimiter {
    name: &'static str,
    limit: u32,
    /// How long a new connection has to send its request.
    request_timeout: Duration,
    /// How long a request may then take to be answered.
    pub(crate) handler_timeout: Duration,
    /// No younger connection is shed, so that a real client has time to ask.
    grace: Duration,
    slots: Arc<Semaphore>,
    /// The open connections, oldest first.
    permits: Mutex<VecDeque<Weak<ConnectionPermit>>>,
    warned: LogThrottle,
    open: Gauge,
    shed: Counter,
}

impl ConnectionLimiter {
    /// Runs `handle` as a task for each connection. It returns once `stop` is cancelled and every connection has ended.
    pub async fn serve<F>(
        &self,
        listener: TcpListener,
        stop: &CancellationToken,
        handle: impl Fn(TcpStream, SocketAddr, Arc<ConnectionPermit>) -> F,
    ) where
        F: Future<Output = ()> + Send + 'static,
    {
        let work = async {
            stop.run_until_cancelled(self.accept_all(listener, handle))
                .await;
            while timeout(DRAIN_GRACE, self.slots.acquire_many(self.limit))
                .await
                .is_err()
            {
                self.close_all(|deadline| !deadline.kept);
            }
        };
        tokio::select! {
            () = work => {}
            () = self.sweep() => {}
        }
    }

    async fn accept_all<F>(
        &self,
        listener: TcpListener,
        handle: impl Fn(TcpStream, SocketAddr, Arc<ConnectionPermit>) -> F,
    ) where
        F: Future<Output = ()> + Send + 'static,
    {
        loop {
            let (stream, peer) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    self.warn_of_overload(format_args!("cannot accept a connection: {error}"));
                    self.shed_one();
                    sleep(RETRY_INTERVAL).await;
                    continue;
                }
            };
            let (_slot, opened) = (self.slot().await, Instant::now());
            let deadline = Mutex::new(Some(Deadline {
                kept: false,
                until: opened + self.request_timeout,
            }));
            self.open.inc();
            let permit = Arc::new(ConnectionPermit {
                opened,
                deadline,
                task: OnceLock::new(),
                open: self.open.clone(),
                _slot,
            });
            let task = tokio::spawn(handle(stream, peer, permit.clone()));
            permit.task.get_or_init(|| task.abort_handle());
            self.permits.lock().push_back(Arc::downgrade(&permit));
        }
    }

    /// Waits for a free slot, and sheds connections to get one. Later clients wait in the accept queue.
    async fn slot(&self) -> OwnedSemaphorePermit {
        if let Ok(slot) = self.slots.clone().try_acquire_owned() {
            return slot;
        }
        self.warn_of_overload(format_args!(
            "all {} connections are in use, so new ones wait",
            self.limit
        ));
        loop {
            self.shed_one();
            if let Ok(Ok(slot)) = timeout(RETRY_INTERVAL, self.slots.clone().acquire_owned()).await
            {
                return slot;
            }
        }
    }

    /// Closes the oldest connection that may be shed.
    fn shed_one(&self) {
        let (now, permits) = (Instant::now(), self.permits.lock());
        let mut old = permits
            .iter()
            .filter_map(Weak::upgrade)
            .take_while(|it| it.opened + self.grace <= now);
        if old.any(|permit| permit.close_if(|deadline| !deadline.kept)) {
            self.shed.inc();
        }
    }

    /// Closes the connections whose deadline has passed, and never returns.
    async fn sweep(&self) {
        loop {
            sleep(SWEEP_INTERVAL).await;
            let now = Instant::now();
            self.close_all(|deadline| deadline.until <= now);
        }
    }

    /// Closes the connections that are `due`, and forgets those that have ended.
    fn close_all(&self, due: impl Fn(&Deadline) -> bool) {
        self.permits.lock().retain(|permit| {
            permit
                .upgrade()
                .is_some_and(|permit| !permit.close_if(&due))
        });
    }

    fn warn_of_overload(&self, what: std::fmt::Arguments) {
        if self.warned.is_due(Instant::now(), WARNING_INTERVAL) {
            warn!(listener = %self.name, shed_so_far = self.shed.get(), "{what}");
        }
    }
}

struct Deadline {
    /// Until the deadline, neither overload nor shutdown closes the connection.
    kept: bool,
    until: Instant,
}

/// A connection's share of the limit. Hold it for as long as the connection is open.
pub struct ConnectionPermit {
    opened: Instant,
    /// This is `None` once the connection is being closed.
    deadline: Mutex<Option<Deadline>>,
    task: OnceLock<AbortHandle>,
    open: Gauge,
    _slot: OwnedSemaphorePermit,
}

impl ConnectionPermit {
    /// Keeps the connection from being shed, and closes it after `time`. If it is being closed already, this never
    /// returns, so that no body begins.
    pub async fn keep_for(&self, time: Duration) {
        if !self.set(true, time) {
            std::future::pending().await
        }
    }

    /// Closes the connection after `time`, or sooner to make room.
    pub(crate) fn allow_shedding(&self, time: Duration) {
        self.set(false, time);
    }

    /// Returns whether the connection is still open.
    fn set(&self, kept: bool, time: Duration) -> bool {
        let mut deadline = self.deadline.lock();
        let Some(deadline) = deadline.as_mut() else {
            return false;
        };
        *deadline = Deadline {
            kept,
            until: Instant::now() + time,
        };
        true
    }

    /// Returns whether this has closed the connection.
    fn close_if(&self, due: impl Fn(&Deadline) -> bool) -> bool {
        let is_due = self
            .deadline
            .lock()
            .take_if(|deadline| due(deadline))
            .is_some();
        let task = self.task.get().filter(|_| is_due);
        task.inspect(|task| task.abort()).is_some()
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        self.open.dec();
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    #[test]
    fn the_limits_leave_descriptors_for_other_work() {
        for (limit, server, side) in [(1 << 20, 2048, 64), (1024, 768, 64), (64, 16, 8)] {
            let budget = ConnectionBudget::new(limit, &mut Registry::default());
            assert_eq!(
                (
                    budget.for_server(2048).limit,
                    budget.for_side("metrics").limit
                ),
                (server, side)
            );
        }
    }

    #[tokio::test]
    async fn a_kept_connection_ends_when_its_time_is_up() {
        let limiter = ConnectionBudget::new(1024, &mut Registry::default()).limiter(
            "test",
            1,
            Duration::from_hours(1),
            STALL_TIMEOUT,
        );
        let (listener, stop) = (
            listen(([127, 0, 0, 1], 0).into()).unwrap(),
            CancellationToken::new(),
        );
        let mut client = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        let serve = limiter.serve(listener, &stop, |stream, _, permit| async move {
            permit.keep_for(Duration::ZERO).await;
            let _ = stream.readable().await;
        });
        tokio::join!(serve, async {
            assert_eq!(client.read(&mut [0]).await.unwrap(), 0);
            stop.cancel();
        });
        assert_eq!((limiter.open.get(), limiter.shed.get()), (0, 0));
    }
}
