//! `kindling secretgen`

use std::net::IpAddr;

use kindling_schemas::kinds::Kind;
use kindling_schemas::{Key, names};
use kindling_secretgen::{CaSource, Options, ServerUrl};

use super::Outcome;
use crate::cluster::{ClusterArgs, Role};
use crate::daemon::{self, DaemonArgs};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where machines reach the server, such as https://boot.example.com:8443
    #[arg(long, env = "KINDLING_URL")]
    url: ServerUrl,
    /// Another name or address for the serving certificate. Repeatable
    #[arg(long, env = "KINDLING_SAN", value_delimiter = ',', value_name = "NAME", value_parser = san)]
    san: Vec<String>,
    /// Put this CA bundle into pointers, and keep no CA or serving certificate
    #[arg(
        long,
        env = "KINDLING_CA_FROM",
        value_name = "configmap|secret/NS/NAME/KEY",
        conflicts_with = "san"
    )]
    ca_from: Option<CaSource>,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    daemon: DaemonArgs,
}

pub(crate) fn run(args: Args) -> Outcome {
    let options = Options {
        url: args.url,
        sans: args.san,
        ca_from: args.ca_from,
        system_namespace: args.cluster.system_namespace.clone(),
        serving_secret: args.cluster.serving_secret(),
    };
    let bundle = options.bundle();
    let mut single = vec![(bundle.kind, bundle.object), (Kind::Secret, options.serving_secret.clone())];
    if options.ca_from.is_none() {
        single.push((Kind::Secret, Key::new(&options.system_namespace, names::CA)));
    }
    daemon::run(&args.daemon, async |stop| {
        let store = args.cluster.watch(Role::Controller, &single).await?;
        tracing::info!("writing pointers to {}", options.url);
        kindling_secretgen::run(store, options, stop).await;
        Ok(())
    })
}

/// In the form in which it is read back from a certificate.
pub(crate) fn san(text: &str) -> Result<String, &'static str> {
    let name =
        text.parse::<IpAddr>().map_or_else(|_| text.to_ascii_lowercase(), |address| address.to_string());
    let valid =
        name.parse::<IpAddr>().is_ok() || names::is_object_name(name.strip_prefix("*.").unwrap_or(&name));
    valid.then_some(name).ok_or("give a DNS name or an IP address, with no scheme or port")
}
