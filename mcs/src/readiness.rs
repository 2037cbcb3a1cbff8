//! Whether a balancer should send machines to this server.

use std::sync::Arc;

use kindling_store::Store;
use tokio_util::sync::CancellationToken;

use crate::tls::Current;

pub struct Readiness {
    pub(crate) store: Store,
    pub(crate) certificate: Arc<Current>,
    pub(crate) stop: CancellationToken,
}

impl Readiness {
    /// The error may name objects and files.
    pub fn check(&self) -> Result<(), String> {
        if self.stop.is_cancelled() {
            return Err("the server is stopping".into());
        }
        drop(self.store.whole_world()?);
        self.certificate
            .is_loaded()
            .then_some(())
            .ok_or_else(|| "there is no serving certificate".into())
    }
}
