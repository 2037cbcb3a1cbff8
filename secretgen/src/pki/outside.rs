//! The note by which a controller with `--ca-from` tells the commands which CA is in use.
//!
//! A command cannot see the controller's flags, and Kindling's own CA may still be there from earlier. The
//! note is an annotation of the ConfigMap `kindling-ca`, which no tenant can write.

use jiff::Timestamp;
use kindling_schemas::kinds::ConfigMap;
use kindling_schemas::{Key, World, Write, names};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::inputs::CertificateInputs;
use crate::metadata::annotating;
use crate::options::CaSource;

pub(super) const OUTSIDE_CA: &str = "kindling.dev/outside-ca";

/// Someone else's CA bundle, which new pointers carry.
#[derive(Serialize, Deserialize)]
pub struct OutsideCa {
    /// Where the bundle is, in words.
    pub source: String,
    /// The fingerprint and the expiry of each of its certificates.
    pub(super) certificates: Vec<(String, Timestamp)>,
}

impl OutsideCa {
    /// Returns `None` if the controller of this system namespace keeps a CA of its own.
    pub fn in_use(world: &World, system_namespace: &str) -> Option<Self> {
        let map = world.get::<ConfigMap>(&Key::new(system_namespace, names::CA))?;
        serde_json::from_str(map.meta.annotation(OUTSIDE_CA)?).ok()
    }
}

/// Returns the write that brings the note up to date, if one is due.
pub(super) fn announce(inputs: &CertificateInputs, source: &CaSource) -> Option<Write> {
    let certificates = inputs.bundle.iter().flat_map(|bundle| &bundle.certificates);
    let note = OutsideCa {
        source: source.to_string(),
        certificates: certificates
            .map(|ca| (ca.sha256.clone(), ca.not_after))
            .collect(),
    };
    let note = json!(note).to_string();
    match &inputs.published {
        Some(map) if map.meta.annotation(OUTSIDE_CA) == Some(&note) => None,
        Some(map) => Some(Write::patch(map, annotating(json!({OUTSIDE_CA: note})))),
        None => Some(inputs.create_published(None, Some((OUTSIDE_CA, note)))),
    }
}
