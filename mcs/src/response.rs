//! Builds the server's HTTP responses. None of them may be cached.

use std::convert::Infallible;
use std::fmt::Display;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use kindling_schemas::kinds::settings::Compression;

use crate::connection::Download;

/// Returns a config, which is sent from its pieces with no copy.
pub(crate) fn config(body: &kindling_render::Body, compression: Compression) -> Response {
    // Ignition does not decode a `Content-Encoding`, and a proxy might, so gzip goes as a type of its own.
    let content_type = match compression {
        Compression::None => "application/json",
        Compression::Gzip => "application/gzip",
    };
    download(content_type, body.pieces.to_vec())
}

/// Returns a response whose body must not be cut.
pub(crate) fn download(content_type: &'static str, pieces: Vec<Bytes>) -> Response {
    let bytes = pieces.iter().map(Bytes::len).sum();
    let pieces = pieces.into_iter().map(Ok::<_, Infallible>);
    let body = Body::from_stream(futures::stream::iter(pieces));
    let mut response = build(StatusCode::OK, Some(content_type), bytes, body);
    response.extensions_mut().insert(Download { bytes });
    response
}

pub(crate) fn text(status: StatusCode, text: impl Display) -> Response {
    let line = format!("{text}\n");
    build(
        status,
        Some("text/plain; charset=utf-8"),
        line.len(),
        line.into(),
    )
}

pub(crate) fn empty(status: StatusCode) -> Response {
    build(status, None, 0, Body::empty())
}

pub(crate) fn method_not_allowed() -> Response {
    let response = empty(StatusCode::METHOD_NOT_ALLOWED);
    ([(ALLOW, "GET, HEAD")], response).into_response()
}

fn build(
    status: StatusCode,
    content_type: Option<&'static str>,
    length: usize,
    body: Body,
) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_LENGTH, length.into());
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.extend(content_type.map(|value| (CONTENT_TYPE, HeaderValue::from_static(value))));
    response
}
