//! Reads and writes `data:` URLs by Ignition's grammar, which is stricter than a browser's.

use std::io::{self, Read};

use base64::engine::general_purpose::{GeneralPurpose, PAD};
use base64::{Engine, alphabet};
use flate2::bufread::MultiGzDecoder;
use ignition_config::v3_6::{File, Resource};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::{Diagnostic, Reason};

pub(super) const MAX_DECOMPRESSED_MIB: u64 = 64;
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    PAD.with_decode_allow_trailing_bits(true),
);
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

/// Returns the URL that OpenShift's machine-config-server writes for these bytes.
pub fn data_url(bytes: &[u8]) -> String {
    let mut url = String::from("data:,");
    url.extend(percent_encode(bytes, ESCAPED));
    url
}

/// Returns a URL that holds these bytes as base64.
pub fn base64_url(bytes: &[u8]) -> String {
    format!("data:;base64,{}", BASE64.encode(bytes))
}

/// Returns whether the file's contents are given, and not only added to.
pub fn has_source(file: &File) -> bool {
    file.contents
        .iter()
        .any(|contents| contents.source.is_some())
}

/// Returns a file that replaces whatever is at `path`.
pub fn file(path: &str, mode: i64, contents: &[u8]) -> File {
    File {
        contents: Some(Resource {
            source: Some(data_url(contents)),
            ..Resource::default()
        }),
        mode: Some(mode),
        overwrite: Some(true),
        ..File::new(path.to_owned())
    }
}

/// Returns the decompressed bytes of a `data:` source, or `None` for a remote or absent source.
/// The field of a diagnostic is relative to the resource.
pub fn decode(resource: &Resource) -> Result<Option<Vec<u8>>, Diagnostic> {
    let Some(bytes) = undecompressed(resource)? else {
        return Ok(None);
    };
    match resource.compression.as_deref() {
        Some("gzip") => gunzip(&bytes).map(Some),
        None | Some("") => Ok(Some(bytes)),
        Some(_) => {
            let (message, hint) = BAD_COMPRESSION;
            Err(Diagnostic::error(
                Reason::InvalidCompression,
                "compression",
                message,
                hint,
            ))
        }
    }
}

/// Returns the bytes of a `data:` source as the URL holds them.
pub(super) fn undecompressed(resource: &Resource) -> Result<Option<Vec<u8>>, Diagnostic> {
    let Some(rest) = resource
        .source
        .as_deref()
        .and_then(|source| source.strip_prefix("data:"))
    else {
        return Ok(None);
    };
    let invalid = |(message, hint): SyntaxError| {
        Diagnostic::error(Reason::InvalidUrl, "source", message, hint)
    };
    Ok(Some(match payload(rest).map_err(invalid)? {
        Payload::Base64(text) => BASE64.decode(text).map_err(|_| invalid(BAD_BASE64))?,
        Payload::Escaped(text) => percent_decode_str(text).collect(),
    }))
}

pub(super) fn not_gzip() -> Diagnostic {
    let message = "the contents are marked gzip but are not a whole gzip stream";
    Diagnostic::error(
        Reason::InvalidCompression,
        "compression",
        message,
        "compress them, or remove compression",
    )
}

pub(super) fn too_large(what: &str, limit_mib: u64) -> Diagnostic {
    let message = format!("{what} decompress to more than the limit of {limit_mib} MiB");
    Diagnostic::error(
        Reason::TooLarge,
        "source",
        message,
        "serve the file from an https: URL",
    )
}

fn gunzip(bytes: &[u8]) -> Result<Vec<u8>, Diagnostic> {
    // Measuring first costs a second pass, but a bomb is then refused with no memory spent on it.
    let limit = MAX_DECOMPRESSED_MIB << 20;
    let size = io::copy(
        &mut MultiGzDecoder::new(bytes).take(limit + 1),
        &mut io::sink(),
    )
    .map_err(|_| not_gzip())?;
    if size > limit {
        return Err(too_large("the contents", MAX_DECOMPRESSED_MIB));
    }
    let mut plain = Vec::with_capacity(usize::try_from(size).unwrap_or(0));
    MultiGzDecoder::new(bytes)
        .read_to_end(&mut plain)
        .map_err(|_| not_gzip())?;
    Ok(plain)
}

