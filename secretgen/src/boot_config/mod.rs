//! From a BootConfig to its Secret and its status.

mod secret;
mod status;

use jiff::Timestamp;
use kindling_schemas::diagnostic::summary;
use kindling_schemas::kinds::BootConfig;
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Key, World};

pub(crate) use self::secret::{is_ours, secret_key};
use crate::plan::{Plan, Planner, Verdict};

pub(crate) fn plan(
    planner: &mut Planner,
    world: &World,
    key: &Key,
    refusal: Option<Verdict>,
    now: Timestamp,
) -> Plan {
    let Some(config) = world.get::<BootConfig>(key).filter(|config| !config.meta.deleting) else {
        planner.validity.remove(key);
        return Plan::default();
    };
    let inputs = world.inputs(config);
    // The Secret comes first and does not wait for a valid config. A machine that is launched with it
    // retries until the config is mended.
    let (ready, retry) = match (secret::plan(planner, world, &inputs, now), refusal) {
        (secret::Step::Write(writes), None) => return Plan::writing(writes),
        (secret::Step::Write(writes), Some(refusal)) => (refusal, writes),
        (secret::Step::Wait, _) => return Plan::default(),
        (secret::Step::Settled(ready), _) => (ready, Vec::new()),
    };
    let verdicts = [
        ("Ready", Some(ready)),
        ("ConfigValid", Some(validity(planner, &inputs))),
        ("CertificateValid", planner.certificates.health.clone()),
    ];
    Plan::writing(status::update(&inputs.config, verdicts, now).map_or(retry, |status| vec![status]))
}

fn validity(planner: &mut Planner, inputs: &MachineInputs) -> Verdict {
    let (key, digest) = (&inputs.config.meta.key, inputs.digest());
    if let Some((_, verdict)) = planner.validity.get(key).filter(|(known, _)| *known == digest) {
        return verdict.clone();
    }
    let rendered = planner.renderer.machine(inputs);
    // A pool's warnings show on its shared BootConfig alone, or each edit would write to every machine.
    let warnings = if inputs.config.body.is_shared() {
        summary(rendered.diagnostics())
    } else {
        summary(rendered.own_diagnostics())
    };
    let verdict = match rendered.errors().next() {
        Some(first) => Verdict::no(first.reason, summary(rendered.errors())),
        None if warnings.is_empty() => Verdict::yes("Valid", ""),
        None => Verdict::yes("Warnings", warnings),
    };
    planner.validity.insert(key.clone(), (digest, verdict.clone()));
    verdict
}
