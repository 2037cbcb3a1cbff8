//! Tells whether a machine's config is still the one that it fetched.
//!
//! The hash of the served bytes cannot tell that. They may hold credentials that only a server knows, and that are
//! gone once the machine has booted. So a fetch also records a hash that leaves those files out.

use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::Fetch;
use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::sha256_hex;
use kindling_schemas::world::MachineInputs;
use sha2::{Digest as _, Sha256};

use crate::entries::files_mut;
use crate::host;
use crate::rendered::Rendered;
use crate::renderer::Renderer;

/// A part of a machine's config that differs from what it fetched.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// The pool's config now has this name, or the machine has no pool any more.
    Pool(Option<String>),
    /// The layers above the pool's give something else.
    Settings,
}

pub(crate) fn own_hash(rendered: &Rendered) -> [u8; 8] {
    let mut config = rendered.own.clone();
    files_mut(&mut config).retain(|file| !host::is_written_by_server(&file.path));
    // A config has no map, so this cannot fail.
    let mut json = serde_json::to_vec(&config).unwrap_or_default();
    json.extend(rendered.shared.iter().flat_map(|it| it.entries.hash));
    Sha256::digest(json)
        .first_chunk()
        .copied()
        .unwrap_or_default()
}

pub(crate) fn settings_hash(config_hash: &str, own_hash: [u8; 8]) -> String {
    format!("{}{}", prefix(config_hash), hex::encode(own_hash))
}

/// Ties a hash to one fetch and one release. Another release may write the same settings in other bytes, and an
/// older server leaves the field as an earlier fetch set it.
fn prefix(config_hash: &str) -> String {
    let scope = format!("{} {config_hash}", env!("CARGO_PKG_VERSION"));
    format!("{:.8}-", sha256_hex(scope.as_bytes()))
}

impl Renderer {
    /// Returns what is known to have changed since this fetch. Where it cannot tell, it returns nothing.
    pub fn change_since(&self, inputs: &MachineInputs, fetch: &Fetch) -> Option<Change> {
        let body = |spec| self.body(inputs, spec, Compression::None).ok();
        let as_fetched = fetch.ignition_version.parse().ok().and_then(body);
        let now = as_fetched.or_else(|| body(Spec::LATEST))?;
        if now.hash() == fetch.config_hash {
            return None;
        }
        let pool = now.pool_revision.as_deref();
        if pool.unwrap_or_default() != fetch.pool_config {
            return Some(Change::Pool(pool.map(String::from)));
        }
        let recorded = fetch.settings_hash.as_deref()?;
        let recorded = recorded.strip_prefix(&prefix(&fetch.config_hash))?;
        (recorded != hex::encode(now.own_hash)).then_some(Change::Settings)
    }
}
