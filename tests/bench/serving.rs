//! The measures of the server.

use std::time::{Duration, Instant};

use kindling_tests::kind::POOL;
use serde_json::json;

use crate::figures::{Figures, Samples};
use crate::fleet::Fleet;
use crate::load::{Fetch, Outcome};
use crate::peers::Peer;
use crate::{usage, worker};

/// Without it, a GET is not reported as a machine's fetch.
const PROBE: &str = "probe";
const STEADY: usize = 16;
const ROUNDS: usize = 5;

impl Fleet {
    pub fn body_of(&self, fetch: &Fetch) -> Vec<u8> {
        self.runtime
            .block_on(self.client().get(fetch, PROBE))
            .expect("a config")
            .0
    }

    fn load(&self, fetches: Vec<Fetch>, at_once: usize) -> Outcome {
        self.runtime.block_on(self.client().run(fetches, at_once))
    }

    /// The CPU time of each fetch, with all that the server does about it afterwards.
    pub fn cpu_per_fetch(&self, server: u32, fetches: Vec<Fetch>) -> Duration {
        let (before, count) = (usage::cpu(server), fetches.len());
        assert_eq!(self.load(fetches, STEADY).failures, [""; 0]);
        self.until_idle();
        (usage::cpu(server) - before) / count as u32
    }

    /// Prints what a first fetch costs in each of these ways, and returns the figure of the first. The ways and nginx
    /// take turns for five rounds, so that a slow minute of the host does not favour any.
    pub fn first_fetches(
        &self,
        figures: &Figures,
        ways: &[(&str, Vec<Fetch>)],
        nginx: &Peer,
    ) -> Duration {
        let size = ways[0].1.len().div_ceil(ROUNDS);
        let mut ours = Vec::from_iter(ways.iter().map(|_| Samples::default()));
        let mut theirs = Samples::default();
        for round in 0..ways[0].1.len().div_ceil(size) {
            for ((_, machines), samples) in ways.iter().zip(&mut ours) {
                let machines = machines.iter().skip(round * size).take(size);
                samples.add(self.cpu_per_fetch(self.server.id(), machines.cloned().collect()));
            }
            theirs.add(self.cpu_per_fetch(nginx.process.id(), vec![nginx.fetch.clone(); 2 * size]));
        }
        figures.row("nginx's CPU a fetch of the plain file", &theirs);
        for ((name, machines), samples) in ways.iter().zip(&ours) {
            let kilobytes = self.body_of(&machines[0]).len() / 1000;
            let times = samples.median().div_duration_f64(theirs.median());
            figures.row(
                format!("Server CPU a first fetch, {name}, {kilobytes} KB"),
                format!("{times:.2} times nginx's: {samples}"),
            );
        }
        ours[0].median()
    }

    pub fn storm(
        &self,
        figures: &Figures,
        name: &str,
        fetches: Vec<Fetch>,
        at_once: usize,
    ) -> usize {
        let count = fetches.len();
        let Outcome {
            failures,
            took,
            slowest_headers,
        } = self.load(fetches, at_once);
        let first = failures
            .first()
            .map(|failure| format!(" ({failure})"))
            .unwrap_or_default();
        figures.row(
            format!("{name}: {count} fetches, {at_once} at once"),
            format!(
                "{} failed{first}; all in {took:.1?}; slowest headers {slowest_headers:.1?}",
                failures.len()
            ),
        );
        failures.len()
    }

    /// From the request that edits the pool to the end of the first body that shows it.
    pub fn pool_edits(&self, figures: &Figures, edits: usize) {
        let (mut samples, mut writes) = (Samples::default(), 0);
        for edit in 1..=edits {
            let name = format!("rendered-{edit}");
            self.site.apply(&worker::rendered(&name));
            self.until_idle();
            let (marker, before) = (format!("data:,{name}"), self.writes());
            let has_it = |index: usize| {
                String::from_utf8_lossy(&self.body_of(&self.fetches[index])).contains(&marker)
            };
            let start = Instant::now();
            self.site.api().patch_status(
                POOL,
                "",
                "worker",
                &json!({"configuration": {"name": name}}),
            );
            while !has_it(self.fetches.len() - edit) {}
            samples.add(start.elapsed());
            assert!(
                (0..self.fetches.len()).step_by(97).all(has_it),
                "every machine has the edit at once"
            );
            self.until_idle();
            writes += self.writes() - before - 1;
        }
        figures.row(
            "A pool edit, until it is served",
            format!(
                "at most {:.0?} in {edits} edits; {writes} API writes beside the edits",
                samples.quantile(1.0)
            ),
        );
    }
}
