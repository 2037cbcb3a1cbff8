//! The entry point, which renders what machines share once for all of them.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::world::{MachineInputs, PoolInputs};
use kindling_schemas::{Diagnostic, Digest};
use parking_lot::Mutex;

use crate::body::Body;
use crate::machine;
use crate::pool::PoolLayer;
use crate::rendered::Rendered;
use crate::shared::SharedParts;

/// A pool's layer, which is rendered at its first use, and the digest of its inputs.
#[derive(Default)]
struct CachedPool {
    digest: Digest,
    layer: Arc<OnceLock<Arc<PoolLayer>>>,
}

/// Renders machines and pools, and remembers the latest layer of each pool and the parts that machines share.
#[derive(Default)]
pub struct Renderer {
    /// The key is the pool's name and [`PoolInputs::ahead`].
    pools: Mutex<HashMap<(Arc<str>, bool), CachedPool>>,
    parts: SharedParts,
}

impl Renderer {
    /// Renders a machine: its own layers over its pool's.
    pub fn machine(&self, inputs: &MachineInputs) -> Rendered {
        let pool = inputs.pool.as_deref().map(|pool| self.layer(pool));
        let rendered = machine::render(inputs, pool.clone(), None);
        let is_broken = rendered.errors().next().is_some();
        match is_broken.then(|| inputs.without_guesses()).flatten() {
            Some(inputs) => machine::render(&inputs, pool, None),
            None => rendered,
        }
    }

    /// Returns a machine's config as it is served. It means what the body of [`Self::machine`] means, and has the
    /// same errors. But what the machine's profiles and sources give without a template is read only once.
    pub fn body(
        &self,
        inputs: &MachineInputs,
        spec: Spec,
        compression: Compression,
    ) -> Result<Body, Vec<Diagnostic>> {
        let pool = inputs.pool.as_deref().map(|pool| self.layer(pool));
        let rendered = machine::render(inputs, pool, Some(&self.parts));
        let body = rendered
            .can_share_in(spec)
            .then(|| rendered.body_with(spec, compression));
        match body {
            Some(Ok(body)) => Ok(body),
            _ => self.machine(inputs).body_with(spec, compression),
        }
    }

    /// Renders a pool by itself, with no profile.
    pub fn pool(&self, inputs: &PoolInputs) -> Rendered {
        Rendered::of_pool(self.layer(inputs))
    }

    fn layer(&self, inputs: &PoolInputs) -> Arc<PoolLayer> {
        let cell = {
            let mut pools = self.pools.lock();
            let cached = pools
                .entry((inputs.pool.meta.key.name.clone(), inputs.ahead))
                .or_default();
            if cached.digest != inputs.digest {
                *cached = CachedPool {
                    digest: inputs.digest,
                    layer: Arc::default(),
                };
            }
            cached.layer.clone()
        };
        // The pool is rendered outside the lock, so that only its own machines wait for it.
        cell.get_or_init(|| Arc::new(PoolLayer::render(inputs)))
            .clone()
    }
}
