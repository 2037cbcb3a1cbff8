//! `kindling inspect`

mod diagnose;
mod fleet;
mod gather;
mod held;
mod mask;
mod pointer;
mod print;
mod probe;
mod story;

use std::process::ExitCode;

use jiff::Timestamp;
use kindling_schemas::kinds::{BootConfig, Kind};
use kindling_store::cluster::Scope;

use self::gather::Name;
use super::Outcome;
use crate::live::{Namespaces, Place};
use crate::output::Format;
use crate::view::View;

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
    namespaces: Namespaces,
    #[command(flatten)]
    place: Place,
}

pub(crate) fn run(args: &Args) -> Outcome {
    let session = args.place.open()?;
    let mut view = View::of(&session)?;
    if let Some(name) = &args.name {
        let key = args.namespaces.key(&name.rest, session.namespace());
        let mut facts = gather::facts(&mut view, name.kinds, &key)?;
        let server = facts
            .pointer
            .as_ref()
            .and_then(|pointer| pointer.server.as_ref());
        facts.probe = server
            .filter(|_| !args.no_probe)
            .map(|url| probe::ask(url, args.connect.as_deref()));
        let story = story::tell(&facts, Timestamp::now());
        args.output.print(&story, || print::story(&story))?;
    } else {
        let namespace = args.namespaces.or(session.namespace());
        view.read([Scope::all(Kind::BootConfig, namespace)])?;
        view.require(&[Kind::BootConfig])?;
        let ca = super::ca::in_new_pointers(&mut view, namespace)?;
        let configs = view.world.all::<BootConfig>();
        let mut fleet = fleet::sum_up(
            configs.filter(|it| namespace.is_empty() || *it.meta.key.namespace == *namespace),
            ca,
        );
        if !args.no_probe
            && let Some(url) = gather::fleet_server(&mut view, namespace)?
        {
            fleet.findings = match probe::ask(&url, args.connect.as_deref()) {
                Ok(answer) => diagnose::holds(&answer, None),
                Err(why) => vec![diagnose::unreachable(&why)],
            };
        }
        args.output
            .print(&fleet, || print::fleet(&fleet, namespace))?;
    }
    Ok(ExitCode::SUCCESS)
}
