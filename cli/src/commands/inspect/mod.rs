//! `kindling inspect` reads objects and asks the server, and prints the diagnosis that follows from them.

mod fleet;
mod gather;
mod name;
mod print;
mod probe;
mod report;

use std::process::ExitCode;

use jiff::Timestamp;
use kindling_schemas::names;
use kindling_secretgen::diagnosis::probe_findings;

use self::fleet::Fleet;
use self::name::Name;
use self::report::Report;
use super::Outcome;
use crate::client::{NamespaceArgs, TargetArgs};
use crate::cluster;
use crate::output::Format;
use crate::snapshot::Snapshot;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// KIND is machine, bootconfig or secret; by default, the first of these with that name. With no name, the
    /// fleet is summed up
    #[arg(value_name = "[KIND/][NS/]NAME")]
    name: Option<Name>,
    /// The format to print
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Do not contact the server that the pointer names
    #[arg(long)]
    no_probe: bool,
    /// Reach that server here, such as through a port-forward. Its certificate must still have the pointer's name
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "no_probe")]
    connect: Option<String>,
    /// Where servers list the unknown hosts that asked for a network boot
    #[arg(long, env = "KINDLING_SYSTEM_NAMESPACE", default_value = names::SYSTEM_NAMESPACE, value_name = "NS", value_parser = cluster::namespace)]
    system_namespace: String,
    #[command(flatten)]
    namespaces: NamespaceArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub(crate) fn run(args: &Args) -> Outcome {
    let session = args.target.open()?;
    let mut snapshot = Snapshot::of(&session)?;
    let ask = |url: &_| (!args.no_probe).then(|| probe::ask(url, args.connect.as_deref()));
    if let Some(name) = &args.name {
        let key = args.namespaces.key(&name.rest, session.namespace());
        let mut subject = gather::subject(&mut snapshot, &name.kinds, &key)?;
        subject.seen.probe = subject.seen.server().and_then(ask);
        let report = Report::build(subject, Timestamp::now());
        args.output.print(&report, || print::report(&report))?;
    } else {
        let namespace = args.namespaces.or(session.namespace());
        let configs = gather::fleet(&mut snapshot, namespace)?;
        let mut fleet = Fleet::build(&configs, &snapshot.world);
        fleet.unknown_hosts = gather::unknown_hosts(&mut snapshot, &args.system_namespace)?;
        if let Some(probe) = fleet.server.as_ref().and_then(ask) {
            fleet.findings = probe_findings(&probe, None);
        }
        args.output
            .print(&fleet, || print::fleet(&fleet, namespace))?;
    }
    Ok(ExitCode::SUCCESS)
}
