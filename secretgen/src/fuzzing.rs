//! The private parsers, for the fuzz targets alone.

use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::pointer::{Pointer, Target};
use serde_json::Value;

use crate::pki::Bundle;
use crate::user_data::{adoption, layout};

/// Aims someone else's pointer at Kindling, as an adoption does.
pub fn retarget(pointer: Value, url: &str, token: &str, bundle: &Bundle) -> Option<Value> {
    let target = Target {
        url,
        token: &kindling_schemas::Token::new(token),
        authorities: bundle.pems(),
        proxy: None,
        compression: Compression::None,
    };
    let adopted = adoption::retarget(Pointer::from_json(pointer)?, &target).ok()?;
    Some(adopted.expose().clone())
}

/// Returns every word of the text that has the form of a token.
pub fn tokens_in(pointer: &str) -> Vec<&str> {
    layout::tokens_in(pointer).collect()
}
