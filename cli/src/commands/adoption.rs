//! `kindling adopt` and `release`

use std::sync::Arc;

use anyhow::{Context, ensure};
use itertools::Itertools;
use kindling_schemas::kinds::{Kind, Object, Secret};
use kindling_schemas::{Key, World, Write, names};
use kindling_secretgen::is_adopted;
use kindling_store::cluster::Scope;
use serde_json::json;

use super::Outcome;
use crate::name::Takes;
use crate::output;
use crate::selection::{Query, Selection};
use crate::snapshot::Snapshot;

/// Finds the Secrets. Of those that `-l` or `--all` takes, it keeps the ones that `suits` the command.
fn secrets(
    selection: &Selection,
    what: &str,
    suits: impl Fn(&Object<Secret>) -> bool,
) -> anyhow::Result<Vec<Key>> {
    let session = selection.open()?;
    let mut snapshot = Snapshot::of(&session)?;
    let mut keys = Vec::new();
    match selection.query(&snapshot, Takes::Secrets)? {
        Query::Named(names) => {
            for name in names {
                keys.push(name.find(&mut snapshot)?.key);
            }
        }
        Query::Listed(kinds) => {
            let listed = selection.list(&mut snapshot, &kinds)?;
            keys.extend(listed.into_iter().map(|secret| secret.key));
            keys.retain(|key| get(&snapshot.world, key).is_ok_and(|secret| suits(&secret)));
            ensure!(!keys.is_empty(), selection.none_selected(&session, what));
        }
    }
    Ok(keys.into_iter().unique().collect())
}

fn scopes(keys: &[Key]) -> Vec<Scope> {
    keys.iter()
        .map(|key| Scope::one(Kind::Secret, key))
        .collect()
}

fn get(world: &World, key: &Key) -> anyhow::Result<Arc<Object<Secret>>> {
    world
        .get(key)
        .with_context(|| format!("there is no Secret {key}"))
}

fn check_adoptable(secret: &Object<Secret>) -> Outcome {
    let (key, suffix) = (&secret.meta.key, names::SECRET_SUFFIX);
    ensure!(
        key.name.ends_with(suffix),
        "only a Secret named <BootConfig>{suffix} can be adopted"
    );
    let own = secret.meta.has_annotation(names::BOOT_CONFIG) && !is_adopted(secret);
    ensure!(!own, "Secret {key} is Kindling's own");
    Ok(())
}

pub(crate) fn adopt(selection: &Selection) -> Outcome {
    let keys = secrets(selection, "Secret to adopt", |secret| {
        check_adoptable(secret).is_ok()
    })?;
    selection.open()?.run(scopes(&keys), async |client| {
        for key in &keys {
            check_adoptable(&*get(&client.store.world(), key)?)?;
        }
        let label = json!({"metadata": {"labels": {names::ADOPT: "true"}}});
        for key in &keys {
            client
                .write(|world| Ok(Write::patch(&*get(world, key)?, label.clone())))
                .await?;
            client
                .until(|world| get(world, key).is_ok_and(|secret| is_adopted(&secret)))
                .await?;
            output::data(format!("{key} adopted\n"))?;
        }
        Ok(())
    })
}

pub(crate) fn release(selection: &Selection) -> Outcome {
    let keys = secrets(selection, "adopted Secret", is_adopted)?;
    selection.open()?.run(scopes(&keys), async |client| {
        for key in &keys {
            let plan = |world: &World| {
                kindling_secretgen::release(&*get(world, key)?)
                    .with_context(|| format!("Secret {key} is not adopted"))
            };
            client.write(plan).await?;
            output::data(format!("{key} released\n"))?;
        }
        Ok(())
    })
}
