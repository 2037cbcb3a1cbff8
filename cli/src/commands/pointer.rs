//! `kindling pointer`

use anyhow::{Context, bail};
use kindling_schemas::kinds::{BootConfig, Kind, Secret};
use kindling_schemas::pointer::{SECRET_KEYS, TOKEN_KEY};
use kindling_schemas::{ConditionType, Key, Token, World, names};
use kindling_store::cluster::Scope;

use super::Outcome;
use crate::client::Client;
use crate::output;
use crate::selection::Selection;
use crate::snapshot::Snapshot;

pub(crate) fn run(selection: &Selection) -> Outcome {
    let keys = selection.boot_configs(&mut Snapshot::of(&selection.open()?)?)?;
    selection.follow(&keys, async |client| {
        let mut lines = String::new();
        for key in &keys {
            lines += &(read(client, key).await?.pointer + "\n");
        }
        output::data(lines)
    })
}

/// What a machine's Secret holds.
pub(super) struct Issued {
    pub(super) pointer: String,
    pub(super) token: Option<Token>,
}

/// Waits for the controller to see a BootConfig that the client watches, and reads its Secret.
pub(super) async fn read(client: &Client, key: &Key) -> anyhow::Result<Issued> {
    let ready = |world: &World| {
        let config = world.get::<BootConfig>(key)?;
        config.body.status.condition(ConditionType::Ready).cloned()
    };
    client.until(|world| ready(world).is_some()).await?;
    if let Some(ready) = ready(&client.store.world()).filter(|ready| !ready.is_true()) {
        bail!("BootConfig {key} has no usable pointer: {}", ready.message);
    }
    let secret_key = kindling_secretgen::secret_key(key);
    let store = client
        .also(vec![Scope::one(Kind::Secret, &secret_key)])
        .await?;
    let secret = store
        .world()
        .get::<Secret>(&secret_key)
        .with_context(|| format!("Secret {secret_key} is gone"))?;
    if secret.meta.has_annotation(names::TOKEN_ENDED) {
        bail!("the token of {key} has ended; run `kindling rearm {key}` first");
    }
    let pointer = SECRET_KEYS
        .into_iter()
        .find_map(|name| secret.body.data.text(name))
        .with_context(|| format!("Secret {secret_key} holds no pointer"))?;
    Ok(Issued {
        pointer: pointer.into(),
        token: secret.body.data.text(TOKEN_KEY).map(Token::new),
    })
}
