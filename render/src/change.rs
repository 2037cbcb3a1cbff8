//! Tells whether a machine's config is still the one that it fetched.

use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::Fetch;
use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::world::MachineInputs;

use crate::renderer::Renderer;
use crate::settings_hash;

/// A part of a machine's config that differs from what it fetched.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// The pool's config now has this name, or the machine has no pool any more.
    Pool(Option<String>),
    /// The layers above the pool's give something else.
    Settings,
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
        let recorded = recorded.strip_prefix(&settings_hash::prefix(&fetch.config_hash))?;
        (recorded != hex::encode(now.own_hash)).then_some(Change::Settings)
    }
}
