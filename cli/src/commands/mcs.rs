//! `kindling mcs`, which is also what runs under the name `machine-config-server`.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::{Arg, ArgAction};
use kindling_mcs::{AnonymousPools, CertificateSource, Options, Server, TlsPolicy};
use kindling_schemas::kinds::Kind;
use kindling_schemas::world::Join;
use kindling_schemas::{Key, unknown_hosts};
use kindling_store::bootstrap::BootstrapFolder;
use kindling_store::{Store, spawn_supervised};

use super::Outcome;
use crate::boot_media::BootMediaArgs;
use crate::cluster::ClusterArgs;
use crate::daemon::{self, ConnectionArgs, DaemonArgs};
use crate::monitor::Monitor;
use crate::output::{self, Usage};
use crate::watched::Daemon;

pub(crate) const OPENSHIFT_NAME: &str = "machine-config-server";

/// Serves Ignition configs, in place of OpenShift's machine-config-server.
#[derive(clap::Parser)]
#[command(name = OPENSHIFT_NAME, version, max_term_width = 110, args = klog_flags())]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    network: Network,
    #[command(flatten)]
    daemon: DaemonArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Serve from a cluster
    Start(Box<Start>),
    /// Serve the control plane from the folder of OpenShift's bootstrap node
    Bootstrap(Bootstrap),
    /// Print the version
    Version,
}

#[derive(clap::Args)]
struct Network {
    /// Where to listen for TLS. Default: all addresses, port 8443, or 22623 as machine-config-server
    #[arg(long, global = true, env = "KINDLING_LISTEN", value_name = "ADDR:PORT")]
    listen: Option<SocketAddr>,
    /// The port for TLS, in place of that of --listen
    #[arg(long, global = true, env = "KINDLING_SECURE_PORT", value_name = "PORT")]
    secure_port: Option<u16>,
    /// A port for plain HTTP, which never serves /boot. Default: none, or 22624 as machine-config-server
    #[arg(
        long,
        global = true,
        env = "KINDLING_INSECURE_PORT",
        value_name = "PORT"
    )]
    insecure_port: Option<u16>,
    /// The serving certificate and its chain, in place of a Secret. It is read again when it changes
    #[arg(long, global = true, env = "KINDLING_CERT", value_name = "FILE")]
    cert: Option<PathBuf>,
    /// The key of --cert
    #[arg(long, global = true, env = "KINDLING_KEY", value_name = "FILE")]
    key: Option<PathBuf>,
    /// The TLS 1.2 ciphers to offer, by their IANA names
    #[arg(
        long,
        global = true,
        env = "KINDLING_TLS_CIPHER_SUITES",
        value_delimiter = ',',
        value_name = "NAMES"
    )]
    tls_cipher_suites: Vec<String>,
    /// VersionTLS12 or VersionTLS13
    #[arg(
        long,
        global = true,
        env = "KINDLING_TLS_MIN_VERSION",
        default_value = "VersionTLS12",
        value_name = "VERSION"
    )]
    tls_min_version: String,
    /// After SIGTERM, how long to go on accepting while /readyz fails, so that a balancer can notice
    #[arg(long, global = true, env = "KINDLING_SHUTDOWN_DELAY", default_value = "0s", value_name = "DURATION", value_parser = daemon::duration::<0>)]
    shutdown_delay: Duration,
    #[command(flatten)]
    connections: ConnectionArgs,
}

#[derive(clap::Args)]
struct Start {
    /// Serve /config/POOL to anyone who can reach the port, with no token. Always on as machine-config-server
    #[arg(long, env = "KINDLING_ANONYMOUS_POOLS")]
    anonymous_pools: bool,
    /// The API server for the kubeconfig of OpenShift nodes. Default: the ControllerConfig's
    #[arg(long, env = "KINDLING_APISERVER_URL", value_name = "URL")]
    apiserver_url: Option<String>,
    /// The token and ca.crt for that kubeconfig. Without this folder, they come from OpenShift's Secret
    #[arg(
        long,
        env = "KINDLING_BOOTSTRAP_TOKEN_DIR",
        default_value = "/etc/mcs/bootstrap-token",
        value_name = "DIR"
    )]
    bootstrap_token_dir: PathBuf,
    /// Whether to read the Secret and the ConfigMap for that kubeconfig. Only OpenShift's pools need them
    #[arg(long, env = "KINDLING_OPENSHIFT_JOIN", default_value_t = true, action = ArgAction::Set, value_name = "BOOL")]
    openshift_join: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    media: BootMediaArgs,
}

