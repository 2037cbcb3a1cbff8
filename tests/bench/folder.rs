//! `kindling serve` over a folder that has one file for each machine.

use std::time::{Duration, Instant};
use std::{fs, thread};

use kindling_tests::manifests::{boot_profile, ignition_file, machine_config, pool};
use kindling_tests::{Folder, Process, Run};
use serde_json::{Value, json};

use crate::figures::{Figures, Samples, ratio};
use crate::{usage, worker};

/// No wait is longer, so that a fault ends the run.
const TIMEOUT: Duration = Duration::from_secs(if cfg!(debug_assertions) { 600 } else { 3600 });

/// Measures a folder of this size, one of a tenth, and an idle one of a twenty-fifth.
pub fn serve(figures: &Figures, large: usize, is_full_run: bool) {
    let (window, edits) = if is_full_run { (30, 3) } else { (1, 1) };
    idle(figures, large / 25, Duration::from_secs(window));

    let small = large / 10;
    let before = Served::new(small).starts();
    let mut served = Served::new(large);
    let after = served.starts();
    for (name, after, before) in [
        ("first start", &after[0], &before[0]),
        ("restart", &after[1], &before[1]),
    ] {
        let measure = |what| format!("`serve`, {name}: {what}, {large} machines against {small}");
        figures.row(measure("until ready"), ratio(after.ready, before.ready));
        figures.row(measure("until idle"), ratio(after.idle, before.idle));
        figures.row(measure("CPU"), ratio(after.cpu, before.cpu));
        let (after, before) = (after.peak_mib, before.peak_mib);
        figures.row(
            measure("memory"),
            format!(
                "{:.2} times: {after:.0} MiB against {before:.0} MiB",
                after / before
            ),
        );
    }

    let host = |path: &str| {
        let mut host = worker::host(0);
        host["spec"]["ignition"] = layer(path);
        host
    };
    figures.row(
        format!("`serve`, {large} machines: an edit of one machine, until served"),
        served.edits(edits, "/etc/host", host),
    );
    figures.row(
        format!("`serve`, {large} machines: an edit of the profile of all, until served"),
        served.edits(edits, "/etc/profile", profile),
    );
}

fn idle(figures: &Figures, machines: usize, window: Duration) {
    let served = Served::new(machines);
    let (server, _) = served.start();
    // Each new file is read once more after a few seconds, which belongs to the start.
    thread::sleep(window / 5);
    let (before, start) = (usage::cpu(server.id()), Instant::now());
    thread::sleep(window);
    let share = (usage::cpu(server.id()) - before).div_duration_f64(start.elapsed());
    figures.row(
        format!("`serve`, idle, with {machines} machines"),
        format!("{:.1}% of a core", share * 100.0),
    );
}

fn layer(path: &str) -> Value {
    ignition_file("3.2.0", path, "text")
}

fn profile(path: &str) -> Value {
    boot_profile("all", json!({"selector": {}, "ignition": layer(path)}))
}

/// What one start cost.
struct Start {
    ready: Duration,
    /// By then every machine has been checked, and has its pointer.
    idle: Duration,
    cpu: Duration,
    peak_mib: f64,
}

struct Served {
    /// It comes before `folder`, so that it ends before its files go.
    server: Option<Process>,
    folder: Folder,
    machines: usize,
}

impl Served {
    fn new(machines: usize) -> Self {
        let folder = Folder::empty();
        let config = worker::rendered("rendered-0")["spec"]["config"].take();
        folder.apply(&pool("worker"));
        folder.apply(&machine_config("00", "worker", config));
        folder.apply(&profile("/etc/first"));
        for index in 0..machines {
            folder.apply(&worker::host(index));
        }
        Self {
            server: None,
            folder,
            machines,
        }
    }

    /// Starts with no state folder, and then again with it. The second server is left running.
    fn starts(&mut self) -> [Start; 2] {
        let (mut server, first) = self.start();
        server.kill();
        let (server, second) = self.start();
        self.server = Some(server);
        [first, second]
    }

    fn start(&self) -> (Process, Start) {
        let (folder, start) = (&self.folder, Instant::now());
        let mut server = folder.serve().start();
        // The port is bound before the folder is read, so a request may time out.
        until(&mut server, || {
            let request = folder
                .ca()
                .map(|ca| folder.endpoint.request("/readyz", &ca));
            request.is_some_and(|it| it.expecting(200).is_ok())
        });
        let ready = start.elapsed();
        until(&mut server, || {
            let pointers = fs::read_dir(folder.state.join("pointers/default"));
            // The pool has a pointer too.
            pointers.is_ok_and(|it| it.count() > self.machines)
        });
        usage::until_idle(&[server.id()]);
        let cost = Start {
            ready,
            idle: start.elapsed(),
            cpu: usage::cpu(server.id()),
            peak_mib: usage::peak_mib(server.id()),
        };
        (server, cost)
    }

    /// Saves an object that writes a new path each time, and times how long the first machine's config lacks it.
    fn edits(&mut self, count: usize, stem: &str, object: impl Fn(&str) -> Value) -> Samples {
        let server = self.server.as_mut().expect("a running server");
        let request = self.folder.pointer("default", &worker::name(0)).request();
        let mut samples = Samples::default();
        for round in 0..count {
            usage::until_idle(&[server.id()]);
            let (path, start) = (format!("{stem}-edit-{round}"), Instant::now());
            self.folder.apply(&object(&path));
            until(server, || {
                (request.expecting(200)).is_ok_and(|it| it.text().contains(&path))
            });
            samples.add(start.elapsed());
        }
        samples
    }
}

/// The harness polls more coarsely, which would round the times up, and gives up sooner than a large folder starts.
fn until(server: &mut Process, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(
            server.is_running() && start.elapsed() < TIMEOUT,
            "{}",
            server.log()
        );
        thread::sleep((start.elapsed() / 50).max(Duration::from_millis(20)));
    }
}
