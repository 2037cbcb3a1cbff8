//! Rendered configs, kept for as long as their inputs stay the same.

use std::collections::HashMap;
use std::sync::Arc;

use kindling_render::{Body, Rendered, Renderer};
use kindling_schemas::diagnostic::summary;
use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::world::{MachineInputs, PoolInputs};
use kindling_schemas::{Digest, Key};
use parking_lot::Mutex;

use crate::reply::Unavailable;

type Outcome = Result<Body, Unavailable>;
type Slot = (Key, Spec, Compression);

#[derive(Default)]
pub(crate) struct Configs {
    renderer: Arc<Renderer>,
    /// Each request compares the digest with that of the inputs as they are now, so nothing here can go
    /// stale. Entries are dropped only to free memory.
    machines: Mutex<HashMap<Slot, (Digest, Outcome)>>,
}

impl Configs {
    pub(crate) async fn machine(
        &self,
        inputs: MachineInputs,
        spec: Spec,
        compression: Compression,
    ) -> Outcome {
        let (slot, digest) = ((inputs.config.meta.key.clone(), spec, compression), inputs.digest());
        if let Some((_, outcome)) = self.machines.lock().get(&slot).filter(|(cached, _)| *cached == digest) {
            return outcome.clone();
        }
        let outcome = self.render(spec, compression, move |renderer| renderer.machine(&inputs)).await;
        self.machines.lock().insert(slot, (digest, outcome.clone()));
        outcome
    }

    pub(crate) async fn pool(&self, inputs: Arc<PoolInputs>, spec: Spec) -> Outcome {
        self.render(spec, Compression::None, move |renderer| renderer.pool(&inputs)).await
    }

    /// Off the I/O threads, since the first machine of a pool pays for the whole pool.
    async fn render(
        &self,
        spec: Spec,
        compression: Compression,
        work: impl FnOnce(&Renderer) -> Rendered + Send + 'static,
    ) -> Outcome {
        let renderer = self.renderer.clone();
        match tokio::task::spawn_blocking(move || work(&renderer).body_with(spec, compression)).await {
            Ok(Ok(body)) => Ok(body),
            Ok(Err(errors)) => {
                let reason = errors.first().map_or("ConfigInvalid", |error| error.reason);
                Err(Unavailable::new(reason, summary(&errors)))
            }
            Err(_) => Err(Unavailable::new("InternalError", "rendering failed; see the server's log")),
        }
    }

    fn forget(&self, key: &Key) {
        let mut machines = self.machines.lock();
        for slot in slots(key) {
            machines.remove(&slot);
        }
    }

    /// Drops what was rendered from other inputs than these, which would keep an old pool's bytes alive.
    pub(crate) fn forget_outdated(&self, key: &Key, current: impl FnOnce() -> Option<Digest>) {
        let cached: Vec<_> = {
            let machines = self.machines.lock();
            slots(key).filter_map(|slot| Some(machines.get(&slot)?.0)).collect()
        };
        if !cached.is_empty() && current().is_none_or(|digest| cached.iter().any(|old| *old != digest)) {
            self.forget(key);
        }
    }
}

fn slots(key: &Key) -> impl Iterator<Item = Slot> {
    Spec::ALL
        .into_iter()
        .flat_map(|spec| Compression::ALL.map(|compression| (key.clone(), spec, compression)))
}
