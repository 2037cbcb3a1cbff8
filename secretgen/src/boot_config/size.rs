//! Whether a platform will take a pointer. A cloud that refuses one fails the Machine for good.

use kindling_schemas::World;
use kindling_schemas::kinds::{BootConfig, Object, Secret};
use serde_json::Value;

use super::recipe::USER_DATA;
use super::secret::{Step, secret_key, unready};
use crate::adapters::machine_api;

/// Where each part is in a pointer, what it is, and how to shrink it.
const PARTS: [(&str, &str, &str); 3] = [
    (
        "/ignition/security",
        "the CA bundle",
        "keep only the server's issuer in the bundle of --ca-from",
    ),
    (
        "/ignition/proxy",
        "the proxy settings",
        "shorten spec.proxy.noProxy",
    ),
    (
        "/storage",
        "the adopted Secret's own files",
        "move them to a BootProfile",
    ),
];

pub(super) fn check(world: &World, config: &Object<BootConfig>, pointer: &str) -> Result<(), Step> {
    let size = pointer.len();
    let exceeded = machine_api::user_data_limit(world, config).filter(|(_, limit)| size > *limit);
    let Some((platform, limit)) = exceeded else {
        return Ok(());
    };
    let pointer: Value = serde_json::from_str(pointer).unwrap_or_default();
    let parts = PARTS.map(|(at, part, mend)| {
        (
            pointer.pointer(at).map_or(0, |it| it.to_string().len()),
            part,
            mend,
        )
    });
    let rest = size.saturating_sub(parts.iter().map(|(bytes, ..)| bytes).sum());
    let (bytes, part, mend) = parts.into_iter().fold(
        (
            rest,
            "the rest of the Secret's config",
            "move it to a BootProfile",
        ),
        Ord::max,
    );
    let message = format!(
        "the user data is {size} bytes, and {platform} takes at most {limit}. \
         Its largest part is {part}, with {bytes} bytes; {mend}"
    );
    Err(unready("UserDataTooLarge", message))
}

/// The same for the Secret as it stands, which may be older than its Machine.
pub(crate) fn secret_fits(world: &World, config: &Object<BootConfig>) -> bool {
    let secret = world.get::<Secret>(&secret_key(&config.meta.key));
    secret.is_none_or(|secret| {
        check(
            world,
            config,
            secret.body.data.text(USER_DATA).unwrap_or_default(),
        )
        .is_ok()
    })
}
