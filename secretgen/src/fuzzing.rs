//! The private parsers, for the fuzz targets alone.

use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::pointer::{Pointer, Target};
use serde_json::Value;

use crate::{Bundle, Certificate};

pub fn retarget(pointer: Value, url: &str, token: &str, bundle: &Bundle) -> Option<Value> {
    let target = Target {
        url,
        token: &kindling_schemas::Token::new(token),
        authorities: bundle.certificates.iter().map(Certificate::pem).collect(),
        proxy: None,
        compression: Compression::None,
    };
    let adopted = crate::pointer::retarget(Pointer::from_json(pointer)?, &target).ok()?;
    Some(adopted.expose().clone())
}

pub fn tokens_in(pointer: &str) -> Vec<&str> {
    crate::pointer::tokens_in(pointer).collect()
}
