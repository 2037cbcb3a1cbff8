//! `kindling secretgen`

use jiff::SignedDuration;
use kindling_mcs::{Acceptor, CertificateSource};
use kindling_schemas::kinds::Kind;
use kindling_schemas::lifetime::duration;
use kindling_schemas::world::Join;
use kindling_schemas::{Key, names};
use kindling_secretgen::{CaSource, Options, ServerUrl};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Outcome;
use crate::cluster::{ClusterArgs, ElectionArgs};
use crate::daemon::{self, DaemonArgs, san};
use crate::outside_certificate;
use crate::watched::{Daemon, WatchPlan};
use crate::webhook::{self, WebhookArgs};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where machines reach the server, such as https://boot.example.com:8443
    #[arg(long, env = "KINDLING_URL")]
    url: ServerUrl,
    /// Put this CA bundle into pointers, and keep no CA or serving certificate
    #[arg(
        long,
        env = "KINDLING_CA_FROM",
        value_name = "configmap|secret/NS/NAME/KEY",
        conflicts_with = "san"
    )]
    ca_from: Option<CaSource>,
    #[command(flatten)]
    controller: ControllerArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    election: ElectionArgs,
    #[command(flatten)]
    webhook: Option<WebhookArgs>,
    #[command(flatten)]
    daemon: DaemonArgs,
}

/// What `secretgen` and `serve` both take.
#[derive(clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ControllerArgs {
    /// Another name or address for the serving certificate. Repeatable
    #[arg(long, env = "KINDLING_SAN", value_delimiter = ',', value_name = "NAME", value_parser = san)]
    san: Vec<String>,
    /// The life of a new CA. It is rotated when a third is left
    #[arg(long, env = "KINDLING_CA_LIFETIME", default_value = "3650d", value_name = "DURATION", value_parser = lifetime)]
    ca_lifetime: SignedDuration,
    /// The life of a new serving certificate. It is renewed when a third is left
    #[arg(long, env = "KINDLING_CERT_LIFETIME", default_value = "365d", value_name = "DURATION", value_parser = lifetime)]
    cert_lifetime: SignedDuration,
    /// How long after a rotation the old CA verifies the server, even with no live token that needs it
    #[arg(long, env = "KINDLING_KEEP_LINKS", default_value = "1h", value_name = "DURATION", value_parser = duration)]
    keep_links: SignedDuration,
    /// How long a machine may take to fetch its config, and then to join, before it is marked as stalled
    #[arg(long, env = "KINDLING_STALL_AFTER", default_value = "20m", value_name = "DURATION", value_parser = duration)]
    stall_after: SignedDuration,
}

impl ControllerArgs {
    pub(crate) fn options(&self, url: ServerUrl) -> Options {
        Options {
            url,
            sans: self.san.clone(),
            ca_from: None,
            system_namespace: names::SYSTEM_NAMESPACE.into(),
            serving_secret: Key::new(names::SYSTEM_NAMESPACE, names::SERVING_SECRET),
            ca_lifetime: self.ca_lifetime,
            cert_lifetime: self.cert_lifetime,
            keep_links: self.keep_links,
            stall_after: self.stall_after,
            webhook: None,
        }
    }

    /// Returns what `serve` leaves in its state folder, so that a command can do its work while it is stopped.
    pub(crate) fn for_state(&self, url: &ServerUrl, has_outside_certificate: bool) -> Value {
        json!({"url": url.to_string(), "controller": self, "outsideCertificate": has_outside_certificate})
    }

    pub(crate) fn of_state(settings: &Value) -> Option<Options> {
        let args = Self::deserialize(&settings["controller"]).ok()?;
        let options = args.options(settings["url"].as_str()?.parse().ok()?);
        Some(if settings["outsideCertificate"] == true {
            outside_certificate::use_in(options)
        } else {
            options
        })
    }
}

/// A certificate with a shorter life would be due for renewal as soon as it was made.
fn lifetime(text: &str) -> Result<SignedDuration, String> {
    let span = duration(text).map_err(|error| error.to_string())?;
    if span.as_secs() < 3 {
        Err("give at least 3s".into())
    } else {
        Ok(span)
    }
}

fn add_single_objects(plan: &mut WatchPlan, options: &Options) {
    let bundle = options.bundle();
    let ca = Key::new(&options.system_namespace, names::CA);
    plan.require(Kind::Secret, &options.serving_secret);
    if options.ca_from.is_none() {
        plan.require(Kind::Secret, &ca);
    } else if (bundle.kind, &bundle.object) != (Kind::ConfigMap, &ca) {
        // It only notes which CA is in use, and a Role from an earlier release does not grant it.
        plan.add_if_allowed(Kind::ConfigMap, &ca);
    }
    plan.require(bundle.kind, &bundle.object);
    if let Some(webhook) = &options.webhook {
        plan.require(Kind::Secret, &options.webhook_secret());
        // A mistake in the webhook's rights must not hold up the Machines that do without it.
        plan.add_if_allowed(Kind::WebhookConfig, &webhook.config);
    }
}

pub(crate) fn run(args: Args) -> Outcome {
    let options = Options {
        ca_from: args.ca_from,
        system_namespace: args.cluster.system_namespace.clone(),
        serving_secret: args.cluster.serving_secret(),
        webhook: args.webhook.as_ref().map(WebhookArgs::options),
        ..args.controller.options(args.url)
    };
    daemon::run(
        &args.daemon,
        tokio::runtime::Builder::new_multi_thread(),
        async |stop, monitor| {
            let mut plan = args.cluster.plan(Daemon::Controller)?;
            add_single_objects(&mut plan, &options);
            let store = args.cluster.watch(&plan, Join::Placeholder).await?;
            tracing::info!("writing pointers to {}", options.url);
            let mut webhook_ready = None;
            if let Some(webhook) = &args.webhook {
                let listener = daemon::bind(webhook.webhook_listen, "--webhook-listen")?;
                let tls = Acceptor::start(
                    CertificateSource::Secret(options.webhook_secret()),
                    store.clone(),
                )?;
                webhook_ready = Some(tls.readiness(&stop));
                let namespaces = plan.namespaces().cloned().collect();
                kindling_store::spawn_supervised(
                    "serves the webhook",
                    webhook::serve(
                        monitor.connections.for_side("webhook"),
                        listener,
                        tls,
                        namespaces,
                    ),
                );
            }
            let metrics = monitor.follow_controller(&store, &options, webhook_ready);
            let work = || {
                kindling_secretgen::run(
                    store.clone(),
                    options.clone(),
                    metrics.clone(),
                    stop.clone(),
                )
            };
            args.election.lead(&args.cluster, &stop, work).await
        },
    )
}
