//! `kindling rotate-ca` and `ca`

use std::collections::BTreeSet;

use jiff::Timestamp;
use kindling_schemas::kinds::{BootConfig, ConfigMap, Kind, Object, Secret};
use kindling_schemas::{Key, World, names, whole_seconds};
use kindling_secretgen::diagnosis::has_current_pointer;
use kindling_secretgen::{CaUse, OutsideCa, authorities, check_rotation};
use kindling_store::cluster::Scope;
use serde_json::json;

use super::Outcome;
use crate::client::{Client, TargetArgs};
use crate::output::{self, Format, Progress, count};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where the CA is kept
    #[arg(long, env = "KINDLING_SYSTEM_NAMESPACE", default_value = names::SYSTEM_NAMESPACE, value_name = "NS")]
    system_namespace: String,
    #[command(flatten)]
    place: TargetArgs,
}

#[derive(clap::Args)]
pub(crate) struct RotateArgs {
    /// The CA's key has leaked: make no link from it, and replace every token. Old pointers stop working
    #[arg(long)]
    compromised: bool,
    /// Wait until every live pointer carries the new CA
    #[arg(long, default_value_t = true, action = clap::ArgAction::Set, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    wait: bool,
    #[command(flatten)]
    ca: Args,
}

#[derive(clap::Args)]
pub(crate) struct ListArgs {
    /// The format to print
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    ca: Args,
}

impl Args {
    fn key(&self) -> Key {
        Key::new(&self.system_namespace, names::CA)
    }

    fn scopes(&self) -> Vec<Scope> {
        let key = self.key();
        let single = [
            (Kind::Secret, key.sibling(names::SERVING_SECRET)),
            (Kind::Secret, key.clone()),
            (Kind::ConfigMap, key),
        ];
        single
            .iter()
            .map(|(kind, key)| Scope::one(*kind, key))
            .chain([Scope::all(Kind::BootConfig, "")])
            .collect()
    }
}

pub(crate) fn rotate(
    RotateArgs {
        compromised,
        wait,
        ca: args,
    }: &RotateArgs,
) -> Outcome {
    args.place.open()?.run(args.scopes(), async |live| {
        let (key, namespace, now) = (
            args.key(),
            &args.system_namespace,
            whole_seconds(Timestamp::now()),
        );
        let certificate = |world: &World| {
            Some(
                world
                    .get::<Secret>(&key)?
                    .body
                    .data
                    .text("tls.crt")?
                    .to_owned(),
            )
        };
        let old = certificate(&live.store.world());
        let before = authorities(&live.store.world(), namespace, now);
        live.write(|world| {
            check_rotation(world, namespace, *compromised, now)?;
            Ok(kindling_secretgen::rotate(
                world,
                namespace,
                *compromised,
                now,
            )?)
        })
        .await?;
        if *compromised {
            let relaunch: BTreeSet<_> = before.iter().flat_map(|ca| &ca.holders).collect();
            output::note(format_args!(
                "{} may be held by a machine that has yet to boot. Launch these again:",
                count(relaunch.len(), "old pointer")
            ));
            output::data(
                relaunch
                    .iter()
                    .map(|key| format!("{key}\n"))
                    .collect::<String>(),
            )?;
        }
        let published = |world: &World| {
            Some(
                world
                    .get::<ConfigMap>(&key)?
                    .body
                    .data
                    .text(names::CA_BUNDLE_KEY)?
                    .to_owned(),
            )
        };
        live.until(|world| certificate(world) != old && published(world) == certificate(world))
            .await?;
        let new = authorities(&live.store.world(), namespace, now)
            .into_iter()
            .next()
            .map(|ca| ca.sha256)
            .unwrap_or_default();
        if *wait {
            follow_pointers(live, &before, &new).await?;
        }
        output::note(format_args!(
            "The CA is now {new:.12}. `kindling ca` shows who may still hold an older one."
        ));
        Ok(())
    })
}

