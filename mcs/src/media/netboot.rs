//! The netboot listener. It trusts a MAC address, so it serves no config, and an archive only until the first fetch.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::get;
use axum::{Extension, Router};
use http::{Method, StatusCode, Uri};
use kindling_render::media::Medium::Network;
use kindling_schemas::names::normal_mac;
use kindling_schemas::resolve::Given;
use kindling_schemas::resolve::network::is_mac;
use kindling_schemas::{Key, Reason};
use percent_encoding::percent_decode_str;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::assets;
use super::index::MacIndex;
use super::offer::{self, Offer, Withheld};
use super::options::NetbootOptions;
use super::script::{self, Images};
use super::unknown::UnknownHosts;
use crate::connection::serve_router;
use crate::metrics::MediaResult;
use crate::refusal::Unavailable;
use crate::reports::Medium;
use crate::response;
use crate::state::ServerState;

struct Netboot {
    server: Arc<ServerState>,
    base: String,
    options: NetbootOptions,
    index: MacIndex,
    unknown: UnknownHosts,
}

/// Why a MAC address gets neither a kernel nor an archive.
enum NoBoot {
    Unknown,
    FromDisk,
    Wait(&'static str),
}

impl NoBoot {
    fn not_ready() -> Self {
        Self::Wait(Reason::NotReady.as_str())
    }
}

/// Serves until `stop` is cancelled and every response has been sent.
pub(crate) async fn serve(
    server: Arc<ServerState>,
    listener: TcpListener,
    options: NetbootOptions,
    stop: &CancellationToken,
) {
    let netboot = Arc::new(Netboot {
        server,
        base: options.url.as_str().trim_end_matches('/').into(),
        options,
        index: MacIndex::default(),
        unknown: UnknownHosts::default(),
    });
    let router = Router::new()
        .route("/ipxe", get(entry))
        .route("/ipxe/{mac}", get(machine_script))
        .route("/initrd/{mac}", get(archive))
        .route("/assets/{*path}", get(asset))
        .fallback(async || response::text(StatusCode::NOT_FOUND, "a network boot starts at /ipxe"))
        .layer(from_fn_with_state(netboot.clone(), allow))
        .with_state(netboot.clone());
    let store = &netboot.server.store;
    tokio::select! {
        () = serve_router(&netboot.options.limiter, listener, None, router, stop) => {}
        // This work is kept off the request path, and never ends.
        () = netboot.index.follow(store) => {}
        () = netboot.unknown.keep_writing(store, &netboot.options.system_namespace) => {}
    }
}

impl Netboot {
    /// Returns the one machine that has this address and is yet to boot.
    async fn machine(&self, mac: &str, peer: IpAddr) -> Result<Key, NoBoot> {
        let is_synced = self.server.store.synced_world().is_ok();
        let keys = self.index.find(mac).await.ok_or(NoBoot::not_ready())?;
        let (booted, waiting): (Vec<_>, Vec<_>) = keys
            .iter()
            .partition(|key| offer::starts_from_disk(&self.server, key));
        if keys.len() > 1 {
            let message = format!(
                "{} BootConfigs have the MAC address {mac}; remove it from all but one",
                keys.len()
            );
            for key in &waiting {
                let cause = Unavailable::new(Reason::DuplicateMAC, &message);
                self.server.reports.refused(key, peer, cause);
            }
        }
        match waiting[..] {
            _ if !booted.is_empty() => Err(NoBoot::FromDisk),
            [] if is_synced => {
                self.unknown.asked(mac, peer);
                Err(NoBoot::Unknown)
            }
            [] => Err(NoBoot::not_ready()),
            [key] => Ok(key.clone()),
            // A guess could install one tenant's system on another's host.
            _ => Err(NoBoot::Wait(Reason::DuplicateMAC.as_str())),
        }
    }

    /// Finds the machine, has `make` make its medium, and records why that fails.
    async fn answer<T>(
        &self,
        mac: &str,
        peer: IpAddr,
        make: impl AsyncFnOnce(Offer) -> Result<T, Withheld>,
    ) -> Result<T, NoBoot> {
        let key = self.machine(mac, peer).await?;
        let made = match Offer::new(&self.server, &key).await {
            Ok(offer) => {
                // The checks may have waited, while the machine booted or its address went to another.
                let is_same = self.machine(mac, peer).await? == key;
                if !is_same || !offer.inputs.netboot_macs().contains(mac) {
                    return Err(NoBoot::not_ready());
                }
                make(offer).await
            }
            Err(withheld) => Err(withheld),
        };
        made.map_err(|withheld| match withheld {
            Withheld::StartsFromDisk => NoBoot::FromDisk,
            Withheld::Refused(refusal) => {
                let (_, Some(cause)) = refusal.describe(&key) else {
                    return NoBoot::not_ready();
                };
                let reason = cause.reason;
                self.server.reports.refused(&key, peer, cause);
                NoBoot::Wait(reason)
            }
        })
    }

    async fn url_of(&self, image: &Given<String>) -> Result<String, Unavailable> {
        if image.value.contains("://") {
            return Ok(image.value.clone());
        }
        self.server.assets.named_by(image).await?;
        Ok(script::asset_url(&self.base, &image.value))
    }

