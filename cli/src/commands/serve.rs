//! `kindling serve`

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use kindling_mcs::{AnonymousPools, CertificateSource, Server, TlsPolicy};
use kindling_schemas::kinds::{BootConfig, Object};
use kindling_schemas::world::Join;
use kindling_schemas::{ConditionType, Key, World, names};
use kindling_secretgen::ServerUrl;
use kindling_store::Store;
use kindling_store::directory::{self, ServedFolder};
use tokio::task::spawn_blocking;

use super::Outcome;
use super::secretgen::ControllerArgs;
use crate::boot_media::BootMediaArgs;
use crate::daemon::{self, ConnectionArgs, DaemonArgs};
use crate::output::{self, Usage, count};
use crate::outside_certificate::{self, OutsideCertificateArgs};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder of manifests. Edits take effect at once
    dir: PathBuf,
    /// Where to keep the CA, the tokens and the pointers. Default: DIR/.kindling
    #[arg(long, env = "KINDLING_STATE", value_name = "DIR")]
    state: Option<PathBuf>,
    /// Where to listen for TLS
    #[arg(
        long,
        env = "KINDLING_LISTEN",
        default_value = "127.0.0.1:8443",
        value_name = "ADDR:PORT"
    )]
    listen: SocketAddr,
    /// Where machines reach the server. Default: the address of --listen
    #[arg(long, env = "KINDLING_URL")]
    url: Option<ServerUrl>,
    /// Serve /config/POOL to anyone who can reach the port, with no token
    #[arg(long, env = "KINDLING_ANONYMOUS_POOLS")]
    anonymous_pools: bool,
    #[command(flatten)]
    certificate: OutsideCertificateArgs,
    #[command(flatten)]
    connections: ConnectionArgs,
    #[command(flatten)]
    controller: ControllerArgs,
    #[command(flatten)]
    media: BootMediaArgs,
    #[command(flatten)]
    daemon: DaemonArgs,
}

pub(crate) fn run(args: Args) -> Outcome {
    if args.url.is_none() && args.listen.ip().is_unspecified() {
        let message = format!(
            "--listen {} names no address for the pointers; add --url https://HOST:PORT",
            args.listen
        );
        bail!(Usage(message));
    }
    let state = args.state.unwrap_or_else(|| args.dir.join(".kindling"));
    args.media.keep_private(&args.dir)?;
    args.media.keep_private(&state)?;
    let outside = args.certificate.open()?;
    let (certificate, ca_file) = match &outside {
        Some(files) => {
            args.media.keep_private(&files.key)?;
            (files.source(), files.ca.clone())
        }
        None => {
            let secret = Key::new(names::SYSTEM_NAMESPACE, names::SERVING_SECRET);
            (CertificateSource::Secret(secret), state.join("ca.crt"))
        }
    };
    daemon::run(
        &args.daemon,
        tokio::runtime::Builder::new_multi_thread(),
        async |stop, monitor| {
            let server = Server::bind(kindling_mcs::Options {
                listen: args.listen,
                certificate,
                plain_listen: None,
                door: monitor.connections.for_server(args.connections.limit()),
                shutdown_delay: Duration::ZERO,
                tls: TlsPolicy::default(),
                pools: if args.anonymous_pools {
                    AnonymousPools::FromStore
                } else {
                    AnonymousPools::Off
                },
            })?;
            let media = args
                .media
                .options(&args.connections, monitor, names::SYSTEM_NAMESPACE)?;
            let server = server.with_boot_media(media)?;
            let url = args
                .url
                .map_or_else(|| format!("https://{}", server.address()).parse(), Ok)?;
            let dir = args.dir.clone();
            let state_dir = state.clone();
            let settings = args.controller.for_state(&url, outside.is_some());
            // Opening blocks, and this task also handles the signals.
            let opening = spawn_blocking(move || ServedFolder::open(&dir, &state_dir, &settings));
            let Some(opened) = stop.run_until_cancelled(opening).await else {
                return Ok(());
            };
            let folder = opened??;
            let store = folder.store.clone();
            store.set_join(Join::Cluster {
                api_server_url: None,
                mounted: None,
            });
            let mut options = args.controller.options(url.clone());
            if let Some(files) = outside {
                files.publish(&store).await?;
                options = outside_certificate::use_in(options);
                let follow = files.follow(store.clone());
                tokio::spawn(stop.clone().run_until_cancelled_owned(follow));
            }
            let serve = monitor.run_server(server, store.clone(), stop.clone());
            let metrics = monitor.follow_controller(&store, &options, None);
            let controller = tokio::spawn(kindling_secretgen::run(
                store.clone(),
                options,
                metrics,
                stop,
            ));
            let greet = async {
                if args.daemon.logs_text() {
                    wait_for_status(&store).await;
                    output::note(greeting(&store.world(), &args.dir, &state, &ca_file, &url));
                }
                std::future::pending().await
            };
            let result = tokio::select! {
                result = async { tokio::try_join!(serve, async { Ok(controller.await?) }) } => result.map(drop),
                never = greet => never,
            };
            let closed = spawn_blocking(|| folder.close()).await?;
            result.and(closed.context("the state folder was removed, and cannot be written back"))
        },
    )
}