/// Waits until the pointers of the CAs from `before` have been rewritten.
async fn follow_pointers(live: &Client, before: &[CaUse], new: &str) -> anyhow::Result<()> {
    // On a cluster, a CA that is not on record may be another installation's.
    let ours = before
        .iter()
        .filter(|ca| ca.not_after.is_some() || !live.is_cluster());
    let holders = BTreeSet::from_iter(ours.flat_map(|ca| &ca.holders));
    let namespaces = BTreeSet::from_iter(holders.iter().map(|key| &*key.namespace));
    let scopes = namespaces
        .into_iter()
        .map(|namespace| Scope::all(Kind::Secret, namespace));
    let secrets = match live.also(scopes.collect()).await {
        Ok(secrets) => secrets,
        Err(why) => {
            output::note(format_args!(
                "The pointers are being rewritten, but cannot be followed: {why}"
            ));
            return Ok(());
        }
    };
    let progress = Progress::new("Rewriting pointers", holders.len());
    let left = || {
        let stale = Vec::from_iter(
            holders
                .iter()
                .filter(|key| is_stale(&secrets.world(), key, new)),
        );
        stale
            .into_iter()
            .filter_map(|key| live.store.world().get::<BootConfig>(key))
            .filter(|config| has_current_pointer(&config.body))
            .count()
    };
    Client::until_none(|| {
        let left = left();
        progress.report(left);
        left
    })
    .await
}

fn is_stale(world: &World, boot_config: &Key, ca: &str) -> bool {
    world
        .get::<Secret>(&boot_config.sibling(&names::secret_name(&boot_config.name)))
        .is_some_and(|secret| {
            secret.meta.annotation(names::TOKEN_ENDED).is_none()
                && secret
                    .meta
                    .annotation(names::CA_SHA256)
                    .is_some_and(|old| old != ca)
        })
}

pub(crate) fn list(ListArgs { output, ca: args }: &ListArgs) -> Outcome {
    args.place.open()?.run(args.scopes(), async |live| {
        let uses = authorities(&live.store.world(), &args.system_namespace, Timestamp::now());
        anyhow::ensure!(
            !uses.is_empty(),
            "there is no CA in namespace {}, and no live token",
            args.system_namespace
        );
        let mut rows = vec![["SHA-256", "STATE", "EXPIRES", "LIVE TOKENS"].map(String::from).to_vec()];
        let (mut holders, mut items) = (String::new(), Vec::new());
        for ca in &uses {
            let state = if ca.current {
                "current"
            } else if ca.not_after.is_some() {
                "linked"
            } else {
                "other"
            };
            let expires = ca.not_after.map_or("-".into(), |time| time.to_string());
            rows.push(vec![ca.sha256.clone(), state.into(), expires, ca.holders.len().to_string()]);
            let names = Vec::from_iter(ca.holders.iter().map(Key::to_string));
            items.push(
                json!({"sha256": ca.sha256, "state": state, "notAfter": ca.not_after, "holders": names}),
            );
            if !ca.holders.is_empty() {
                holders += &format!("\nIssued under {:.12}:\n", ca.sha256);
                holders.extend(ca.holders.iter().map(|key| format!("  {key}\n")));
            }
        }
        let world = live.store.world();
        let stranded = world.all::<BootConfig>().filter(|config| is_stranded(config));
        let stranded = Vec::from_iter(stranded.map(|config| config.meta.key.to_string()));
        if !stranded.is_empty() {
            holders += "\nStranded, if launched with an older pointer:\n";
            holders.extend(stranded.iter().map(|key| format!("  {key}\n")));
        }
        let mut report = json!({"authorities": items, "stranded": stranded});
        if let Some(outside) = OutsideCa::in_use(&world, &args.system_namespace) {
            output::note(format_args!("Pointers carry an outside CA, from {}.", outside.source));
            report["source"] = outside.source.into();
        }
        Ok(output.print(&report, || output::table(&rows) + &holders)?)
    })
}

/// Whether the controller has found that a live token was issued under a CA that no longer verifies the server.
fn is_stranded(config: &Object<BootConfig>) -> bool {
    let certificate = config.body.status.condition("CertificateValid");
    certificate.is_some_and(|condition| condition.reason == "StaleCA")
}
