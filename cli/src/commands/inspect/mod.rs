//! `kindling inspect` reads objects and asks the server, and prints the diagnosis that follows from them.

mod fleet;
mod gather;
mod inspector;
mod print;
mod probe;
mod report;
mod wait;

use std::time::Duration;

use anyhow::ensure;
use itertools::Itertools;
use kindling_schemas::kinds::Kind;
use kindling_schemas::names;
use serde_json::json;

use self::fleet::Fleet;
use self::inspector::Inspector;
use self::probe::ProbeArgs;
use super::Outcome;
use crate::daemon::duration;
use crate::name::{Name, NotFound, Takes};
use crate::output::{Format, Reported};
use crate::selection::{Query, Selection};
use crate::snapshot::Snapshot;
use crate::{cluster, output};

#[derive(clap::Args)]
#[command(mut_arg("names", |names| names.help(
    "Machines, BootConfigs or Secrets, each as NAME, NS/NAME or KIND/NAME, or all after one KIND. With no name, the \
     fleet is summed up"
)))]
pub(crate) struct Args {
    /// The format to print. In a summary, wide adds a row for each machine
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// First follow the machines until they have booted or joined. Exit with 1 if one is stuck
    #[arg(long)]
    wait: bool,
    /// Give up waiting after this long, and exit with 1
    #[arg(long, value_name = "DURATION", requires = "wait", value_parser = duration::<1>)]
    timeout: Option<Duration>,
    #[command(flatten)]
    probe: ProbeArgs,
    /// Where servers list the unknown hosts that asked for a network boot
    #[arg(long, env = "KINDLING_SYSTEM_NAMESPACE", default_value = names::SYSTEM_NAMESPACE, value_name = "NS", value_parser = cluster::namespace)]
    system_namespace: String,
    #[command(flatten)]
    selection: Selection,
}

pub(crate) fn run(args: &Args) -> Outcome {
    let have_booted = !args.wait || wait::follow(&args.selection, &args.probe, args.timeout)?;
    let session = args.selection.target.open()?;
    let snapshot = Snapshot::of(&session)?;
    let query = args.selection.query(&snapshot, Takes::Anything)?;
    let mut inspector = Inspector::new(snapshot, &args.probe);
    match query {
        Query::Named(names) => print_reports(args, &mut inspector, &names)?,
        Query::Listed(kinds) => print_summary(args, &mut inspector, &kinds)?,
    }
    ensure!(have_booted, Reported);
    Ok(())
}

/// As kubectl does, it goes on after a name that is not found, and then fails.
fn print_reports(args: &Args, inspector: &mut Inspector, names: &[Name]) -> Outcome {
    let (mut reports, mut errors) = (Vec::new(), Vec::new());
    for name in names {
        match inspector.report(name) {
            Ok(report) => reports.push(report),
            Err(error) if error.is::<NotFound>() => {
                reports.extend(inspector.report_of_deleted(name));
                errors.push(error);
            }
            Err(error) => return Err(error),
        }
    }
    let text = || reports.iter().map(print::report).join("\n");
    if names.len() > 1 {
        args.output.print(&json!({"items": reports}), text)?;
    } else if let Some(report) = reports.first() {
        args.output.print(report, text)?;
    }
    for error in &errors {
        output::fail(error);
    }
    ensure!(errors.is_empty(), Reported);
    Ok(())
}

fn print_summary(args: &Args, inspector: &mut Inspector, kinds: &[Kind]) -> Outcome {
    let snapshot = &mut inspector.snapshot;
    let namespace = args.selection.namespace(snapshot.session);
    let keys = args.selection.list_boot_configs(snapshot, kinds)?;
    let configs = gather::fleet(snapshot, &keys)?;
    let mut fleet = Fleet::build(&configs, &snapshot.world, |url| args.probe.ask(url));
    fleet.unknown_hosts = gather::unknown_hosts(snapshot, &args.system_namespace)?;
    // The labels of a deleted Machine are not known.
    if !args.selection.has_selector() {
        fleet.note_deleted(&gather::deleted_machines(snapshot, namespace)?);
    }
    let is_wide = args.output == Format::Wide;
    args.output
        .print(&fleet, || print::fleet(&fleet, namespace, is_wide))
}
