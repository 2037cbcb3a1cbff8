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
        retry_without_guesses(inputs, self.render(inputs, None))
    }

    /// Returns a machine's config as it is served. It means what the body of [`Self::machine`] means, and has the
    /// same errors. But what the machine's profiles and sources give without a template is read only once.
    pub fn body(
        &self,
        inputs: &MachineInputs,
        spec: Spec,
        compression: Compression,
    ) -> Result<Body, Vec<Diagnostic>> {
        let rendered = self.render(inputs, Some(&self.parts));
        if rendered.shared.is_empty() {
            // It has been read whole, so its problems are fit to be shown.
            return retry_without_guesses(inputs, rendered).body_with(spec, compression);
        }
        if rendered.can_share_in(spec)
            && let Ok(body) = rendered.body_with(spec, compression)
        {
            return Ok(body);
        }
        self.machine(inputs).body_with(spec, compression)
    }

    /// Renders a pool by itself, with no profile.
    pub fn pool(&self, inputs: &PoolInputs) -> Rendered {
        Rendered::of_pool(self.layer(inputs))
    }

    fn render(&self, inputs: &MachineInputs, parts: Option<&SharedParts>) -> Rendered {
        let pool = inputs.pool.as_deref().map(|pool| self.layer(pool));
        machine::render(inputs, pool, parts)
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

/// Renders a stand-in that has an error again, because the labels that were guessed for it may be the cause.
fn retry_without_guesses(inputs: &MachineInputs, rendered: Rendered) -> Rendered {
    let is_broken = rendered.errors().next().is_some();
    match is_broken.then(|| inputs.without_guesses()).flatten() {
        Some(inputs) => machine::render(&inputs, rendered.pool, None),
        None => rendered,
    }
}
