//! The life of a connection: one handshake, one request, one reply.

use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use crate::door::{Door, STALL, Visit, one_request};
use crate::handshakes::{Cause, Handshakes};
use crate::reply;
use crate::reports::Delivery;
use crate::routes::Routes;
use crate::tls::Current;

/// Ignition itself gives up on a handshake, and on headers, after this long.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long to wait for a client to show that it has read the whole body.
const LINGER: Duration = Duration::from_secs(30);
/// Bytes a second. A cut body ends a boot, so this allows for a whole fleet behind one thin link.
const SLOWEST_LINK: u64 = 1024;
/// For a reply other than a config, which fits in one packet.
const SHORT_REPLY: Duration = Duration::from_secs(5);

pub(crate) struct Tls {
    pub(crate) acceptor: TlsAcceptor,
    pub(crate) certificate: Arc<Current>,
    pub(crate) handshakes: Handshakes,
}

impl Tls {
    async fn accept(&self, stream: TcpStream, peer: IpAddr) -> Option<TlsStream<TcpStream>> {
        // A balancer's probe of the port sends nothing, and has not failed.
        timeout(PATIENCE, stream.peek(&mut [0]))
            .await
            .ok()?
            .ok()
            .filter(|&bytes| bytes > 0)?;
        let had_certificate = self.certificate.is_loaded();
        let accepted = timeout(PATIENCE, self.acceptor.accept(stream)).await;
        let failed = |error: &io::Error| {
            let cause = if had_certificate {
                Cause::of(error)
            } else {
                Cause::NO_CERTIFICATE
            };
            self.handshakes.failed(peer, cause, error);
        };
        accepted
            .unwrap_or_else(|late| Err(late.into()))
            .inspect_err(failed)
            .ok()
    }
}

/// Returns once `stop` has come and every reply has been sent.
pub(crate) async fn serve(
    door: &Door,
    listener: TcpListener,
    tls: Option<Arc<Tls>>,
    routes: Arc<Routes>,
    stop: &CancellationToken,
) {
    door.serve(listener, stop, |stream, peer, visit| {
        converse(
            stream,
            peer.ip().to_canonical(),
            tls.clone(),
            routes.clone(),
            visit,
        )
    })
    .await;
}

async fn converse(
    stream: TcpStream,
    peer: IpAddr,
    tls: Option<Arc<Tls>>,
    routes: Arc<Routes>,
    visit: Arc<Visit>,
) {
    // Every reply waits for its reader, since what the kernel still holds is lost with a pod's network.
    let Some(tls) = tls else {
        if let Some((stream, _)) = exchange(stream, peer, false, &routes, &visit).await {
            let _ = timeout(LINGER, read_to_the_end(stream)).await;
        }
        return;
    };
    let Some(stream) = tls.accept(stream, peer).await else {
        return;
    };
    match exchange(stream, peer, true, &routes, &visit).await {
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
    visit: &Visit,
) -> Option<(S, Option<Delivery>)>
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    let delivery = Mutex::new(None);
    let service = service_fn(|request: http::Request<_>| {
        let delivery = &delivery;
        Box::pin(async move {
            let request = request.into_parts().0;
            visit.keep_for(STALL).await;
            let (reply, delivering) = routes.answer(&request, peer, tls).await;
            match reply::config_size(&reply).filter(|_| request.method == http::Method::GET) {
                Some(bytes) => {
                    visit
                        .keep_for(STALL + Duration::from_secs(bytes / SLOWEST_LINK))
                        .await
                }
                None => visit.tolerate_for(SHORT_REPLY),
            }
            *delivery.lock() = delivering;
            Ok::<_, Infallible>(reply)
        })
    });
    let connection = one_request()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .serve_connection(TokioIo::new(stream), service);
    let ended = connection.without_shutdown().await;
    let parts = ended
        .inspect_err(|error| debug!(%peer, "connection ended early: {error}"))
        .ok()?;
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
