//! Turns layers of configuration into one Ignition config. No I/O, clock or randomness.
//!
//! A pool is large and shared, and a machine's own part is small. So a pool is merged, checked and encoded
//! once, and a machine borrows from it all the files and units that its own layers leave alone.

mod body;
mod budget;
mod check;
pub mod diff;
pub mod explain;
mod gzip;
mod host;
mod layering;
mod machine;
pub mod mask;
mod origin;
mod pool;
mod source;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use kindling_schemas::Digest;
use kindling_schemas::world::{MachineInputs, PoolInputs};
use parking_lot::Mutex;

pub use crate::body::Body;
pub use crate::check::check;
pub use crate::host::early;
pub use crate::host::pointer_proxy;
pub use crate::machine::Rendered;
use crate::pool::PoolLayer;

type Slot = (Digest, Arc<OnceLock<Arc<PoolLayer>>>);

/// Remembers the latest layer of each pool.
#[derive(Default)]
pub struct Renderer {
    pools: Mutex<HashMap<(Arc<str>, bool), Slot>>,
}

impl Renderer {
    pub fn machine(&self, inputs: &MachineInputs) -> Rendered {
        Rendered::of_machine(inputs, inputs.pool.as_deref().map(|pool| self.layer(pool)))
    }

    /// The pool by itself, with no profile.
    pub fn pool(&self, inputs: &PoolInputs) -> Rendered {
        Rendered::of_pool(self.layer(inputs))
    }

    fn layer(&self, inputs: &PoolInputs) -> Arc<PoolLayer> {
        let cell = {
            let mut pools = self.pools.lock();
            let slot = pools
                .entry((inputs.pool.meta.key.name.clone(), inputs.ahead))
                .or_default();
            if slot.0 != inputs.digest {
                *slot = (inputs.digest, Arc::default());
            }
            slot.1.clone()
        };
        // Outside the lock, so that only this pool's machines wait for it.
        cell.get_or_init(|| Arc::new(PoolLayer::render(inputs)))
            .clone()
    }
}