    async fn boot_script(&self, offer: Offer, mac: &str, peer: IpAddr) -> Result<String, Withheld> {
        let no_kernel = || Unavailable::new(Reason::AssetUnusable, "no layer gives netboot.kernel");
        let host = offer.inputs.host();
        let settings = host.netboot.as_ref().ok_or_else(no_kernel)?;
        let mut images = Images {
            kernel: self
                .url_of(settings.kernel.as_ref().ok_or_else(no_kernel)?)
                .await?,
            initrds: Vec::new(),
            rootfs: None,
        };
        if let Some(list) = &settings.initrd {
            for (index, value) in list.value.iter().cloned().enumerate() {
                let origin = list.origin.index(index);
                images
                    .initrds
                    .push(self.url_of(&Given { value, origin }).await?);
            }
        }
        if let Some(rootfs) = &settings.rootfs {
            images.rootfs = Some(self.url_of(rootfs).await?);
        }
        // A machine that would be refused its archive is spared the download of the images.
        offer.archive()?;
        let arguments = offer.kernel_arguments(Network)?;
        self.server
            .reports
            .took(&offer.inputs.config, Medium::Script, peer);
        Ok(script::boot(&self.base, mac, &images, &arguments))
    }

    fn count<T>(&self, outcome: &Result<T, NoBoot>, success: MediaResult) {
        self.server.metrics.count_medium(match outcome {
            Ok(_) => success,
            Err(NoBoot::Unknown) => MediaResult::Unknown,
            Err(NoBoot::FromDisk) => MediaResult::FromDisk,
            Err(NoBoot::Wait(_)) => MediaResult::Held,
        });
    }
}

async fn allow(
    State(netboot): State<Arc<Netboot>>,
    Extension(peer): Extension<IpAddr>,
    request: Request,
    next: Next,
) -> Response {
    let allowed = &netboot.options.allow;
    if allowed.is_empty() || allowed.iter().any(|network| network.contains(&peer)) {
        return next.run(request).await;
    }
    netboot.server.metrics.count_medium(MediaResult::Forbidden);
    response::text(
        StatusCode::FORBIDDEN,
        format!("{peer} is not in --netboot-allow"),
    )
}

async fn entry(State(netboot): State<Arc<Netboot>>) -> Response {
    response::text(StatusCode::OK, script::entry(&netboot.base).trim_end())
}

/// Reads the last part of the path, in the spellings of iPXE's `hexhyp` and `hex`.
fn mac_in(uri: &Uri) -> Option<String> {
    let (_, last) = uri.path().rsplit_once('/')?;
    let mac = normal_mac(&percent_decode_str(last).decode_utf8().ok()?);
    is_mac(&mac, 6).then_some(mac)
}

fn not_a_mac() -> Response {
    response::text(
        StatusCode::BAD_REQUEST,
        "end the path in a MAC address, such as 52-54-00-aa-bb-cc",
    )
}

async fn machine_script(
    State(netboot): State<Arc<Netboot>>,
    Extension(peer): Extension<IpAddr>,
    uri: Uri,
) -> Response {
    let Some(mac) = mac_in(&uri) else {
        return not_a_mac();
    };
    let make = async |offer| netboot.boot_script(offer, &mac, peer).await;
    let outcome = netboot.answer(&mac, peer, make).await;
    netboot.count(&outcome, MediaResult::Script);
    let script = outcome.unwrap_or_else(|why| match why {
        NoBoot::Unknown | NoBoot::FromDisk => script::FROM_DISK.into(),
        NoBoot::Wait(reason) => script::wait(&netboot.base, &mac, reason),
    });
    response::text(StatusCode::OK, script.trim_end())
}

async fn archive(
    State(netboot): State<Arc<Netboot>>,
    Extension(peer): Extension<IpAddr>,
    method: Method,
    uri: Uri,
) -> Response {
    let Some(mac) = mac_in(&uri) else {
        return not_a_mac();
    };
    let make = async |offer: Offer| {
        let archive = offer.archive()?;
        if method == Method::GET {
            offer
                .hand_out(&netboot.server, Medium::Archive, peer)
                .await?;
        }
        Ok(archive)
    };
    let outcome = netboot.answer(&mac, peer, make).await;
    netboot.count(&outcome, MediaResult::Archive);
    match outcome {
        Ok(archive) => response::download("application/octet-stream", vec![archive.into()]),
        Err(NoBoot::Unknown | NoBoot::FromDisk) => response::text(
            StatusCode::NOT_FOUND,
            "no machine with this MAC address waits for a network boot",
        ),
        Err(NoBoot::Wait(reason)) => response::text(StatusCode::SERVICE_UNAVAILABLE, reason),
    }
}

async fn asset(State(netboot): State<Arc<Netboot>>, request: Request) -> Response {
    let path = request
        .uri()
        .path()
        .strip_prefix("/assets/")
        .unwrap_or_default();
    let path = percent_decode_str(path).decode_utf8_lossy();
    match netboot.server.assets.find(&path).await {
        Some(file) => assets::send(&file, request).await,
        None => response::text(StatusCode::NOT_FOUND, "there is no such asset"),
    }
}
