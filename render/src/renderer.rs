//! The entry point, which renders each pool once for all its machines.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use kindling_schemas::Digest;
use kindling_schemas::world::{MachineInputs, PoolInputs};
use parking_lot::Mutex;

use crate::machine;
use crate::pool::PoolLayer;
use crate::rendered::Rendered;

/// A pool's layer, which is rendered at its first use, and the digest of its inputs.
#[derive(Default)]
struct CachedPool {
    digest: Digest,
    layer: Arc<OnceLock<Arc<PoolLayer>>>,
}

/// Renders machines and pools, and remembers the latest layer of each pool.
#[derive(Default)]
pub struct Renderer {
    /// The key is the pool's name and [`PoolInputs::ahead`].
    pools: Mutex<HashMap<(Arc<str>, bool), CachedPool>>,
}

impl Renderer {
    /// Renders a machine: its own layers over its pool's.
    pub fn machine(&self, inputs: &MachineInputs) -> Rendered {
        let pool = inputs.pool.as_deref().map(|pool| self.layer(pool));
        let rendered = machine::render(inputs, pool.clone());
        let is_broken = rendered.errors().next().is_some();
        match is_broken.then(|| inputs.without_guesses()).flatten() {
            Some(inputs) => machine::render(&inputs, pool),
            None => rendered,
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
