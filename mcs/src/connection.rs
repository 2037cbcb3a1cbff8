//! Accepting connections, and the life of each: one handshake, one request, one reply.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{debug, warn};

use crate::handshakes::{Cause, Handshakes};
use crate::reports::Delivery;
use crate::routes::Routes;
use crate::tls::Current;

/// Ignition itself gives up on a handshake, and on headers, after this long.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_HEADER_BYTES: usize = 16 * 1024;
/// How long to wait for a client to show that it has read the whole body.
const LINGER: Duration = Duration::from_secs(30);
/// Once the listener has closed, how long a request may still take to arrive. Ignition tries again when a
/// connection ends before the reply has begun.
const LAST_CALL: Duration = Duration::from_secs(1);

/// A client that takes no byte for this long is gone.
#[cfg(target_os = "linux")]
const STALL: Duration = Duration::from_secs(60);

pub(crate) fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Accepted sockets inherit it.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&socket).set_tcp_user_timeout(Some(STALL))?;
    if address.is_ipv6() {
        socket2::SockRef::from(&socket).set_only_v6(false)?;
    }
    socket.bind(address)?;
    // A whole fleet may be switched on at once.
    socket.listen(4096)
}

pub(crate) struct Tls {
    pub(crate) acceptor: TlsAcceptor,
    pub(crate) certificate: Arc<Current>,
    pub(crate) handshakes: Handshakes,
}

impl Tls {
    async fn accept(&self, stream: TcpStream, peer: IpAddr) -> Option<TlsStream<TcpStream>> {
        // A balancer's probe of the port sends nothing, and has not failed.
        timeout(PATIENCE, stream.peek(&mut [0])).await.ok()?.ok().filter(|&bytes| bytes > 0)?;
        let had_certificate = self.certificate.is_loaded();
        let accepted = timeout(PATIENCE, self.acceptor.accept(stream)).await;
        let failed = |error: &io::Error| {
            let cause = if had_certificate { Cause::of(error) } else { Cause::NO_CERTIFICATE };
            self.handshakes.failed(peer, cause, error);
        };
        accepted.unwrap_or_else(|late| Err(late.into())).inspect_err(failed).ok()
    }
}

/// Returns once `stop` has come and every reply has been sent.
pub(crate) async fn serve(
    listener: TcpListener,
    tls: Option<Arc<Tls>>,
    routes: Arc<Routes>,
    stop: CancellationToken,
) {
    let connections = TaskTracker::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, peer)) => {
                let (tls, routes, stop) = (tls.clone(), routes.clone(), stop.clone());
                connections.spawn(async move {
                    let asked = AtomicBool::new(false);
                    tokio::select! {
                        () = converse(stream, peer.ip().to_canonical(), tls, &routes, &asked) => {}
                        () = too_late_to_ask(&stop, &asked) => {}
                    }
                });
            }
            Err(error) => {
                warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

async fn too_late_to_ask(stop: &CancellationToken, asked: &AtomicBool) {
    stop.cancelled().await;
    tokio::time::sleep(LAST_CALL).await;
    if asked.load(Ordering::Relaxed) {
        std::future::pending().await
    }
}

async fn converse(
    stream: TcpStream,
    peer: IpAddr,
    tls: Option<Arc<Tls>>,
    routes: &Routes,
    asked: &AtomicBool,
) {
    let _ = stream.set_nodelay(true);
    // Every reply waits for its reader, since what the kernel still holds is lost with a pod's network.
    let Some(tls) = tls else {
        if let Some((stream, _)) = exchange(stream, peer, false, routes, asked).await {
            let _ = timeout(LINGER, read_to_the_end(stream)).await;
        }
        return;
    };
    let Some(stream) = tls.accept(stream, peer).await else { return };
    match exchange(stream, peer, true, routes, asked).await {
        None => {}
        Some((mut stream, None)) => {
            let _ = timeout(PATIENCE, stream.shutdown()).await;
            let _ = timeout(LINGER, read_to_the_end(stream.into_inner().0)).await;
        }
        Some((stream, Some(delivery))) => {
            if let Ok(Ok(())) = timeout(LINGER, read_to_the_end(stream.into_inner().0)).await {
                routes.reports.delivered(delivery);
            }
        }
    }
}

/// Answers one request, and gives the stream back if all of the reply was written.
async fn exchange<S>(
    stream: S,
    peer: IpAddr,
    tls: bool,
    routes: &Routes,
    asked: &AtomicBool,
) -> Option<(S, Option<Delivery>)>
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    let delivery = Mutex::new(None);
    let service = service_fn(|request: http::Request<_>| {
        asked.store(true, Ordering::Relaxed);
        let delivery = &delivery;
        Box::pin(async move {
            let (reply, delivering) = routes.answer(&request.into_parts().0, peer, tls).await;
            *delivery.lock() = delivering;
            Ok::<_, Infallible>(reply)
        })
    });
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    let ended = connection.without_shutdown().await;
    let parts = ended.inspect_err(|error| debug!(%peer, "connection ended early: {error}")).ok()?;
    Some((parts.io.into_inner(), delivery.lock().take()))
}

/// A finished write shows only that the kernel has the bytes. A client that has read them all closes with
/// FIN, and one that has not closes with a reset.
///
/// TLS's own farewell is left out, since a client may rightly leave it unread, and would then reset.
async fn read_to_the_end(mut stream: TcpStream) -> io::Result<()> {
    stream.shutdown().await?;
    while stream.read(&mut [0; 128]).await? > 0 {}
    stream.take_error()?.map_or(Ok(()), Err)
}
