//! `kindling approve`, `rearm` and `replace-token`

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use kindling_schemas::kinds::{BootConfig, Kind, Object};
use kindling_schemas::{Key, World, Write, lifetime, names};
use kindling_secretgen::providers;
use kindling_store::cluster::Scope;
use serde_json::json;

use super::Outcome;
use crate::client::{Client, NamespaceArgs, TargetArgs};
use crate::{input, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// BootConfigs, or their Machines
    #[arg(required = true, value_name = "[NS/]NAME")]
    names: Vec<String>,
    #[command(flatten)]
    namespaces: NamespaceArgs,
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(clap::Args)]
pub(crate) struct ReplaceArgs {
    /// How long the old token stays good. Default: 1h if it is shared, and otherwise 0s
    #[arg(long, value_name = "DURATION", value_parser = |text: &str| lifetime::duration(text).map(|_| text.to_owned()))]
    grace: Option<String>,
    #[command(flatten)]
    targets: Args,
}

impl Args {
    /// Does the work on each BootConfig. It finds them all first, so that a misspelt name changes nothing.
    fn for_each(
        &self,
        done: &str,
        work: impl AsyncFn(&Client, &Key) -> anyhow::Result<()>,
    ) -> Outcome {
        let session = self.target.open()?;
        let names = Vec::from_iter(
            self.names
                .iter()
                .map(|name| self.namespaces.key(name, session.namespace())),
        );
        let mut namespaces = BTreeSet::from_iter(names.iter().map(|key| &*key.namespace));
        if namespaces.contains("") {
            namespaces = [""].into();
        }
        let scopes = namespaces
            .into_iter()
            .map(|namespace| Scope::all(Kind::BootConfig, namespace));
        session.run(scopes.collect(), async |client| {
            let find = |name: &Key| input::boot_config(&client.store.world(), &name.to_string());
            for config in names.iter().map(find).collect::<anyhow::Result<Vec<_>>>()? {
                work(client, &config.meta.key).await?;
                output::data(format!("{} {done}\n", config.meta.key))?;
            }
            Ok(())
        })
    }
}

fn get(world: &World, key: &Key) -> anyhow::Result<Arc<Object<BootConfig>>> {
    world
        .get(key)
        .ok_or_else(|| anyhow::anyhow!("BootConfig {key} is gone"))
}

pub(crate) fn approve(args: &Args) -> Outcome {
    args.for_each("approved", async |client, key| {
        client
            .write(|world| Ok(kindling_secretgen::approve(&*get(world, key)?)))
            .await?;
        warn_if_late(client, key).await;
        Ok(())
    })
}

pub(crate) fn rearm(args: &Args) -> Outcome {
    args.for_each("rearmed", async |client, key| {
        request(client, key, names::REARM, "true").await?;
        warn_if_late(client, key).await;
        Ok(())
    })
}

/// Warns if the cluster will no longer let the machine's node in by itself. A user who may not read Machines is not told.
async fn warn_if_late(client: &Client, key: &Key) {
    let config = get(&client.store.world(), key).ok();
    if let Some(machine) = config.and_then(|config| providers::machine_of(&config))
        && let Some(world) = client.peek(&machine).await
        && let Some(observed) = providers::observe_machine(&world, &machine)
        && let Some(warning) = observed.late_boot_warning(Timestamp::now())
    {
        output::note(format_args!("warning: {machine}: {warning}"));
    }
}

pub(crate) fn replace(args: &ReplaceArgs) -> Outcome {
    let grace = args.grace.as_deref().unwrap_or("default");
    args.targets
        .for_each("has a new token", async |client, key| {
            request(client, key, names::REPLACE_TOKEN, grace).await
        })
}

/// Only the controller writes a token's state, so it is asked through an annotation.
async fn request(client: &Client, key: &Key, annotation: &str, value: &str) -> anyhow::Result<()> {
    let round = |config: &Object<BootConfig>| {
        let state = config.body.token.as_ref()?;
        Some((state.round, state.mint.serial))
    };
    let before = round(&*get(&client.store.world(), key)?);
    anyhow::ensure!(
        before.is_some(),
        "BootConfig {key} has no token yet; its Ready condition says why"
    );
    let patch = json!({"metadata": {"annotations": {annotation: value}}});
    client
        .write(|world| Ok(Write::patch(&*get(world, key)?, patch.clone())))
        .await?;
    let is_done = |config: Arc<Object<BootConfig>>| {
        round(&config) != before && config.body.token.as_ref().is_some_and(|it| it.is_minted())
    };
    client
        .until(|world| get(world, key).is_ok_and(is_done))
        .await
}
