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
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tracing::{info, warn};

/// Mounted files change by a swap of links, which polling their contents sees and file watches miss.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// The controller may still be issuing the first certificate, so a missing one is not logged for this long.
const STARTUP_GRACE: Duration = Duration::from_secs(3);

/// Where a serving certificate and its key come from.
#[derive(Clone, Debug)]
pub enum CertificateSource {
    /// A Secret in the store, with the keys `tls.crt` and `tls.key`.
    Secret(Key),
    /// Two PEM files.
    Files {
        /// The file with the certificate chain.
        certificate: PathBuf,
        /// The file with the private key.
        key: PathBuf,
    },
}

/// The certificate that handshakes use, once one has been loaded.
#[derive(Debug, Default)]
pub(crate) struct CurrentCertificate(RwLock<Option<Arc<CertifiedKey>>>);

impl CurrentCertificate {
    pub(crate) fn is_loaded(&self) -> bool {
        self.0.read().is_some()
    }

    /// Returns the time of expiry, in seconds since 1970.
    pub(crate) fn not_after(&self) -> Option<i64> {
        let key = self.0.read().clone()?;
        let (_, leaf) = x509_parser::parse_x509_certificate(key.cert.first()?).ok()?;
        Some(leaf.validity().not_after.timestamp())
    }
}

impl ResolvesServerCert for CurrentCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.read().clone()
    }
}

/// Keeps a [`CurrentCertificate`] up to date with its source.
#[derive(Clone)]
pub(crate) struct CertificateLoader {
    source: CertificateSource,
    pub(crate) store: Store,
    pub(crate) current: Arc<CurrentCertificate>,
}

/// The chain and the key, as PEM.
type Pem = (Vec<u8>, Vec<u8>);

impl CertificateLoader {
    pub(crate) fn new(
        source: CertificateSource,
        store: Store,
        current: Arc<CurrentCertificate>,
    ) -> Self {
        let certificate = Self {
            source,
            store,
            current,
        };
        // Loading here keeps the first connection from racing with `follow`, which reports any error.
        *certificate.current.0.write() = certificate.read().and_then(load).ok().map(Arc::new);
        certificate
    }

    /// Loads each new certificate, and never returns. A pair that cannot be used leaves the last good one in place.
    pub(crate) async fn follow(&self) {
        let (mut seen, start) = (None, Instant::now());
        loop {
            let pem = self.read();
            if seen.as_ref() != Some(&pem) && (pem.is_ok() || start.elapsed() > STARTUP_GRACE) {
                match pem.clone().and_then(load) {
                    Ok(key) => {
                        *self.current.0.write() = Some(Arc::new(key));
                        info!("loaded the serving certificate");
                    }
                    Err(why) => warn!("cannot load the serving certificate: {why}"),
                }
                seen = Some(pem);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    fn read(&self) -> Result<Pem, String> {
        match &self.source {
            CertificateSource::Secret(key) => {
                let secret = self.store.world().get::<Secret>(key).ok_or_else(|| {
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
fn load((chain, key): Pem) -> Result<CertifiedKey, String> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&chain).collect();
    let chain = chain
        .ok()
        .filter(|chain| !chain.is_empty())
        .ok_or("the certificate is not PEM")?;
    let key = PrivateKeyDer::from_pem_slice(&key).map_err(|_| "the key is not PEM")?;
    CertifiedKey::from_der(chain, key, &default_provider())
        .map_err(|error| format!("the key does not fit: {error}"))
}
