//! `inspect`'s decoding of pointers. It is part of a binary, so it can be reached only through its source.

#[path = "../../cli/src/commands/inspect/mask.rs"]
mod mask;
#[path = "../../cli/src/commands/inspect/pointer.rs"]
#[allow(dead_code, reason = "only the command prints every field")]
mod pointer;

use kindling_schemas::kinds::{Data, Object, Secret};
use serde_json::json;

/// The server that a pointer names.
pub(crate) fn server(bytes: &[u8]) -> Option<String> {
    let secret = Object::<Secret>::decode(&json!({"data": {"userData": Data::encode(bytes)}}));
    let url = pointer::Pointer::read(&secret.body.data)?.server?;
    assert!(
        url.username().is_empty() && url.password().is_none() && url.query().is_none(),
        "{url}"
    );
    assert!(!pointer::host(&url).is_empty(), "{url}");
    Some(url.into())
}
