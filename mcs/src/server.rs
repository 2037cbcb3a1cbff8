//! The server as a whole: its listeners, its background work and its shutdown.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{OptionFuture, join4};
use kindling_store::Store;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::certificate::{CertificateLoader, CertificateSource, CurrentCertificate};
use crate::configs::Configs;
use crate::connection::serve_router;
use crate::error::Error;
use crate::handshakes::Handshakes;
use crate::limiter::{ConnectionLimiter, listen};
use crate::media::assets::Assets;
use crate::media::netboot;
use crate::media::options::{MediaOptions, NetbootOptions};
use crate::metrics::{CertificateExpiry, Metrics};
use crate::readiness::Readiness;
use crate::reports::Reports;
use crate::routes;
use crate::state::{AnonymousPools, ServerState};
use crate::tls::Acceptor;
use crate::tls_policy::TlsPolicy;

/// How to run a [`Server`].
pub struct Options {
    /// Where to listen for TLS.
    pub listen: SocketAddr,
    /// Where the serving certificate and its key are.
    pub certificate: CertificateSource,
    /// Where to listen for plain HTTP, which never serves `/boot`.
    pub plain_listen: Option<SocketAddr>,
    /// The connection limit, for both listeners together.
    pub door: ConnectionLimiter,
    /// The TLS versions and ciphers to offer.
    pub tls: TlsPolicy,
    /// Whether to serve `/config/<pool>`, and from where.
    pub pools: AnonymousPools,
    /// How long to go on accepting, while not ready, after the order to stop.
    pub shutdown_delay: Duration,
}

/// A server whose ports are bound, and which has yet to [`run`](Self::run).
pub struct Server {
    listener: TcpListener,
    plain: Option<TcpListener>,
    address: SocketAddr,
    options: Options,
    certificate: Arc<CurrentCertificate>,
    handshakes: Arc<Handshakes>,
    metrics: Metrics,
    assets: Assets,
    netboot: Option<(TcpListener, NetbootOptions)>,
}

impl Server {
    /// Binds the ports. Clients wait in the accept queue until the server runs.
    pub fn bind(options: Options) -> Result<Self, Error> {
        let failed = |address| move |cause| Error::Listen { address, cause };
        let listen = |address| listen(address).map_err(failed(address));
        let listener = listen(options.listen)?;
        let plain = options.plain_listen.map(listen).transpose()?;
        Ok(Self {
            address: listener.local_addr().map_err(failed(options.listen))?,
            listener,
            plain,
            options,
            certificate: Arc::default(),
            handshakes: Arc::default(),
            metrics: Metrics::new(),
            assets: Assets::default(),
            netboot: None,
        })
    }

    /// Gives out boot media too, and binds the netboot listener's port. The store must then hold the user-data
    /// Secrets of the machines that use them.
    pub fn with_boot_media(mut self, options: MediaOptions) -> Result<Self, Error> {
        self.assets = Assets(options.assets);
        if let Some(netboot) = options.netboot {
            let listener = listen(netboot.listen)
                .map_err(|cause| Error::NetbootListen(netboot.listen, cause))?;
            self.netboot = Some((listener, netboot));
        }
        Ok(self)
    }

    /// Returns the address of the TLS listener, with the port that the system chose if none was given.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Adds the metrics of fetches, handshakes and the certificate.
    pub fn register_metrics(&self, registry: &mut Registry) {
        self.handshakes.register(registry);
        self.metrics.register(registry);
        registry.register_collector(Box::new(CertificateExpiry(self.certificate.clone())));
    }

    /// Returns the check that `/readyz` answers from.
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
        let options = self.options;
        let certificate =
            CertificateLoader::new(options.certificate, store.clone(), self.certificate);
        let tls = Acceptor::new(certificate.clone(), &options.tls, Some(self.handshakes))?;
        let state = Arc::new(ServerState {
            configs: Configs::default(),
            reports: Reports::new(store.clone()),
            pools: options.pools,
            metrics: self.metrics,
            assets: self.assets,
            readiness,
            store,
        });
        let closed = CancellationToken::new();
        let close = async {
            stop.cancelled().await;
            tokio::time::sleep(options.shutdown_delay).await;
            closed.cancel();
        };
        let serve =
            |listener, tls, router| serve_router(&options.door, listener, tls, router, &closed);
        let secure = serve(self.listener, Some(tls), routes::over_tls(&state));
        let plain = self
            .plain
            .map(|listener| serve(listener, None, routes::plain(&state)));
        let netboot = self
            .netboot
            .map(|(listener, options)| netboot::serve(state.clone(), listener, options, &closed));
        tokio::select! {
            _ = join4(close, secure, OptionFuture::from(plain), OptionFuture::from(netboot)) => {}
            () = certificate.follow() => {}
            // This work is kept off the request path, and never ends.
            () = state.reports.keep_writing() => {}
            () = state.store.keep_verified() => {}
        }
        state.reports.flush().await;
        Ok(())
    }
}
