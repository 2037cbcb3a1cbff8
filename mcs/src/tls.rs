//! The serving certificate, which is replaced while the server runs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kindling_schemas::Key;
use kindling_schemas::kinds::Secret;
use kindling_store::Store;
use parking_lot::RwLock;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert, ServerConfig};
use rustls::sign::CertifiedKey;
use tokio::net::TcpStream;
use tokio_rustls::{Accept, TlsAcceptor};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::{Error, Readiness, TlsPolicy};

/// Mounted files change by a swap of links, which polling their contents sees and file watches miss.
const POLL: Duration = Duration::from_millis(200);
/// For this long, a missing certificate is only on its way.
const STARTUP: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub enum CertificateSource {
    /// A Secret in the store, with the keys `tls.crt` and `tls.key`.
    Secret(Key),
    Files {
        certificate: PathBuf,
        key: PathBuf,
    },
}

#[derive(Debug, Default)]
pub(crate) struct Current(RwLock<Option<Arc<CertifiedKey>>>);

impl Current {
    pub(crate) fn is_loaded(&self) -> bool {
        self.0.read().is_some()
    }

    /// In seconds since 1970.
    pub(crate) fn not_after(&self) -> Option<i64> {
        let key = self.0.read().clone()?;
        let (_, leaf) = x509_parser::parse_x509_certificate(key.cert.first()?).ok()?;
        Some(leaf.validity().not_after.timestamp())
    }
}

impl ResolvesServerCert for Current {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.read().clone()
    }
}

#[derive(Clone)]
pub(crate) struct Certificate {
    source: CertificateSource,
    store: Store,
    current: Arc<Current>,
}

/// The chain and the key, as PEM.
type Pem = (Vec<u8>, Vec<u8>);

impl Certificate {
    pub(crate) fn new(source: CertificateSource, store: Store, current: Arc<Current>) -> Self {
        let certificate = Self {
            source,
            store,
            current,
        };
        // So that the first connection need not race with `follow`, which reports any error.
        *certificate.current.0.write() = certificate
            .read()
            .and_then(|pem| load(&pem))
            .ok()
            .map(Arc::new);
        certificate
    }

    /// Never ends. A pair that cannot be used leaves the last good one in place.
    pub(crate) async fn follow(&self) {
        let (mut seen, start) = (None, Instant::now());
        loop {
            let pem = self.read();
            if seen.as_ref() != Some(&pem) && (pem.is_ok() || start.elapsed() > STARTUP) {
                match pem.clone().and_then(|pem| load(&pem)) {
                    Ok(key) => {
                        *self.current.0.write() = Some(Arc::new(key));
                        info!("loaded the serving certificate");
                    }
                    Err(why) => warn!("cannot load the serving certificate: {why}"),
                }
                seen = Some(pem);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    fn read(&self) -> Result<Pem, String> {
        match &self.source {
            CertificateSource::Secret(key) => {
                let secret = self.store.world().get::<Secret>(key);
                let secret = secret.ok_or_else(|| {
                    format!("there is no Secret {key} yet; `kindling secretgen` makes it")
                })?;
                let data = |name| {
                    secret
                        .body
                        .data
                        .get(name)
                        .ok_or_else(|| format!("Secret {key} has no key {name}"))
                };
                Ok((data("tls.crt")?.into(), data("tls.key")?.into()))
            }
            CertificateSource::Files { certificate, key } => {
                let read = |path: &PathBuf| {
                    std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))
                };
                Ok((read(certificate)?, read(key)?))
            }
        }
    }
}

/// The parser's own errors are dropped, because they can quote the key.
fn load((chain, key): &Pem) -> Result<CertifiedKey, String> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain).collect();
    let chain = chain
        .ok()
        .filter(|chain| !chain.is_empty())
        .ok_or("the certificate is not PEM")?;
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "the key is not PEM")?;
    CertifiedKey::from_der(chain, key, &default_provider())
        .map_err(|error| format!("the key does not fit: {error}"))
}

pub(crate) fn acceptor(
    certificate: Certificate,
    policy: &TlsPolicy,
) -> Result<TlsAcceptor, rustls::Error> {
    let mut config = ServerConfig::builder_with_provider(Arc::new(policy.provider()))
        .with_protocol_versions(policy.versions())?
        .with_no_client_auth()
        .with_cert_resolver(certificate.current);
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    // A machine connects once, so there is no session to resume.
    config.send_tls13_tickets = 0;
    config.session_storage = Arc::new(rustls::server::NoServerSessionStorage {});
    Ok(Arc::new(config).into())
}

/// TLS for a listener other than the server's, with a certificate that is followed in the same way.
#[derive(Clone)]
pub struct Acceptor {
    tls: TlsAcceptor,
    certificate: Certificate,
}

impl Acceptor {
    /// Follows the source for as long as the runtime lives.
    pub fn start(source: CertificateSource, store: Store) -> Result<Self, Error> {
        let certificate = Certificate::new(source, store, Arc::default());
        let (tls, followed) = (
            acceptor(certificate.clone(), &TlsPolicy::default())?,
            certificate.clone(),
        );
        kindling_store::spawn_supervised(
            "loads a certificate",
            async move { followed.follow().await },
        );
        Ok(Self { tls, certificate })
    }

    pub fn readiness(&self, stop: &CancellationToken) -> Readiness {
        let Certificate { store, current, .. } = self.certificate.clone();
        Readiness {
            store,
            certificate: current,
            stop: stop.clone(),
        }
    }

    pub fn accept(&self, stream: TcpStream) -> Accept<TcpStream> {
        self.tls.accept(stream)
    }
}
