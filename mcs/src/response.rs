//! Builds the server's HTTP responses. None of them may be cached.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::Response;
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
    let bytes = body.pieces.iter().map(Bytes::len).sum();
    let pieces: Vec<_> = body
        .pieces
        .iter()
        .cloned()
        .map(Ok::<_, Infallible>)
        .collect();
    let body = Body::from_stream(futures::stream::iter(pieces));
    let mut response = build(StatusCode::OK, Some(content_type), bytes, body);
    response.extensions_mut().insert(Download { bytes });
    response
}

pub(crate) fn download(body: Bytes) -> Response {
    let bytes = body.len();
    let mut response = build(
        StatusCode::OK,
        Some("application/octet-stream"),
        bytes,
        body.into(),
    );
    response.extensions_mut().insert(Download { bytes });
    response
}

pub(crate) fn text(status: StatusCode, text: &str) -> Response {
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
    let mut response = empty(StatusCode::METHOD_NOT_ALLOWED);
    response
        .headers_mut()
        .insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
    response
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