/// A message and its hint. Neither quotes the URL, which may hold a secret.
pub(super) type SyntaxError = (&'static str, &'static str);

pub(super) const BAD_COMPRESSION: SyntaxError =
    ("the compression is unknown", "write gzip, or remove it");
const BAD_HEADER: SyntaxError = (
    "the data URL is malformed before its payload",
    "start it with \"data:,\" or \"data:;base64,\", or with a media type as in \"data:text/plain,\"",
);
const BAD_BASE64: SyntaxError = (
    "the data URL's payload is not valid base64",
    "encode it with the standard alphabet and padding, on one line, as base64 -w0 does",
);
const BAD_ESCAPES: SyntaxError = (
    "the data URL's payload has a character that must be escaped, or a broken escape",
    "percent-encode it (a space is %20, a newline %0A and % itself %25), or use base64",
);

pub(super) enum Payload<'a> {
    Base64(&'a str),
    Escaped(&'a str),
}

/// Checks what follows `data:`, without decoding it.
pub(super) fn payload(url: &str) -> Result<Payload<'_>, SyntaxError> {
    let payload = skip_header(url).ok_or(BAD_HEADER)?;
    match payload {
        Payload::Base64(text) if !is_base64(text) => Err(BAD_BASE64),
        Payload::Escaped(text) if !(all(text, is_url_byte) && escapes_are_whole(text)) => {
            Err(BAD_ESCAPES)
        }
        _ => Ok(payload),
    }
}

fn skip_header(url: &str) -> Option<Payload<'_>> {
    const TYPES: [&str; 9] = [
        "text",
        "image",
        "audio",
        "video",
        "application",
        "message",
        "multipart",
        "x-",
        "X-",
    ];
    let (kind, mut rest) = token(url);
    if !kind.is_empty() {
        let (subtype, after) = token(rest.strip_prefix('/')?);
        if subtype.is_empty() || !TYPES.iter().any(|known| kind.starts_with(known)) {
            return None;
        }
        rest = after;
    }
    loop {
        if let Some(text) = rest.strip_prefix(";base64,") {
            return Some(Payload::Base64(text));
        }
        if let Some(text) = rest.strip_prefix(',') {
            return Some(Payload::Escaped(text));
        }
        let (name, after) = token(rest.strip_prefix(';')?);
        rest = skip_parameter_value(after.strip_prefix('=').filter(|_| !name.is_empty())?)?;
    }
}

fn skip_parameter_value(text: &str) -> Option<&str> {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = token(text);
        return (!value.is_empty() && escapes_are_whole(value)).then_some(rest);
    };
    let mut chars = quoted.chars();
    loop {
        match chars
            .next()
            .filter(|c| c.is_ascii() && !c.is_ascii_control())?
        {
            '"' => return Some(chars.as_str()),
            '\\' => _ = chars.next()?,
            _ => {}
        }
    }
}

fn token(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_graphic() || "()<>@,;:\\\"/[]?=".contains(c));
    text.split_at(end.unwrap_or(text.len()))
}

fn is_base64(text: &str) -> bool {
    let digits = text
        .strip_suffix("==")
        .or_else(|| text.strip_suffix('='))
        .unwrap_or(text);
    text.len().is_multiple_of(4)
        && all(digits, |byte| {
            byte.is_ascii_alphanumeric() | matches!(byte, b'+' | b'/')
        })
}

fn is_url_byte(byte: u8) -> bool {
    byte.is_ascii_graphic()
        & !matches!(byte, b'<' | b'>' | b'#' | b'"' | b'{'..=b'}' | b'['..=b'^' | b'`')
}

/// With no early exit the loop can be vectorised, and payloads are most of a config's bytes.
fn all(text: &str, allowed: impl Fn(u8) -> bool) -> bool {
    text.bytes()
        .fold(true, |so_far, byte| so_far & allowed(byte))
}

/// Whether every `%` has two hex digits after it.
pub fn escapes_are_whole(text: &str) -> bool {
    let whole = |after: &str| matches!(after.as_bytes(), [a, b, ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit());
    text.split('%').skip(1).all(whole)
}
