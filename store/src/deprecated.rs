//! The names of earlier releases.

use kindling_schemas::World;
use parking_lot::RwLockReadGuard;

use crate::store::Store;

impl Store {
    /// The earlier name of [`Store::synced_world`].
    #[deprecated(note = "use `synced_world`")]
    pub fn whole_world(&self) -> Result<RwLockReadGuard<'_, World>, String> {
        self.synced_world()
    }
}
