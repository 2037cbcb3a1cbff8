//! The hash by which a later change to a machine's settings is found.
//!
//! The hash of the served bytes cannot tell of one. They may hold credentials that only a server knows, and that are
//! gone once the machine has booted. So a fetch also records a hash that leaves those files out.

use kindling_schemas::sha256_hex;
use sha2::{Digest as _, Sha256};

use crate::entries::files_mut;
use crate::host;
use crate::rendered::Rendered;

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

/// Ties a hash to one fetch and one release. Another release may write the same settings in other bytes, and an
/// older server leaves the field as an earlier fetch set it.
pub(crate) fn prefix(config_hash: &str) -> String {
    let scope = format!("{} {config_hash}", env!("CARGO_PKG_VERSION"));
    format!("{:.8}-", sha256_hex(scope.as_bytes()))
}
