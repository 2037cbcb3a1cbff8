//! The names of earlier releases. Each is re-exported at its old path.

#![allow(deprecated)]

use kindling_schemas::Diagnostic;
use kindling_schemas::ignition::types::Proxy;
use kindling_schemas::world::Layer;

/// Returns the proxy for a pointer, if the layers give one.
#[deprecated(note = "use `proxy_for_pointer`")]
pub fn pointer_proxy(layers: &[Layer<'_>]) -> Result<Option<Proxy>, Vec<Diagnostic>> {
    crate::host::proxy_for_pointer(&layers.into())
}
