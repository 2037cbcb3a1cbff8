//! The benchmark behind `docs/performance.md`. `scripts/bench` runs it.
//!
//! Under `cargo test` it runs with a handful of machines, which shows only that it still works.

mod check;
mod cluster_api;
mod control;
mod downloads;
mod figures;
mod fleet;
mod folder;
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
    /// Measure only these parts
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    /// The size of the folder for `serve`. It is also measured at a tenth of that, and idle at a twenty-fifth
    #[arg(
        long,
        default_value_t = 25,
        default_value_if("bench", "true", "50000"),
        hide_default_value = true
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(25..=60_000))]
    folder_machines: u32,
    /// From `cargo bench`.
    #[arg(long, hide = true)]
    bench: bool,
    /// From `cargo test`, which passes its filters on.
    #[arg(hide = true, allow_hyphen_values = true)]
    filters: Vec<String>,
}

#[derive(Clone, PartialEq, clap::ValueEnum)]
enum Part {
    Downloads,
    Check,
    Folder,
    ClusterApi,
    Server,
    /// It needs the fleet that `server` leaves, so that part runs too.
    Controller,
}

impl Args {
    fn wants(&self, part: Part) -> bool {
        self.only.is_empty() || self.only.contains(&part)
    }

    /// Returns the size for a real run, or the one that only shows that the benchmark works.
    fn size<T>(&self, real: T, token: T) -> T {
        if self.bench { real } else { token }
    }
}

/// What is compared between the small fleet and the large one.
struct Costs {
    event: Duration,
    server_start: Duration,
    controller_start: Duration,
}

impl Costs {
    fn measure(fleet: &mut Fleet, events: usize) -> Self {
        Self {
            event: fleet.cpu_per_event(events),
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
    let figures = &Figures::begin();
    figures.row("Hardware", usage::hardware());
    if args.wants(Part::Downloads) {
        downloads::isos(figures, args.size(100, 3), args.size(1 << 30, 2 << 20));
        downloads::slow_configs(figures, args.size(60, 3), args.size(6_000_000, 6_000));
    }
    if args.wants(Part::Check) {
        check::growth(figures, args.machines as usize);
    }
    if args.wants(Part::Folder) {
        folder::serve(figures, args.folder_machines as usize, args.bench);
    }
    if args.wants(Part::ClusterApi) {
        cluster_api::events(figures, args.machines as usize);
    }
    if args.wants(Part::Server) || args.wants(Part::Controller) {
        measure_fleet(&args, figures);
    }
}

fn measure_fleet(args: &Args, figures: &Figures) {
    let (large, small) = (args.machines as usize, args.machines as usize / 10);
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
    // Real Ignition takes this config.
    let root = fleet.site.pointer(&worker::name(0)).boot();
    assert_eq!(root.read("/etc/hostname").trim(), worker::hostname(0));
    fleet.until_idle();
    let fetch = fleet.cpu_per_fetch(fleet.server.id(), fleet.fetches.clone());
    let before = Costs::measure(&mut fleet, small);

    fleet.grow_to(large);
    let after = Costs::measure(&mut fleet, small);
    let growth = |name: &str, after, before| {
        let measure = format!("{name}, {large} machines against {small}");
        figures.row(measure, ratio(after, before));
    };
    growth("CPU an event", after.event, before.event);
    growth("Server start-up", after.server_start, before.server_start);
    growth(
        "Controller start-up CPU",
        after.controller_start,
        before.controller_start,
    );
    fleet.pool_edits(figures, args.size(3, 1));
    fleet.site.apply(&worker::profile(&body));
    let cpu = usage::cpu(fleet.controller.id());
    fleet.move_to_profile(5 * small..9 * small, false);
    let cpu = (usage::cpu(fleet.controller.id()) - cpu) / (4 * small) as u32;
    figures.row(
        "Controller CPU to check a machine with the profile",
        format!("{cpu:.2?}"),
    );
    let machines = |first: usize, query: &str| {
        let fetches = fleet.fetches[first * small..][..2 * small].iter();
        Vec::from_iter(fetches.map(|fetch| Fetch {
            path: format!("{}{query}", fetch.path),
            ..fetch.clone()
        }))
    };
    let ways = [
        ("bytes in a pool", machines(1, "")),
        ("bytes in a templated Butane profile", machines(5, "")),
        ("the pool as gzip", machines(3, "?compression=gzip")),
        ("the profile as gzip", machines(7, "?compression=gzip")),
    ];
    let (writes, events) = (fleet.writes(), fleet.events());
    let from_pool = fleet.first_fetches(figures, &ways, &nginx);
    growth("CPU a fetch", from_pool, fetch);
    fleet.until_fetched(9 * small);
    let [writes, events] = [fleet.writes() - writes, fleet.events() - events]
        .map(|count| count as f64 / (8 * small) as f64);
    figures.row(
        "API writes for a first boot",
        format!("{:.2}, and {events:.2} Events", writes - events),
    );

    fleet.move_to_profile(0..large, true);
    fleet.until_fetched(0);
    fleet.restart_server();
    let failed = fleet.storm(
        figures,
        "Kindling, with the profile",
        fleet.fetches.clone(),
        small,
    );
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
            ratio(cpu, from_pool),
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

    assert_eq!(failed, 0, "some fetches failed");
    if !args.wants(Part::Controller) {
        return;
    }

    fleet.machine_to_secret(figures, small / 2);
    fleet.change_of_ca(figures);
    fleet.idle(figures, Duration::from_secs(args.size(70, 1)));
    let peak = usage::peak_mib(fleet.controller.id());
    let start = fleet.restart_controller();
    figures.row(
        "Controller start-up CPU, with the profile",
        format!("{start:.1?}"),
    );
    figures.row(
        "Controller memory",
        format!(
            "{:.0} MiB",
            peak.max(usage::peak_mib(fleet.controller.id()))
        ),
    );
}
