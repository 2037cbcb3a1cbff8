//! The world in memory, which a back end feeds and everything else reads.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use kindling_schemas::world::{Affected, Change, PoolAccess};
use kindling_schemas::{Diagnostic, World};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use tokio::sync::mpsc;

pub(crate) struct Cache {
    world: RwLock<World>,
    subscribers: Mutex<Vec<mpsc::UnboundedSender<Arc<Affected>>>>,
    pub(crate) failed_writes: AtomicU64,
}

impl Cache {
    pub(crate) fn new(access: PoolAccess) -> Self {
        Self {
            world: RwLock::new(World::new(access)),
            subscribers: Mutex::default(),
            failed_writes: 0.into(),
        }
    }

    pub(crate) fn world(&self) -> RwLockReadGuard<'_, World> {
        self.world.read()
    }

    pub(crate) fn subscribe(&self) -> mpsc::UnboundedReceiver<Arc<Affected>> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.subscribers.lock().push(sender);
        receiver
    }

    /// Readers see all of the changes or none. `load_errors`, if given, replaces the world's in the same step.
    pub(crate) fn apply(&self, changes: Vec<Change>, load_errors: Option<Vec<Diagnostic>>) {
        let affected = {
            let mut world = self.world.write();
            if let Some(load_errors) = load_errors {
                world.set_load_errors(load_errors);
            }
            Arc::new(world.apply(changes))
        };
        self.subscribers
            .lock()
            .retain(|subscriber| subscriber.send(affected.clone()).is_ok());
    }
}
