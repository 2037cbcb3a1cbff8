//! `kindling rotate-ca` and `ca`

use std::collections::BTreeSet;
use std::fmt::Display;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::kinds::{BootConfig, ConfigMap, Kind, Secret};
use kindling_schemas::{Key, World, names, this_second};
use kindling_secretgen::diagnosis::{has_current_pointer, is_stranded};
use kindling_secretgen::{CaUse, OutsideCa, authorities, check_rotation, secret_key};
use kindling_store::cluster::Scope;
use serde_json::json;

use super::Outcome;
use crate::client::{Client, TargetArgs};
use crate::output::{self, Format, count};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where the CA is kept
    #[arg(long, env = "KINDLING_SYSTEM_NAMESPACE", default_value = names::SYSTEM_NAMESPACE, value_name = "NS")]
    system_namespace: String,
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(clap::Args)]
pub(crate) struct RotateArgs {
    /// The CA's key has leaked: do not cross-sign with it, and replace every token. Old pointers stop working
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
        vec![
            Scope::one(Kind::Secret, &key.sibling(names::SERVING_SECRET)),
            Scope::one(Kind::Secret, &key),
            Scope::one(Kind::ConfigMap, &key),
            Scope::all(Kind::BootConfig, ""),
        ]
    }
}

pub(crate) fn rotate(args: &RotateArgs) -> Outcome {
    let key = args.ca.key();
    let namespace = &args.ca.system_namespace;
    let stored = |world: &World| {
        Some(
            world
                .get::<Secret>(&key)?
                .body
                .data
                .text("tls.crt")?
                .to_owned(),
        )
    };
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
    args.ca
        .target
        .open()?
        .run(args.ca.scopes(), async |client| {
            let now = this_second();
            let old = stored(&client.store.world());
            let before = authorities(&client.store.world(), namespace, now);
            let begin = |world: &World| {
                check_rotation(world, namespace, args.compromised, now)?;
                Ok(kindling_secretgen::rotate(
                    world,
                    namespace,
                    args.compromised,
                    now,
                )?)
            };
            client.write(begin).await?;
            if args.compromised {
                let relaunch: BTreeSet<_> = before.iter().flat_map(|ca| &ca.holders).collect();
                let pointers = count(relaunch.len(), "old pointer");
                output::note(format_args!(
                    "{pointers} may be held by a machine that has yet to boot. Launch these again:"
                ));
                output::data(lines("", relaunch))?;
            }
            client
                .until(|world| stored(world) != old && published(world) == stored(world))
                .await?;
            let after = authorities(&client.store.world(), namespace, now);
            let new = after.first().map_or("", |ca| &ca.sha256);
            if args.wait {
                follow_pointers(client, &before, new).await?;
            }
            output::note(format_args!(
                "The CA is now {new:.12}. `kindling ca` shows who may still hold an older one."
            ));
            Ok(())
        })
}

fn lines(indent: &str, items: impl IntoIterator<Item: Display>) -> String {
    items
        .into_iter()
        .map(|item| format!("{indent}{item}\n"))
        .collect()
}

/// Waits until the pointers of the CAs from `before` have been rewritten.
async fn follow_pointers(client: &Client, before: &[CaUse], new: &str) -> Outcome {
    // On a cluster, a CA that is not on record may be another installation's.
    let ours = before
        .iter()
        .filter(|ca| ca.not_after.is_some() || !client.is_cluster());
    let holders = BTreeSet::from_iter(ours.flat_map(|ca| &ca.holders));
    let namespaces = BTreeSet::from_iter(holders.iter().map(|key| &*key.namespace));
    let scopes = namespaces
        .into_iter()
        .map(|namespace| Scope::all(Kind::Secret, namespace));
    let secrets = match client.also(scopes.collect()).await {
        Ok(secrets) => secrets,
        Err(why) => {
            output::note(format_args!(
                "The pointers are being rewritten, but cannot be followed: {why}"
            ));
            return Ok(());
        }
    };
    let left = || {
        holders
            .iter()
            .filter(|key| is_stale(&secrets.world(), key, new))
            .filter_map(|key| client.store.world().get::<BootConfig>(key))
            .filter(|config| has_current_pointer(&config.body))
            .count()
    };
    // Progress is told at the start, at most once a second, and at the end.
    let total = holders.len();
    let mut last_report = None;
    Client::until_none(|| {
        let left = left();
        let is_due = |(when, before): (Instant, usize)| {
            left != before && (left == 0 || when.elapsed() >= Duration::from_secs(1))
        };
        if total > 0 && last_report.is_none_or(is_due) {
            last_report = Some((Instant::now(), left));
            output::note(format_args!(
                "Rewriting pointers: {} of {total}",
                total - left
            ));
        }
        left
    })
    .await
}

/// Returns whether the Secret of a live token carries another CA than this one.
fn is_stale(world: &World, boot_config: &Key, ca: &str) -> bool {
    world
        .get::<Secret>(&secret_key(boot_config))
        .is_some_and(|secret| {
            !secret.meta.has_annotation(names::TOKEN_ENDED)
                && secret
                    .meta
                    .annotation(names::CA_SHA256)
                    .is_some_and(|old| old != ca)
        })
}

pub(crate) fn list(ListArgs { output, ca: args }: &ListArgs) -> Outcome {
    args.target.open()?.run(args.scopes(), async |client| {
        print_authorities(&client.store.world(), &args.system_namespace, *output)
    })
}

fn print_authorities(world: &World, namespace: &str, format: Format) -> Outcome {
    let uses = authorities(world, namespace, Timestamp::now());
    anyhow::ensure!(
        !uses.is_empty(),
        "there is no CA in namespace {namespace}, and no live token"
    );
    let mut rows = vec![["SHA-256", "STATE", "EXPIRES", "LIVE TOKENS"].map(String::from)];
    let (mut lists, mut items) = (String::new(), Vec::new());
    for ca in &uses {
        let state = match ca.not_after {
            _ if ca.current => "current",
            Some(_) => "linked",
            None => "other",
        };
        // A fingerprint that is not on record comes from a BootConfig, and so may be any text.
        let sha256 = OneLine(&ca.sha256).to_string();
        let holders = Vec::from_iter(ca.holders.iter().map(Key::to_string));
        if !holders.is_empty() {
            lists += &format!("\nIssued under {sha256:.12}:\n{}", lines("  ", &holders));
        }
        let expires = ca.not_after.map_or("-".into(), |time| time.to_string());
        rows.push([sha256, state.into(), expires, holders.len().to_string()]);
        items.push(json!({"sha256": ca.sha256, "state": state, "notAfter": ca.not_after, "holders": holders}));
    }
    let stranded = (world.all::<BootConfig>()).filter(|config| is_stranded(&config.body));
    let stranded = Vec::from_iter(stranded.map(|config| config.meta.key.to_string()));
    if !stranded.is_empty() {
        lists += &format!(
            "\nStranded, if launched with an older pointer:\n{}",
            lines("  ", &stranded)
        );
    }
    let mut report = json!({"authorities": items, "stranded": stranded});
    if let Some(OutsideCa { source, .. }) = OutsideCa::in_use(world, namespace) {
        output::note(format_args!("Pointers carry an outside CA, from {source}."));
        report["source"] = source.into();
    }
    format.print(&report, || output::table(&rows) + &lists)
}
