//! The private parsers, for the fuzz targets alone.

use kindling_schemas::kinds::settings::Compression;
use serde_json::Value;

use crate::Bundle;
use crate::pointer::Target;

pub fn retarget(pointer: Value, url: &str, token: &str, bundle: &Bundle) -> Option<Value> {
    Target {
        url,
        token,
        bundle,
        proxy: None,
        compression: Compression::None,
    }
    .retarget(pointer)
    .ok()
}

pub fn tokens_in(pointer: &str) -> Vec<&str> {
    crate::pointer::tokens_in(pointer).collect()
}
