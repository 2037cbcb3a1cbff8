//! `kindling inspect` reads objects and asks the server, and prints the diagnosis that follows from them.

mod fleet;
mod gather;
mod name;
mod print;
mod probe;
mod report;

use std::process::ExitCode;

use jiff::Timestamp;
use kindling_secretgen::diagnosis::probe_findings;

use self::fleet::Fleet;
use self::name::Name;
use self::report::Report;
use super::Outcome;
use crate::client::{NamespaceArgs, TargetArgs};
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
        if let Some(probe) = fleet.server.as_ref().and_then(ask) {
            fleet.findings = probe_findings(&probe, None);
        }
        args.output
            .print(&fleet, || print::fleet(&fleet, namespace))?;
    }
    Ok(ExitCode::SUCCESS)
}
