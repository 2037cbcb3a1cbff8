//! What the providers would make of a folder, for commands that run no controller.

use jiff::Timestamp;
use kindling_schemas::world::Change;
use kindling_schemas::{Op, World};

use crate::plan::Task;
use crate::providers;

/// Adds the BootConfigs that the controller would generate for the pools and Machines.
pub fn add_generated_boot_configs(world: &mut World) {
    let mut generated = Vec::new();
    for object in providers::kinds().flat_map(|watched| world.all_any(watched.kind)) {
        for task in providers::tasks_for(world, &object.object_ref()) {
            let Task::Provider(object) = task else {
                continue;
            };
            for write in providers::plan(world, &object, Timestamp::MAX).writes {
                if let Op::Create(object) = &write.op {
                    generated.push(Change::Put(write.kind.decode(object)));
                }
            }
        }
    }
    world.apply(generated);
}
