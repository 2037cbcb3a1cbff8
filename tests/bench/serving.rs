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

    /// Each round is the first boot of its machines.
    pub fn rounds(&self, machines: &[Fetch], size: usize, nginx: &Peer) -> [Samples; 2] {
        let mut samples = [Samples::default(), Samples::default()];
        for round in machines.chunks(size) {
            samples[0].add(self.cpu_per_fetch(self.server.id(), round.to_vec()));
            samples[1].add(
                self.cpu_per_fetch(nginx.process.id(), vec![nginx.fetch.clone(); round.len()]),
            );
        }
        samples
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

    /// From the request that edits the pool to the end of the first body that shows it. Returns the CPU
    /// time that the server then spends on each machine that is waiting to boot.
    pub fn pool_edits(&self, figures: &Figures, edits: usize, waiting: usize) -> Duration {
        let (mut samples, mut writes, mut rendering) = (Samples::default(), 0, Samples::default());
        for edit in 1..=edits {
            let name = format!("rendered-{edit}");
            self.site.apply(&worker::rendered(&name));
            self.until_idle();
            let (marker, before) = (format!("data:,{name}"), self.writes());
            let has_it = |index: usize| {
                String::from_utf8_lossy(&self.body_of(&self.fetches[index])).contains(&marker)
            };
            let (cpu, start) = (usage::cpu(self.server.id()), Instant::now());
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
            rendering.add((usage::cpu(self.server.id()) - cpu) / waiting as u32);
        }
        figures.row(
            "Server CPU to render one waiting machine ahead of its fetch",
            &rendering,
        );
        figures.row(
            "A pool edit, until it is served",
            format!(
                "at most {:.0?} in {edits} edits; {writes} API writes beside the edits",
                samples.quantile(1.0)
            ),
        );
        rendering.median()
    }
}