#[derive(clap::Args)]
struct Bootstrap {
    /// The folder that `machine-config-controller bootstrap` wrote
    #[arg(
        long,
        env = "KINDLING_SERVER_BASEDIR",
        default_value = "/etc/mcs/bootstrap",
        value_name = "DIR"
    )]
    server_basedir: PathBuf,
    /// The kubeconfig to give to nodes
    #[arg(
        long,
        env = "KINDLING_BOOTSTRAP_KUBECONFIG",
        default_value = "/etc/kubernetes/kubeconfig",
        value_name = "FILE"
    )]
    bootstrap_kubeconfig: PathBuf,
    /// A registry's CA, as a file under the folder. Repeatable
    #[arg(long, env = "KINDLING_BOOTSTRAP_CERTS", value_name = "REGISTRY=FILE", value_parser = registry_ca)]
    bootstrap_certs: Vec<(String, PathBuf)>,
    /// Always on here
    #[arg(long, hide = true)]
    anonymous_pools: bool,
}

/// OpenShift passes klog's flags, so they are accepted and ignored.
fn klog_flags() -> Vec<Arg> {
    let hidden = |name: &'static str| {
        Arg::new(name)
            .long(name)
            .global(true)
            .hide(true)
            .action(ArgAction::Append)
    };
    let values = [
        "payload-version",
        "vmodule",
        "stderrthreshold",
        "log_dir",
        "log_file",
        "log_file_max_size",
        "log_backtrace_at",
    ];
    let switches = [
        "logtostderr",
        "alsologtostderr",
        "add_dir_header",
        "skip_headers",
        "skip_log_headers",
        "one_output",
    ];
    let switch = |name| hidden(name).num_args(0..=1).require_equals(true);
    values
        .map(hidden)
        .into_iter()
        .chain(switches.map(switch))
        .chain([hidden("v").short('v')])
        .collect()
}

fn registry_ca(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=')
        .filter(|(registry, file)| !registry.is_empty() && !file.is_empty())
        .map(|(registry, file)| (registry.into(), file.trim_start_matches('/').into()))
        .ok_or("write it as REGISTRY=FILE")
}

impl Network {
    /// Returns the addresses for TLS and for plain HTTP.
    fn addresses(&self, drop_in: bool) -> (SocketAddr, Option<SocketAddr>) {
        let everywhere = || {
            let has_ipv6 = std::net::UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)).is_ok();
            if has_ipv6 {
                IpAddr::from(Ipv6Addr::UNSPECIFIED)
            } else {
                Ipv4Addr::UNSPECIFIED.into()
            }
        };
        let ip = self.listen.map_or_else(everywhere, |address| address.ip());
        let port = self
            .secure_port
            .or(self.listen.map(|address| address.port()));
        let plain = self.insecure_port.or(drop_in.then_some(22624));
        (
            (ip, port.unwrap_or(if drop_in { 22623 } else { 8443 })).into(),
            plain.map(|port| (ip, port).into()),
        )
    }

    fn files(&self) -> CertificateSource {
        CertificateSource::Files {
            certificate: self.cert.clone().unwrap_or("/etc/ssl/mcs/tls.crt".into()),
            key: self.key.clone().unwrap_or("/etc/ssl/mcs/tls.key".into()),
        }
    }
}

/// Handing each packet from thread to thread costs more than a second thread gains. Rendering has its own.
fn runtime() -> tokio::runtime::Builder {
    tokio::runtime::Builder::new_current_thread()
}

