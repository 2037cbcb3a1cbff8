//! `/boot/<namespace>/<name>/live.iso`: the shared ISO, with one machine's archive and arguments laid over it as it is sent.

use std::fs::File;
use std::net::IpAddr;
use std::ops::Range;
use std::path::Path;

use axum::BoxError;
use axum::body::Body;
use axum::response::Response;
use futures::TryStreamExt;
use http::header::{CACHE_CONTROL, CONTENT_RANGE, ETAG, IF_RANGE, LAST_MODIFIED, RANGE};
use http::request::Parts;
use http::{HeaderValue, Method, Request, StatusCode};
use kindling_render::media::Medium::Iso;
use kindling_render::media::iso::{Layout, Overlay};
use kindling_schemas::pointer::BOOT_PATH;
use kindling_schemas::{Key, Reason, Token, sha256_hex};

use super::assets;
use super::offer::{Offer, Withheld};
use crate::accept::header;
use crate::metrics::MediaResult;
use crate::refusal::{BootRefusal, Unavailable};
use crate::reports::Medium;
use crate::state::ServerState;
use crate::{boot, response};

/// Returns the machine whose ISO this path asks for.
pub(crate) fn route(path: &str) -> Option<Key> {
    let machine = path.strip_prefix(BOOT_PATH)?.strip_suffix("/live.iso")?;
    let (namespace, name) = machine.split_once('/')?;
    Some(Key::new(namespace, name))
}

/// It starts no clock of the token, since a BMC reads an ISO long before and long after Ignition runs.
pub(crate) async fn handle(
    server: &ServerState,
    key: &Key,
    request: &Parts,
    peer: IpAddr,
) -> Response {
    let (result, response) = match serve(server, key, request, peer).await {
        Ok(response) => (MediaResult::Iso, response),
        Err(Withheld::StartsFromDisk) => {
            let text = format!(
                "the machine is installed or has booted; to wipe its disk and install, run `kindling rearm {key}`"
            );
            (
                MediaResult::FromDisk,
                response::text(StatusCode::CONFLICT, text),
            )
        }
        Err(Withheld::Refused(refusal)) => (
            MediaResult::Held,
            boot::refuse(server, key, peer, refusal).1,
        ),
    };
    server.metrics.count_medium(result);
    response
}

async fn serve(
    server: &ServerState,
    key: &Key,
    request: &Parts,
    peer: IpAddr,
) -> Result<Response, Withheld> {
    let token = Token::new(boot::token(request).ok_or(BootRefusal::NoToken)?);
    let (inputs, is_current) = boot::admit(server, key, &token).await?;
    // The ISO holds the present token, which a replaced one must not lead to.
    if !is_current {
        return Err(BootRefusal::WrongToken.into());
    }
    let settings = inputs.host().netboot.as_ref();
    let Some(iso) = settings.and_then(|it| it.iso.as_ref()) else {
        return Ok(response::text(
            StatusCode::NOT_FOUND,
            "no layer of this machine gives netboot.iso",
        ));
    };
    let file = server.assets.named_by(iso).await?;
    let offer = Offer::new(server, key).await?;
    // The token may have been replaced since it was checked.
    if offer.token.sha256() != token.sha256() {
        return Err(BootRefusal::WrongToken.into());
    }
    let archive = offer.archive()?;
    let arguments = offer.kernel_arguments(Iso)?;
    let path = file.clone();
    let read = tokio::task::spawn_blocking(move || read_overlay(&path, &archive, &arguments)).await;
    let (overlay, etag) = read
        .unwrap_or_else(|error| Err(error.into()))
        .map_err(|why| {
            let hint = "give a CoreOS live ISO that has room for the archive and the arguments";
            Unavailable::of(vec![iso.origin.error(
                Reason::AssetUnusable,
                why.to_string(),
                hint,
            )])
        })?;

    let response = assets::send(&file, for_the_file(request, &etag)).await;
    if !response.status().is_success() {
        return Ok(response);
    }
    let sent = sent_range(&response);
    let archive = overlay.archive_range();
    // The rest of the ISO is the public image, which an installer still reads while it shuts down.
    if request.method == Method::GET && sent.start < archive.end && archive.start < sent.end {
        offer.hand_out(server, Medium::Iso, peer).await?;
    }
    Ok(overlaid(response, overlay, sent.start, &etag))
}

/// Returns the overlay, and an entity tag that changes whenever it or the file does.
fn read_overlay(
    path: &Path,
    archive: &[u8],
    arguments: &[String],
) -> Result<(Overlay, String), BoxError> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    let overlay = Layout::read(&mut file)?.overlay(archive, arguments)?;
    let version = format!(
        "{} {} {:?}",
        overlay.digest(),
        metadata.len(),
        metadata.modified().ok()
    );
    Ok((
        overlay,
        format!("\"{:.32}\"", sha256_hex(version.as_bytes())),
    ))
}

/// Keeps only the method and the range, since the shared file's own date and tag say nothing of the overlay.
fn for_the_file(request: &Parts, etag: &str) -> Request<Body> {
    let mut plain = Request::new(Body::empty());
    *plain.method_mut() = request.method.clone();
    let is_same_version = ["", etag].contains(&header(&request.headers, IF_RANGE));
    if let Some(range) = request.headers.get(RANGE).filter(|_| is_same_version) {
        plain.headers_mut().insert(RANGE, range.clone());
    }
    plain
}

/// Returns the bytes of the file that a successful response holds.
fn sent_range(response: &Response) -> Range<u64> {
    let partial = || {
        let (range, _) = header(response.headers(), CONTENT_RANGE)
            .strip_prefix("bytes ")?
            .split_once('/')?;
        let (first, last) = range.split_once('-')?;
        Some(first.parse().ok()?..last.parse::<u64>().ok()?.saturating_add(1))
    };
    partial().unwrap_or(0..u64::MAX)
}

fn overlaid(response: Response, overlay: Overlay, mut offset: u64, etag: &str) -> Response {
    let (mut head, body) = response.into_parts();
    head.headers.remove(LAST_MODIFIED);
    head.headers.remove(ETAG);
    head.headers
        .extend(HeaderValue::from_str(etag).map(|etag| (ETAG, etag)));
    head.headers
        .insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    let chunks = body.into_data_stream().map_ok(move |chunk| {
        let mut chunk = Vec::from(chunk);
        overlay.apply(offset, &mut chunk);
        offset += chunk.len() as u64;
        chunk
    });
    Response::from_parts(head, Body::from_stream(chunks))
}
