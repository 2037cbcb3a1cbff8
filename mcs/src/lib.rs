//! The server that answers pointers with Ignition configs.
//!
//! Ignition retries a 5xx for ever, ends the boot on any 4xx or cut body, and boots with whatever a 200
//! holds. So every doubt is a quick 5xx, and a body once begun is finished.

mod accept;
mod boot;
mod configs;
mod connection;
pub mod door;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod handshakes;
mod metrics;
mod pools;
mod readiness;
mod reply;
mod reports;
mod routes;
mod tls;
mod tls_policy;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use kindling_store::Store;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::connection::Tls;
use crate::door::Door;
use crate::handshakes::Handshakes;
use crate::metrics::{Expiry, Fetches};
pub use crate::pools::AnonymousPools;
pub use crate::readiness::Readiness;
use crate::routes::Routes;
pub use crate::tls::{Acceptor, CertificateSource};
pub use crate::tls_policy::TlsPolicy;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {address}: {cause}; stop what uses it, or give another --listen")]
    Listen {
        address: SocketAddr,
        cause: io::Error,
    },
    #[error("cannot set up TLS")]
    Tls(#[from] rustls::Error),
}

pub struct Options {
    pub listen: SocketAddr,
    pub certificate: CertificateSource,
    /// For plain HTTP, which never serves `/boot`.
    pub plain_listen: Option<SocketAddr>,
    /// For both listeners together.
    pub door: Door,
    pub tls: TlsPolicy,
    pub pools: AnonymousPools,
    /// How long to go on accepting, while not ready, after the order to stop.
    pub shutdown_delay: Duration,
}

pub struct Server {
    listener: TcpListener,
    plain: Option<TcpListener>,
    address: SocketAddr,
    options: Options,
    certificate: Arc<tls::Current>,
    handshakes: Handshakes,
    fetches: Fetches,
}

impl Server {
    pub fn bind(options: Options) -> Result<Self, Error> {
        let failed = |address| move |cause| Error::Listen { address, cause };
        let listen = |address| door::listen(address).map_err(failed(address));
        let (listener, plain) = (
            listen(options.listen)?,
            options.plain_listen.map(listen).transpose()?,
        );
        Ok(Self {
            address: listener.local_addr().map_err(failed(options.listen))?,
            listener,
            plain,
            options,
            certificate: Arc::default(),
            handshakes: Handshakes::default(),
            fetches: Fetches::new(),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        self.handshakes.register(registry);
        self.fetches.register(registry);
        registry.register_collector(Box::new(Expiry(self.certificate.clone())));
    }

    pub fn readiness(&self, store: &Store, stop: &CancellationToken) -> Readiness {
        Readiness {
            store: store.clone(),
            certificate: self.certificate.clone(),
            stop: stop.clone(),
        }
    }

    /// Serves until `stop`, then finishes the downloads and reports that are under way.
    pub async fn run(self, store: Store, stop: CancellationToken) -> Result<(), Error> {
        let readiness = self.readiness(&store, &stop);
        let certificate = tls::Certificate::new(
            self.options.certificate,
            store.clone(),
            self.certificate.clone(),
        );
        let acceptor = tls::acceptor(certificate.clone(), &self.options.tls)?;
        let tls = Arc::new(Tls {
            acceptor,
            certificate: self.certificate,
            handshakes: self.handshakes,
        });
        let routes = Arc::new(Routes::new(
            store,
            self.options.pools,
            readiness,
            self.fetches,
        ));
        let closed = CancellationToken::new();
        let close = async {
            stop.cancelled().await;
            tokio::time::sleep(self.options.shutdown_delay).await;
            closed.cancel();
        };
        let listeners = [(self.listener, Some(tls))]
            .into_iter()
            .chain(self.plain.map(|plain| (plain, None)));
        let serving = listeners.map(|(listener, tls)| {
            connection::serve(&self.options.door, listener, tls, routes.clone(), &closed)
        });
        tokio::select! {
            _ = futures::future::join(close, futures::future::join_all(serving)) => {}
            () = certificate.follow() => {}
            () = routes.keep_up() => {}
        }
        routes.reports.flush().await;
        Ok(())
    }
}