/// Waits until the controller has given every BootConfig a Ready condition, or for about six seconds.
async fn wait_for_status(store: &Store) {
    let mut changes = store.subscribe();
    let settled = || {
        store
            .world()
            .all::<BootConfig>()
            .all(|config| config.body.status.condition(ConditionType::Ready).is_some())
    };
    for _ in 0..20 {
        while tokio::time::timeout(Duration::from_millis(300), changes.recv())
            .await
            .is_ok()
        {}
        if settled() || !store.world().load_errors().is_empty() {
            return;
        }
    }
}

/// Returns the table of BootConfigs and the example command that a person sees at the start.
fn greeting(world: &World, dir: &Path, state: &Path, ca_file: &Path, url: &ServerUrl) -> String {
    const SHOWN: usize = 20;
    if let Some(fault) = world.load_errors().first() {
        return format!("\nNothing is served until this is fixed: {fault}\n");
    }
    let configs: Vec<_> = world.all::<BootConfig>().collect();
    let pointer = |key: &Key| state.join(directory::pointer_path(key));
    let failure = |config: &Object<BootConfig>| {
        let failing = |kind| {
            config
                .body
                .status
                .condition(kind)
                .filter(|condition| !condition.is_true())
        };
        failing(ConditionType::Ready)
            .or(failing(ConditionType::ConfigValid))
            .or(failing(ConditionType::CertificateValid))
            .map(|condition| condition.reason.clone())
    };
    let mut rows = vec![["BOOTCONFIG", "POOL", "STATE", "POINTER"].map(String::from)];
    rows.extend(configs.iter().take(SHOWN).map(|config| {
        let key = &config.meta.key;
        [
            key.to_string(),
            config.body.pool().unwrap_or("-").into(),
            failure(config).unwrap_or("Ready".into()),
            pointer(key).display().to_string(),
        ]
    }));
    let mut text = format!(
        "\nServing {} from {} at {url}\n\n",
        count(configs.len(), "BootConfig"),
        dir.display()
    );
    text += &output::table(&rows);
    if configs.len() > SHOWN {
        text += &format!("and {} more\n", configs.len() - SHOWN);
    }
    if configs.iter().any(|config| failure(config).is_some()) {
        text += &format!("\nFor what is wrong, run: kindling check {}\n", quoted(dir));
    }
    let example = configs
        .iter()
        .filter(|config| failure(config).is_none())
        .min_by_key(|config| config.body.is_shared());
    if let Some(key) = example.map(|config| &config.meta.key) {
        text += &format!(
            "\nGive a machine its pointer as its Ignition config. To see what {} would get:\n\n  curl --cacert {} \
             \"{}?token=$(grep -oE '[0-9a-f]{{64}}' {})\"\n",
            key.name,
            quoted(ca_file),
            url.of(key),
            quoted(&pointer(key)),
        );
    }
    text
}

/// Quotes a path as one word for a shell.
pub(super) fn quoted(path: &Path) -> String {
    let text = path.display().to_string();
    let plain = text
        .chars()
        .all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if plain {
        text
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
