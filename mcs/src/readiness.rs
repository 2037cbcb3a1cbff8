//! Whether a balancer should send machines to this server.

use std::sync::Arc;

use kindling_store::Store;
use tokio_util::sync::CancellationToken;

use crate::certificate::CurrentCertificate;

/// The check behind `/readyz`.
pub struct Readiness {
    pub(crate) store: Store,
    pub(crate) certificate: Arc<CurrentCertificate>,
    pub(crate) stop: CancellationToken,
}

impl Readiness {
    /// Returns why the listener is not ready, if it is not. The error may name objects and files.
    pub fn check(&self) -> Result<(), String> {
        if self.stop.is_cancelled() {
            return Err("the server is stopping".into());
        }
        drop(self.store.synced_world()?);
        self.certificate
            .is_loaded()
            .then_some(())
            .ok_or_else(|| "there is no serving certificate".into())
    }
}
