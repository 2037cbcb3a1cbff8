//! The benchmark behind `docs/performance.md`. `scripts/bench` runs it.
//!
//! Under `cargo test` it runs with a handful of machines, which shows only that it still works.

mod control;
mod figures;
mod fleet;
mod folder;
mod iso;
mod load;
mod peers;
mod serving;
mod usage;
mod worker;
mod writer;

use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;

use crate::figures::{Figures, ratio};
use crate::fleet::Fleet;
use crate::load::Fetch;
use crate::peers::Peer;

#[derive(Parser)]
#[command(name = "scripts/bench")]
struct Args {
    /// The size of the fleet. It is also measured at a tenth of that
    #[arg(
        long,
        default_value_t = 50,
        default_value_if("bench", "true", "10000"),
        hide_default_value = true
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(50..=60_000))]
    machines: u32,
    /// OpenShift's server, to measure beside Kindling
    #[arg(long, value_name = "PATH")]
    machine_config_server: Option<PathBuf>,
    /// Measure only the downloads of ISOs, which need no API server
    #[arg(long)]
    iso_only: bool,
    /// The size of the folder for `serve`. It is also measured at a tenth of that, and idle at a twenty-fifth
    #[arg(
        long,
        default_value_t = 25,
        default_value_if("bench", "true", "50000"),
        hide_default_value = true
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(25..=60_000))]
    folder_machines: u32,
    /// Measure only `serve` over a folder, which needs no API server
    #[arg(long, conflicts_with = "iso_only")]
    folder_only: bool,
    /// From `cargo bench`.
    #[arg(long, hide = true)]
    bench: bool,
    /// From `cargo test`, which passes its filters on.
    #[arg(hide = true, allow_hyphen_values = true)]
    filters: Vec<String>,
}

/// What is compared between the small fleet and the large one.
struct Costs {
    fetch: Duration,
    event: Duration,
    check: Duration,
    server_start: Duration,
    controller_start: Duration,
}

impl Costs {
    fn measure(fleet: &mut Fleet, fetch: Duration, events: usize) -> Self {
        Self {
            fetch,
            event: fleet.cpu_per_event(events),
            check: control::check(fleet.fetches.len()),
            server_start: fleet.restart_server(),
            controller_start: fleet.restart_controller(),
        }
    }
}

fn main() {
    let args = Args::parse();
    if !args.filters.iter().all(|filter| filter == "bench") {
        return;
    }
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let (large, small) = (args.machines as usize, args.machines as usize / 10);
    let figures = &Figures::begin();
    figures.row("Hardware", usage::hardware());

    if !args.iso_only {
        folder::serve(figures, args.folder_machines as usize, args.bench);
    }
    if args.folder_only {
        return;
    }

    let (machines, bytes) = if args.bench {
        (100, 1 << 30)
    } else {
        (3, 2 << 20)
    };
    iso::downloads(figures, machines, bytes);
    if args.iso_only {
        return;
    }

    let mut fleet = Fleet::empty();
    fleet.grow_to(small);
    let body = fleet.body_of(&fleet.fetches[0]);
    let rendered = worker::rendered("rendered-0").to_string().len();
    figures.row(
        "Config",
        format!(
            "{} KB as rendered, {} KB as served",
            rendered / 1000,
            body.len() / 1000
        ),
    );
    let nginx = Peer::nginx(&fleet.site, &body);
    // Real Ignition takes this config. Its fetch also tells the server which spec the pool asks for.
    let root = fleet.site.pointer(&worker::name(0)).boot();
    assert_eq!(root.read("/etc/hostname").trim(), worker::hostname(0));
    fleet.until_idle();
    let [fetch, _] = fleet.rounds(&fleet.fetches, small, &nginx);
    let before = Costs::measure(&mut fleet, fetch.median(), small);

    fleet.grow_to(large);
    let rendering = fleet.pool_edits(figures, if args.bench { 3 } else { 1 }, large - small);
    let [ours, theirs] = fleet.rounds(&fleet.fetches[small..6 * small], small, &nginx);
    fleet.until_fetched(6 * small);
    figures.row(
        "Server CPU a fetch, against nginx",
        ratio(ours.median(), theirs.median()),
    );
    figures.row(
        "The same, with its rendering ahead",
        ratio(ours.median() + rendering, theirs.median()),
    );
    figures.row(
        "The five rounds",
        format!("Kindling {ours}, nginx {theirs}"),
    );
    let gzip = |fetch: &Fetch| Fetch {
        path: format!("{}?compression=gzip", fetch.path),
        ..fetch.clone()
    };
    let size = fleet.body_of(&gzip(&fleet.fetches[0])).len() / 1000;
    let cpu = fleet.cpu_per_fetch(
        fleet.server.id(),
        fleet.fetches[6 * small..7 * small]
            .iter()
            .map(gzip)
            .collect(),
    );
    figures.row(
        format!("As gzip, {size} KB, rendered on request, against nginx's plain"),
        ratio(cpu, theirs.median()),
    );
    figures.row(
        "Server memory so far",
        format!("{:.0} MiB", usage::peak_mib(fleet.server.id())),
    );

    fleet.rearm();
    fleet.restart_server();
    let failed = fleet.storm(figures, "Kindling", fleet.fetches.clone(), small);
    fleet.until_fetched(large - failed);
    figures.row(
        "Server memory in that storm",
        format!("{:.0} MiB", usage::peak_mib(fleet.server.id())),
    );
    fleet.storm(figures, "nginx", vec![nginx.fetch.clone(); small], small);
    if let Some(binary) = &args.machine_config_server {
        let peer = Peer::machine_config_server(&fleet.site, binary);
        let cpu = fleet.cpu_per_fetch(peer.process.id(), vec![peer.fetch.clone(); small / 5]);
        figures.row(
            "machine-config-server's CPU a fetch, against Kindling",
            ratio(cpu, ours.median()),
        );
        fleet.storm(
            figures,
            "machine-config-server",
            vec![peer.fetch.clone(); small],
            small,
        );
        figures.row(
            "Its memory in that storm",
            format!("{:.0} MiB", usage::peak_mib(peer.process.id())),
        );
    }

    fleet.machine_to_secret(figures, small / 2);
    fleet.change_of_ca(figures);
    fleet.idle(
        figures,
        Duration::from_secs(if args.bench { 70 } else { 1 }),
    );
    let peak = usage::peak_mib(fleet.controller.id());
    let after = Costs::measure(&mut fleet, ours.median(), small);
    figures.row(
        "Controller memory",
        format!(
            "{:.0} MiB",
            peak.max(usage::peak_mib(fleet.controller.id()))
        ),
    );
    for (name, after, before) in [
        ("CPU a fetch", after.fetch, before.fetch),
        ("CPU an event", after.event, before.event),
        ("`check`", after.check, before.check),
        ("Server start-up", after.server_start, before.server_start),
        (
            "Controller start-up CPU",
            after.controller_start,
            before.controller_start,
        ),
    ] {
        figures.row(
            format!("{name}, {large} machines against {small}"),
            ratio(after, before),
        );
    }
    assert_eq!(failed, 0, "some fetches failed");
}