/// `drop_in` brings the defaults of OpenShift's server.
pub(crate) fn run(
    Args {
        command,
        network,
        daemon,
    }: Args,
    drop_in: bool,
) -> Outcome {
    let (listen, plain_listen) = network.addresses(drop_in);
    let bind = |monitor: &Monitor, certificate, tls, pools| {
        let server = Server::bind(Options {
            listen,
            plain_listen,
            door: monitor.connections.for_server(network.connections.limit()),
            certificate,
            tls,
            pools,
            shutdown_delay: network.shutdown_delay,
        })?;
        tracing::info!("listening on https://{}", server.address());
        anyhow::Ok(server)
    };
    match command {
        Command::Version => output::data(concat!("kindling ", env!("CARGO_PKG_VERSION"), "\n")),
        Command::Bootstrap(args) => daemon::run(&daemon, runtime(), async |stop, monitor| {
            let kubeconfig = args.bootstrap_kubeconfig;
            ensure!(
                kubeconfig.exists(),
                "--bootstrap-kubeconfig: {} does not exist",
                kubeconfig.display()
            );
            let folder = BootstrapFolder {
                base: args.server_basedir,
                kubeconfig,
                registry_cas: args.bootstrap_certs,
            };
            let tls = TlsPolicy::of_profile(&folder.tls_profile()?);
            let server = bind(
                monitor,
                network.files(),
                tls,
                AnonymousPools::Bootstrap(folder),
            )?;
            monitor.run_server(server, Store::empty(), stop).await
        }),
        Command::Start(args) => {
            let from_files = network.cert.is_some() || network.key.is_some();
            if from_files
                && (args.cluster.tls_secret.is_some()
                    || !drop_in && network.cert.is_some() != network.key.is_some())
            {
                bail!(Usage("give both --cert and --key, or --tls-secret".into()));
            }
            let certificate = if from_files || drop_in && args.cluster.tls_secret.is_none() {
                network.files()
            } else {
                CertificateSource::Secret(args.cluster.serving_secret())
            };
            daemon::run(&daemon, runtime(), async |stop, monitor| {
                let tls = TlsPolicy::new(&network.tls_cipher_suites, &network.tls_min_version);
                let pools = if drop_in || args.anonymous_pools {
                    AnonymousPools::FromStore
                } else {
                    AnonymousPools::Off
                };
                let system_namespace = &args.cluster.system_namespace;
                let media = args
                    .media
                    .options(&network.connections, monitor, system_namespace)?;
                let server =
                    bind(monitor, certificate.clone(), tls, pools)?.with_boot_media(media)?;
                let api_server_url = args.apiserver_url.filter(|url| !url.is_empty());
                let folder = args.bootstrap_token_dir;
                let unreadable = format!(
                    "--bootstrap-token-dir: cannot read the files in {}",
                    folder.display()
                );
                let read = move || {
                    Ok(Join::Cluster {
                        api_server_url: api_server_url.clone(),
                        mounted: mounted_token(&folder)?,
                    })
                };
                let join = read().context(unreadable)?;
                let mut plan = args.cluster.plan(Daemon::Server)?;
                plan.drop_in = drop_in;
                plan.boot_media = args.media.is_on();
                if let CertificateSource::Secret(secret) = &certificate {
                    plan.require(Kind::Secret, secret);
                }
                if args.media.has_listener() {
                    let key = Key::new(system_namespace, unknown_hosts::CONFIG_MAP);
                    plan.add_if_allowed(Kind::ConfigMap, &key);
                }
                if args.openshift_join && !plan.pool_namespaces.is_empty() {
                    // Only OpenShift's own pools need these, and they say so when one is missing.
                    for (kind, key) in join.objects() {
                        plan.add_if_allowed(kind, &key);
                    }
                }
                let store = args.cluster.watch(&plan, join.clone()).await?;
                spawn_supervised(
                    "reads the bootstrap token",
                    follow_token(store.clone(), join, read),
                );
                monitor.run_server(server, store, stop).await
            })
        }
    }
}

/// A file that cannot be opened, as when descriptors run out, must not pass for one that is absent.
fn mounted_token(folder: &Path) -> io::Result<Option<(Vec<u8>, Vec<u8>)>> {
    let read = |name| match std::fs::read(folder.join(name)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    };
    let Some(token) = read("token")? else {
        return Ok(None);
    };
    Ok(Some((token, read("ca.crt")?.unwrap_or_default())))
}

/// The kubelet replaces a mounted token while the pod runs.
async fn follow_token(store: Store, mut known: Join, read: impl Fn() -> io::Result<Join>) {
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        if let Ok(join) = read()
            && join != known
        {
            store.set_join(join.clone());
            known = join;
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn ports(line: &str, drop_in: bool) -> (u16, Option<u16>) {
        let (secure, plain) = Args::try_parse_from(line.split(' '))
            .unwrap()
            .network
            .addresses(drop_in);
        assert!(secure.ip().is_unspecified());
        (secure.port(), plain.map(|address| address.port()))
    }

    #[test]
    fn only_openshifts_name_brings_openshifts_ports() {
        assert_eq!(ports("x start", true), (22623, Some(22624)));
        assert_eq!(ports("x start", false), (8443, None));
        assert_eq!(
            ports(
                "x --v=2 --secure-port 1 bootstrap --logtostderr --insecure-port=2",
                false
            ),
            (1, Some(2))
        );
    }
}
