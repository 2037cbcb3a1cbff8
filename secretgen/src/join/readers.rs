//! Which join tokens depend on each kubeconfig and CA.

use std::collections::{HashMap, HashSet};

use kindling_schemas::Key;

use super::context::JoinContext;

/// The BootConfigs whose join token was last planned from each Secret, whether that exists or not.
#[derive(Default)]
pub(crate) struct Readers(HashMap<Key, HashSet<Key>>);

impl Readers {
    /// Notes what a reconcile has read. A token that is being deleted is forgotten.
    pub(crate) fn note(&mut self, context: &JoinContext) {
        let Some((state, workload)) = &context.stored else {
            return;
        };
        for secret in &workload.secrets {
            let readers = self.0.entry(secret.clone()).or_default();
            if state.revoked {
                readers.remove(&context.config);
            } else {
                readers.insert(context.config.clone());
            }
            if readers.is_empty() {
                self.0.remove(secret);
            }
        }
    }

    /// Returns the BootConfigs to plan again now that this Secret has changed. Each is then noted anew.
    pub(crate) fn take(&mut self, secret: &Key) -> HashSet<Key> {
        self.0.remove(secret).unwrap_or_default()
    }
}
