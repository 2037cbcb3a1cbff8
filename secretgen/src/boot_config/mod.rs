//! From a BootConfig to its Secret and its status.
//!
//! Each pass makes the first write that is due, in this order: approval, the token's life, the Secret, and
//! last the status and its Events.

pub(crate) mod adoption;
mod approval;
mod lifecycle;
mod recipe;
mod secret;
mod size;
mod status;
mod trail;
mod validity;

use jiff::Timestamp;
use kindling_schemas::kinds::BootConfig;
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Key, World};

pub use self::approval::approve;
use self::secret::Step;
pub(crate) use self::secret::{is_ours, secret_key};
pub(crate) use self::size::secret_fits;
use crate::adapters::cluster_api::{self, Standing};
use crate::adapters::{self, Subject};
use crate::plan::{Plan, Planner, Verdict};

/// All that one pass looks at.
struct Pass<'a> {
    planner: &'a Planner,
    world: &'a World,
    inputs: &'a MachineInputs,
    subject: &'a Subject,
    now: Timestamp,
}

pub(crate) fn plan(
    planner: &mut Planner,
    world: &World,
    key: &Key,
    refusal: Option<Verdict>,
    now: Timestamp,
) -> Plan {
    let Some(config) = world
        .get::<BootConfig>(key)
        .filter(|config| !config.meta.deleting)
    else {
        planner.validity.remove(key);
        return Plan::default();
    };
    let (subject, annotate) = match cluster_api::standing(world, &config, now) {
        Standing::Unrelated => (adapters::subject(world, &config), None),
        Standing::Bound(machine) => (
            cluster_api::subject(&machine),
            cluster_api::annotate(&machine, &config),
        ),
        Standing::Silent(recheck) => {
            return Plan {
                recheck,
                ..Plan::default()
            };
        }
        Standing::Held(kind, verdict) => {
            let has_node = cluster_api::owner(world, &config)
                .is_some_and(|machine| machine.body.node.is_some());
            return Plan::writing(status::hold(&config, kind, verdict, has_node, now));
        }
    };
    let inputs = world.inputs(config);
    let pass = Pass {
        planner,
        world,
        inputs: &inputs,
        subject: &subject,
        now,
    };
    // The Secret does not wait for a valid config. A machine launched with it retries until that is mended.
    let step = match annotate
        .or_else(|| approval::next_write(&inputs.config))
        .or_else(|| lifecycle::next_write(&pass))
    {
        Some(write) => Step::Write(vec![write]),
        None => secret::plan(&pass),
    };
    let (ready, retry) = match (step, refusal) {
        (Step::Write(writes), None) => return Plan::writing(writes),
        (Step::Write(writes), Some(refusal)) => (refusal, writes),
        (Step::Wait, _) => return Plan::default(),
        (Step::Settled(ready), _) => (ready, Vec::new()),
    };
    let valid = validity::judge(planner, world, &inputs);
    let pass = Pass {
        planner,
        world,
        inputs: &inputs,
        subject: &subject,
        now,
    };
    let writes = status::update(&pass, ready, valid);
    let recheck = lifecycle::deadlines(&inputs)
        .chain(trail::stalls_at(&pass))
        .filter(|at| *at > now)
        .min();
    Plan {
        recheck,
        ..Plan::writing(if writes.is_empty() { retry } else { writes })
    }
}
