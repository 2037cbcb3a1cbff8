//! The private parsers, for the fuzz targets alone.

use http::request::Parts;

use crate::accept::negotiate;

/// Whether two `Accept` headers ask for the same.
pub fn ask_alike(one: &str, other: &str) -> bool {
    negotiate(one) == negotiate(other)
}

/// Returns the token that a request carries.
pub fn token(request: &Parts) -> Option<&str> {
    crate::boot::token(request)
}
