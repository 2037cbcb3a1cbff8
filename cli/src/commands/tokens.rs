//! `kindling approve`, `rearm` and `replace-token`

use std::sync::Arc;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use kindling_schemas::kinds::{BootConfig, Kind, Object};
use kindling_schemas::report::Stage;
use kindling_schemas::{Key, World, Write, lifetime, names};
use kindling_secretgen::providers;
use kindling_store::cluster::Scope;
use serde_json::json;

use super::Outcome;
use crate::client::Client;
use crate::output::{self, count};
use crate::selection::Selection;
use crate::snapshot::Snapshot;

#[derive(clap::Args)]
pub(crate) struct RearmArgs {
    /// With -l or --all, go on even if that has hosts installed again, which wipes their disks
    #[arg(long)]
    reinstall: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(clap::Args)]
pub(crate) struct ReplaceArgs {
    /// How long the old token stays good. Default: 1h if it is shared, and otherwise 0s
    #[arg(long, value_name = "DURATION", value_parser = |text: &str| lifetime::duration(text).map(|_| text.to_owned()))]
    grace: Option<String>,
    #[command(flatten)]
    selection: Selection,
}

/// Does the work on each BootConfig in turn, and stops at the first failure.
fn for_each(
    selection: &Selection,
    keys: &[Key],
    done: &str,
    work: impl AsyncFn(&Client, &Key) -> Outcome,
) -> Outcome {
    selection.follow(keys, async |client| {
        for key in keys {
            work(client, key).await?;
            output::data(format!("{key} {done}\n"))?;
        }
        Ok(())
    })
}

/// Finds the BootConfigs. `-l` and `--all` pass over one that has no token yet, so that it does not stop the rest.
fn with_tokens(selection: &Selection, snapshot: &mut Snapshot) -> anyhow::Result<Vec<Key>> {
    let mut keys = selection.boot_configs(snapshot)?;
    if selection.is_bulk() {
        keys.retain(|key| {
            let has_token = get(&snapshot.world, key).is_ok_and(|it| it.body.token.is_some());
            if !has_token {
                output::note(format_args!(
                    "warning: {key} has no token yet, and is left alone"
                ));
            }
            has_token
        });
        ensure!(
            !keys.is_empty(),
            "none of them has a token; `kindling inspect` says why"
        );
    }
    Ok(keys)
}

fn get(world: &World, key: &Key) -> anyhow::Result<Arc<Object<BootConfig>>> {
    world
        .get(key)
        .with_context(|| format!("BootConfig {key} is gone"))
}

pub(crate) fn approve(selection: &Selection) -> Outcome {
    let keys = selection.boot_configs(&mut Snapshot::of(&selection.open()?)?)?;
    for_each(selection, &keys, "approved", async |client, key| {
        client
            .write(|world| Ok(kindling_secretgen::approve(&*get(world, key)?)))
            .await?;
        warn_if_late(client, key).await;
        Ok(())
    })
}

pub(crate) fn rearm(args: &RearmArgs) -> Outcome {
    let keys = announce_rearm(args)?;
    for_each(&args.selection, &keys, "rearmed", async |client, key| {
        request(client, key, names::REARM, "true").await?;
        warn_if_late(client, key).await;
        Ok(())
    })
}

/// Finds the BootConfigs to rearm, and names the hosts that will be installed again. Unless the user has named those
/// too, that takes a flag.
fn announce_rearm(args: &RearmArgs) -> anyhow::Result<Vec<Key>> {
    let session = args.selection.open()?;
    let mut snapshot = Snapshot::of(&session)?;
    let keys = with_tokens(&args.selection, &mut snapshot)?;
    let mut wiped = Vec::new();
    for key in &keys {
        let config = get(&snapshot.world, key)?;
        snapshot.read([Scope::all(Kind::BootProfile, &key.namespace)])?;
        // The status tells of an installation even to a user who may not read the profile that asks for it.
        if config.body.reached(Stage::Installed).is_some()
            || snapshot.world.inputs(config).installs()
        {
            wiped.push(key);
        }
    }
    let is_allowed = args.reinstall || !args.selection.is_bulk();
    let verb = if is_allowed { "will" } else { "would" };
    for key in &wiped {
        output::note(format_args!(
            "warning: the next network boot of {key} {verb} install it, which wipes its disk"
        ));
    }
    ensure!(
        is_allowed || wiped.is_empty(),
        "nothing was rearmed, since that would wipe {}; name the hosts, or add --reinstall",
        count(wiped.len(), "disk")
    );
    if args.selection.is_bulk() {
        output::note(format_args!(
            "Rearming {}. Whoever holds one can fetch its config again, even if its machine has booted.",
            count(keys.len(), "pointer")
        ));
    }
    Ok(keys)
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
    let keys = with_tokens(&args.selection, &mut Snapshot::of(&args.selection.open()?)?)?;
    for_each(
        &args.selection,
        &keys,
        "has a new token",
        async |client, key| request(client, key, names::REPLACE_TOKEN, grace).await,
    )
}

/// Only the controller writes a token's state, so it is asked through an annotation.
async fn request(client: &Client, key: &Key, annotation: &str, value: &str) -> Outcome {
    let round = |config: &Object<BootConfig>| {
        let state = config.token_state()?;
        Some((state.round, state.mint.serial))
    };
    let before = round(&*get(&client.store.world(), key)?);
    ensure!(
        before.is_some(),
        "BootConfig {key} has no token yet; its Ready condition says why"
    );
    let patch = json!({"metadata": {"annotations": {annotation: value}}});
    client
        .write(|world| Ok(Write::patch(&*get(world, key)?, patch.clone())))
        .await?;
    let is_done = |config: Arc<Object<BootConfig>>| {
        round(&config) != before && config.body.minted_token().is_some()
    };
    client
        .until(|world| get(world, key).is_ok_and(is_done))
        .await
}
