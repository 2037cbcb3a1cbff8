//! What the adapters would make of a folder, for commands that run no controller.

use jiff::Timestamp;
use kindling_schemas::kinds::Kind;
use kindling_schemas::world::Change;
use kindling_schemas::{Op, World};

use crate::adapters::{machine_api, pools};

/// Adds the BootConfigs that the controller would generate for the pools and Machines.
pub fn add_generated_boot_configs(world: &mut World) {
    let keys = |kind| world.all_any(kind).map(|object| &object.meta().key);
    let plans = (keys(Kind::Pool)
        .flat_map(|pool| pools::shared_keys(world, pool))
        .map(|key| pools::plan(world, &key)))
    .chain(keys(Kind::Machine).map(|key| machine_api::plan(world, key, Timestamp::MAX)));
    let generated = plans
        .flat_map(|plan| plan.writes)
        .filter_map(|write| match write.op {
            Op::Create(object) => Some(Change::Put(write.kind.decode(&object))),
            _ => None,
        });
    world.apply(generated.collect::<Vec<_>>());
}
