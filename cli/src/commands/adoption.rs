//! `kindling adopt` and `release`

use std::sync::Arc;

use anyhow::Context;
use kindling_schemas::kinds::{Kind, Object, Secret};
use kindling_schemas::{Key, World, Write, names};
use kindling_secretgen::is_adopted;
use kindling_store::cluster::Scope;
use serde_json::json;

use super::Outcome;
use crate::client::{NamespaceArgs, Session, TargetArgs};
use crate::output::{self, Usage};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Such as openshift-machine-api/worker-user-data
    #[arg(value_name = "[NS/]SECRET")]
    secret: String,
    #[command(flatten)]
    namespaces: NamespaceArgs,
    #[command(flatten)]
    target: TargetArgs,
}

impl Args {
    fn open(&self) -> anyhow::Result<(Session, Key)> {
        let session = self.target.open()?;
        let key = self.namespaces.key(&self.secret, session.namespace());
        if !names::is_namespace(&key.namespace) || !names::is_object_name(&key.name) {
            anyhow::bail!(Usage(
                "name one Secret, as NAMESPACE/NAME or with -n".into()
            ));
        }
        Ok((session, key))
    }
}

fn get(world: &World, key: &Key) -> anyhow::Result<Arc<Object<Secret>>> {
    world
        .get(key)
        .with_context(|| format!("there is no Secret {key}"))
}

pub(crate) fn adopt(args: &Args) -> Outcome {
    let (session, ref key) = args.open()?;
    let suffix = names::SECRET_SUFFIX;
    anyhow::ensure!(
        key.name.ends_with(suffix),
        "only a Secret named <BootConfig>{suffix} can be adopted"
    );
    session.run(vec![Scope::one(Kind::Secret, key)], async |client| {
        let secret = get(&client.store.world(), key)?;
        let own = secret.meta.annotation(names::BOOT_CONFIG).is_some() && !is_adopted(&secret);
        anyhow::ensure!(!own, "Secret {key} is Kindling's own");
        let label = json!({"metadata": {"labels": {names::ADOPT: "true"}}});
        client
            .write(|world| Ok(Write::patch(&*get(world, key)?, label.clone())))
            .await?;
        client
            .until(|world| get(world, key).is_ok_and(|secret| is_adopted(&secret)))
            .await?;
        Ok(output::data(format!("{key} adopted\n"))?)
    })
}

pub(crate) fn release(args: &Args) -> Outcome {
    let (session, ref key) = args.open()?;
    session.run(vec![Scope::one(Kind::Secret, key)], async |client| {
        let plan = |world: &World| {
            kindling_secretgen::release(&*get(world, key)?)
                .with_context(|| format!("Secret {key} is not adopted"))
        };
        client.write(plan).await?;
        Ok(output::data(format!("{key} released\n"))?)
    })
}
