//! Accepts TLS connections.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use kindling_store::{Store, spawn_supervised};
use rustls::server::{NoServerSessionStorage, ServerConfig};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::server::TlsStream;
use tokio_rustls::{Accept, TlsAcceptor};
use tokio_util::sync::CancellationToken;

use crate::certificate::{CertificateLoader, CertificateSource};
use crate::error::Error;
use crate::handshakes::{Cause, Handshakes};
use crate::readiness::Readiness;
use crate::tls_policy::TlsPolicy;

/// Ignition itself gives up on a handshake after this long.
pub(crate) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// TLS for a listener, with a certificate that is replaced while it runs.
#[derive(Clone)]
pub struct Acceptor {
    tls: TlsAcceptor,
    certificate: CertificateLoader,
    /// Only the server counts failed handshakes, since the hints for them are about machines.
    handshakes: Option<Arc<Handshakes>>,
}

impl Acceptor {
    pub(crate) fn new(
        certificate: CertificateLoader,
        policy: &TlsPolicy,
        handshakes: Option<Arc<Handshakes>>,
    ) -> Result<Self, Error> {
        let mut config = ServerConfig::builder_with_provider(Arc::new(policy.provider()))
            .with_protocol_versions(policy.versions())?
            .with_no_client_auth()
            .with_cert_resolver(certificate.current.clone());
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        // A machine connects once, so there is no session to resume.
        config.send_tls13_tickets = 0;
        config.session_storage = Arc::new(NoServerSessionStorage {});
        Ok(Self {
            tls: Arc::new(config).into(),
            certificate,
            handshakes,
        })
    }

    /// Makes an acceptor with the default policy, and follows the source for as long as the runtime lives.
    pub fn start(source: CertificateSource, store: Store) -> Result<Self, Error> {
        let certificate = CertificateLoader::new(source, store, Arc::default());
        let acceptor = Self::new(certificate.clone(), &TlsPolicy::default(), None)?;
        spawn_supervised(
            "loads a certificate",
            async move { certificate.follow().await },
        );
        Ok(acceptor)
    }

    /// Returns a check that passes while the store is ready and there is a certificate.
    pub fn readiness(&self, stop: &CancellationToken) -> Readiness {
        Readiness {
            store: self.certificate.store.clone(),
            certificate: self.certificate.current.clone(),
            stop: stop.clone(),
        }
    }

    /// Performs the handshake, with no timeout.
    pub fn accept(&self, stream: TcpStream) -> Accept<TcpStream> {
        self.tls.accept(stream)
    }

    /// Performs the handshake within its timeout, and records why it failed.
    pub(crate) async fn handshake(
        &self,
        stream: TcpStream,
        peer: IpAddr,
    ) -> Option<TlsStream<TcpStream>> {
        // A balancer's probe of the port sends nothing, and has not failed.
        let Ok(Ok(1..)) = timeout(HANDSHAKE_TIMEOUT, stream.peek(&mut [0])).await else {
            return None;
        };
        let had_certificate = self.certificate.current.is_loaded();
        let error = match timeout(HANDSHAKE_TIMEOUT, self.accept(stream)).await {
            Ok(Ok(stream)) => return Some(stream),
            Ok(Err(error)) => error,
            Err(elapsed) => elapsed.into(),
        };
        if let Some(handshakes) = &self.handshakes {
            let cause = if had_certificate {
                Cause::of(&error)
            } else {
                Cause::NoCertificate
            };
            handshakes.failed(peer, cause);
        }
        tracing::debug!(%peer, "TLS error: {error}");
        None
    }
}
