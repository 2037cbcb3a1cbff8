//! Serves a router on a listener. Each connection has one handshake, one request and one response.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures::FutureExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;
use tracing::{Instrument, debug, field, info_span};

use crate::limiter::{ConnectionLimiter, ConnectionPermit, STALL_TIMEOUT};
use crate::tls::{Acceptor, HANDSHAKE_TIMEOUT};

const MAX_HEADER_BYTES: usize = 16 * 1024;
/// Ignition itself gives up on the headers after this long.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// How long to wait for a client to show that it has read the whole body.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(30);
/// A cut body ends a boot, so this allows for a whole fleet behind one thin link.
const SLOWEST_BYTES_PER_SECOND: usize = 1024;
/// How long a connection may last after a response that is not a [`Download`].
const SHORT_RESPONSE_TIMEOUT: Duration = Duration::from_secs(5);

/// An extension of a response whose body must not be cut, either to make room or for a shutdown.
#[derive(Clone)]
pub(crate) struct Download {
    pub(crate) bytes: usize,
}

/// An extension of a response over TLS. It is called once the client has read the whole body.
#[derive(Clone)]
pub(crate) struct OnDelivered(pub(crate) Arc<dyn Fn() + Send + Sync>);

/// Serves `router` on `listener`, over TLS if there is an acceptor. It returns once `stop` is cancelled and every
/// response has been sent.
///
/// A request has the client's [`IpAddr`] as an extension. Its span has the field `machine`, for a handler to record.
pub async fn serve_router(
    limiter: &ConnectionLimiter,
    listener: TcpListener,
    tls: Option<Acceptor>,
    router: Router,
    stop: &CancellationToken,
) {
    let tls = tls.map(Arc::new);
    let handle = |stream, peer: SocketAddr, permit| {
        let connection = Connection {
            peer: peer.ip().to_canonical(),
            router: router.clone(),
            handler_timeout: limiter.handler_timeout,
            permit,
        };
        connection.handle(stream, tls.clone()).map(drop)
    };
    limiter.serve(listener, stop, handle).await;
}

/// Returns the HTTP settings for a connection that carries a single request.
pub fn one_request() -> http1::Builder {
    let mut http = http1::Builder::new();
    http.keep_alive(false)
        .half_close(true)
        .max_buf_size(MAX_HEADER_BYTES);
    http
}

struct Connection {
    peer: IpAddr,
    router: Router,
    handler_timeout: Duration,
    permit: Arc<ConnectionPermit>,
}

impl Connection {
    /// Every response waits for its reader, since what the kernel still holds is lost with a pod's network.
    async fn handle(self, stream: TcpStream, tls: Option<Arc<Acceptor>>) -> Option<()> {
        let Some(tls) = tls else {
            let (stream, _) = self.exchange(stream).await?;
            return timeout(CLOSE_TIMEOUT, wait_for_close(stream))
                .await
                .ok()?
                .ok();
        };
        let stream = tls.handshake(stream, self.peer).await?;
        let (mut stream, on_delivered) = self.exchange(stream).await?;
        // A client may rightly leave TLS's close_notify unread. It would then reset, which would hide a delivery.
        if on_delivered.is_none() {
            let _ = timeout(HANDSHAKE_TIMEOUT, stream.shutdown()).await;
        }
        timeout(CLOSE_TIMEOUT, wait_for_close(stream.into_inner().0))
            .await
            .ok()?
            .ok()?;
        let OnDelivered(report) = on_delivered?;
        report();
        Some(())
    }

    /// Answers one request, and gives the stream back if all of the response was written.
    async fn exchange<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        stream: S,
    ) -> Option<(S, Option<OnDelivered>)> {
        let on_delivered = &Mutex::new(None);
        let service = service_fn(|mut request: http::Request<Incoming>| {
            Box::pin(async move {
                let has_body = request.method() != http::Method::HEAD;
                request.extensions_mut().insert(self.peer);
                self.permit.keep_for(self.handler_timeout).await;
                // The span has no URI, because the query may hold a token.
                let span = info_span!("request", machine = field::Empty);
                let mut response = self
                    .router
                    .clone()
                    .oneshot(request)
                    .instrument(span)
                    .await?;
                match response.extensions().get() {
                    Some(Download { bytes }) if has_body => {
                        let transfer =
                            Duration::from_secs((bytes / SLOWEST_BYTES_PER_SECOND) as u64);
                        self.permit.keep_for(STALL_TIMEOUT + transfer).await;
                    }
                    _ => self.permit.allow_shedding(SHORT_RESPONSE_TIMEOUT),
                }
                *on_delivered.lock() = response.extensions_mut().remove();
                Ok::<_, Infallible>(response)
            })
        });
        let connection = one_request()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .serve_connection(TokioIo::new(stream), service);
        let parts = connection
            .without_shutdown()
            .await
            .inspect_err(|error| debug!(peer = %self.peer, "connection ended early: {error}"))
            .ok()?;
        Some((parts.io.into_inner(), on_delivered.lock().take()))
    }
}

/// Succeeds if the client has read everything. A finished write shows only that the kernel has the bytes. A client
/// that has read them all closes with FIN, and one that has not closes with a reset.
async fn wait_for_close(mut stream: TcpStream) -> io::Result<()> {
    stream.shutdown().await?;
    while stream.read(&mut [0; 128]).await? > 0 {}
    stream.take_error()?.map_or(Ok(()), Err)
}
