//! The server that answers pointers with Ignition configs.
//!
//! Ignition retries a 5xx for ever, ends the boot on any 4xx or cut body, and boots with whatever a 200
//! holds. So every doubt is a quick 5xx, and a body once begun is finished.

mod accept;
mod boot;
mod configs;
mod connection;
mod reply;
mod reports;
mod routes;
mod tls;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use kindling_store::Store;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::routes::Routes;
pub use crate::tls::CertificateSource;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {address}: {cause}; stop what uses it, or give another --listen")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
}

pub struct Options {
    pub listen: SocketAddr,
    pub certificate: CertificateSource,
    /// Serve `/config/<pool>` to anyone.
    pub anonymous_pools: bool,
}

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    options: Options,
}

impl Server {
    pub fn bind(options: Options) -> Result<Self, Error> {
        let failed = |cause| Error::Listen { address: options.listen, cause };
        let listener = connection::listen(options.listen).map_err(failed)?;
        Ok(Self { address: listener.local_addr().map_err(failed)?, listener, options })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop`, then finishes the downloads and reports that are under way.
    pub async fn run(self, store: Store, stop: CancellationToken) -> Result<(), Error> {
        let certificate = tls::Certificate::new(self.options.certificate, store.clone());
        let acceptor = tls::acceptor(certificate.clone())?;
        let routes = Arc::new(Routes::new(store, self.options.anonymous_pools));
        tokio::select! {
            () = connection::serve(self.listener, acceptor, routes.clone(), stop) => {}
            () = certificate.follow() => {}
            () = routes.keep_up() => {}
        }
        routes.reports.flush().await;
        Ok(())
    }
}
