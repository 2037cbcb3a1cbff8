//! `kindling pointer`

use anyhow::Context;
use kindling_schemas::kinds::{BootConfig, Kind, Secret};
use kindling_schemas::{World, names};
use kindling_store::cluster::Scope;

use super::Outcome;
use crate::live::{Namespaces, Place};
use crate::{input, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A BootConfig, or its Machine
    #[arg(value_name = "[NS/]NAME")]
    name: String,
    #[command(flatten)]
    namespaces: Namespaces,
    #[command(flatten)]
    place: Place,
}

pub(crate) fn run(
    Args {
        name,
        namespaces,
        place,
    }: &Args,
) -> Outcome {
    let session = place.open()?;
    let wanted = namespaces.key(name, session.namespace());
    session.run(
        vec![Scope::all(Kind::BootConfig, &wanted.namespace)],
        async |live| {
            let key = input::machine(&live.store.world(), &wanted.to_string())?
                .config
                .meta
                .key
                .clone();
            let ready = |world: &World| {
                world
                    .get::<BootConfig>(&key)?
                    .body
                    .status
                    .condition("Ready")
                    .cloned()
            };
            live.until_done(|world| usize::from(ready(world).is_none()))
                .await?;
            if let Some(ready) = ready(&live.store.world()).filter(|ready| !ready.is_true()) {
                anyhow::bail!("BootConfig {key} has no usable pointer: {}", ready.message);
            }
            let secret_key = key.sibling(&names::secret_name(&key.name));
            let secret = live
                .also(vec![Scope::one(Kind::Secret, &secret_key)])
                .await?
                .world()
                .get::<Secret>(&secret_key);
            let secret = secret.with_context(|| format!("Secret {secret_key} is gone"))?;
            let pointer = secret
                .body
                .data
                .text("userData")
                .or(secret.body.data.text("value"));
            if secret.meta.annotation(names::TOKEN_ENDED).is_some() {
                anyhow::bail!("the token of {key} has ended; run `kindling rearm {key}` first");
            }
            Ok(output::data(format!(
                "{}\n",
                pointer.with_context(|| format!("Secret {secret_key} holds no pointer"))?
            ))?)
        },
    )
}
