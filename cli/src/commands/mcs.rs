//! `kindling mcs`

use std::net::SocketAddr;
use std::path::PathBuf;

use kindling_mcs::{CertificateSource, Options, Server};
use kindling_schemas::kinds::Kind;

use super::Outcome;
use crate::cluster::ClusterArgs;
use crate::daemon::{self, DaemonArgs};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Serve from a cluster
    Start(StartArgs),
}

#[derive(clap::Args)]
pub(crate) struct StartArgs {
    /// Where to listen for TLS
    #[arg(long, env = "KINDLING_LISTEN", default_value = "0.0.0.0:8443", value_name = "ADDR:PORT")]
    listen: SocketAddr,
    /// The serving certificate and its chain, in place of a Secret. It is read again when it changes
    #[arg(long, env = "KINDLING_CERT", value_name = "FILE", requires = "key", conflicts_with = "tls_secret")]
    cert: Option<PathBuf>,
    /// The key of --cert
    #[arg(long, env = "KINDLING_KEY", value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// Serve /config/POOL to anyone who can reach the port, with no token
    #[arg(long, env = "KINDLING_ANONYMOUS_POOLS")]
    anonymous_pools: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    daemon: DaemonArgs,
}

pub(crate) fn run(Command::Start(args): Command) -> Outcome {
    let (certificate, single) = match args.cert.zip(args.key) {
        Some((certificate, key)) => (CertificateSource::Files { certificate, key }, None),
        None => {
            let secret = args.cluster.serving_secret();
            (CertificateSource::Secret(secret.clone()), Some((Kind::Secret, secret)))
        }
    };
    daemon::run(&args.daemon, async |stop| {
        let server = Server::bind(Options {
            listen: args.listen,
            certificate,
            anonymous_pools: args.anonymous_pools,
        })?;
        let store = args.cluster.watch(&[], single.as_slice()).await?;
        tracing::info!("listening on https://{}", server.address());
        Ok(server.run(store, stop).await?)
    })
}
