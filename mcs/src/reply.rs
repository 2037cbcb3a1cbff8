//! HTTP responses.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use hyper::body::Frame;
use kindling_schemas::kinds::settings::Compression;

pub(crate) type Reply = http::Response<Pieces>;

/// A body that is sent from where its pieces lie, with no copy.
pub(crate) struct Pieces(std::vec::IntoIter<Bytes>);

impl hyper::body::Body for Pieces {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.next().map(|piece| Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.len() == 0
    }
}

fn reply(status: StatusCode, content_type: Option<&'static str>, pieces: Vec<Bytes>) -> Reply {
    let length: usize = pieces.iter().map(Bytes::len).sum();
    let mut reply = Reply::new(Pieces(pieces.into_iter()));
    *reply.status_mut() = status;
    let headers = reply.headers_mut();
    headers.insert(CONTENT_LENGTH, length.into());
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.extend(content_type.map(|value| (CONTENT_TYPE, HeaderValue::from_static(value))));
    reply
}

/// Ignition does not decode a `Content-Encoding`, and a proxy might, so gzip goes as a type of its own.
pub(crate) fn config(body: &kindling_render::Body, compression: Compression) -> Reply {
    let content_type = match compression {
        Compression::None => "application/json",
        Compression::Gzip => "application/gzip",
    };
    reply(StatusCode::OK, Some(content_type), body.pieces.to_vec())
}

/// In bytes, if the reply is a config. All others are text or empty.
pub(crate) fn config_size(reply: &Reply) -> Option<u64> {
    let size = || {
        reply
            .body()
            .0
            .as_slice()
            .iter()
            .map(|piece| piece.len() as u64)
            .sum()
    };
    reply
        .headers()
        .get(CONTENT_TYPE)?
        .as_bytes()
        .starts_with(b"application/")
        .then(size)
}

pub(crate) fn text(status: StatusCode, text: &str) -> Reply {
    reply(
        status,
        Some("text/plain; charset=utf-8"),
        vec![format!("{text}\n").into()],
    )
}

pub(crate) fn empty(status: StatusCode) -> Reply {
    reply(status, None, Vec::new())
}

/// Why a request that may yet succeed gets no config now.
#[derive(Clone, Debug)]
pub(crate) struct Unavailable {
    pub(crate) reason: &'static str,
    pub(crate) message: String,
}

impl Unavailable {
    pub(crate) fn new(reason: &'static str, message: impl ToString) -> Self {
        Self {
            reason,
            message: message.to_string(),
        }
    }

    pub(crate) fn reply(&self) -> Reply {
        text(
            StatusCode::SERVICE_UNAVAILABLE,
            &format!("{}: {}", self.reason, self.message),
        )
    }
}
