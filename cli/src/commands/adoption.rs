//! `kindling adopt` and `release`

use std::sync::Arc;

use anyhow::Context;
use kindling_schemas::kinds::{Kind, Object, Secret};
use kindling_schemas::{Key, World, Write, names};
use kindling_secretgen::is_adopted;
use kindling_store::cluster::Scope;
use serde_json::json;

use super::Outcome;
use crate::cluster::namespaced_name;
use crate::live::Place;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Such as openshift-machine-api/worker-user-data
    #[arg(value_name = "NS/SECRET", value_parser = namespaced_name)]
    secret: Key,
    #[command(flatten)]
    place: Place,
}

fn get(world: &World, key: &Key) -> anyhow::Result<Arc<Object<Secret>>> {
    world.get(key).with_context(|| format!("there is no Secret {key}"))
}

pub(crate) fn adopt(Args { secret: key, place }: &Args) -> Outcome {
    let suffix = names::SECRET_SUFFIX;
    anyhow::ensure!(key.name.ends_with(suffix), "only a Secret named <BootConfig>{suffix} can be adopted");
    place.run(vec![Scope::one(Kind::Secret, key)], async |live| {
        let secret = get(&live.store.world(), key)?;
        let own = secret.meta.annotation(names::BOOT_CONFIG).is_some() && !is_adopted(&secret);
        anyhow::ensure!(!own, "Secret {key} is Kindling's own");
        let label = json!({"metadata": {"labels": {names::ADOPT: "true"}}});
        live.write(|world| Ok(Write::patch(&*get(world, key)?, label.clone()))).await?;
        live.until_done(|world| usize::from(!get(world, key).is_ok_and(|secret| is_adopted(&secret))))
            .await?;
        Ok(output::data(format!("{key} adopted\n"))?)
    })
}

pub(crate) fn release(Args { secret: key, place }: &Args) -> Outcome {
    place.run(vec![Scope::one(Kind::Secret, key)], async |live| {
        let plan = |world: &World| {
            kindling_secretgen::release(&*get(world, key)?)
                .with_context(|| format!("Secret {key} is not adopted"))
        };
        live.write(plan).await?;
        Ok(output::data(format!("{key} released\n"))?)
    })
}
