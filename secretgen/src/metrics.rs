//! The controller's metrics.
//!
//! The fleet's gauges are worked out at each scrape, by every replica. If only the leader gave them, a change
//! of leader would leave a gap, and every pending alert would start again.

use std::fmt;

use jiff::Timestamp;
use kindling_schemas::kinds::{BootConfig, Condition, Kind, Machine, Phase};
use kindling_schemas::{Op, World, Write};
use kindling_store::Store;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::plan::Task;
use crate::{Options, pki};

/// Clones share their values.
#[derive(Clone)]
pub struct Metrics {
    pub(crate) leader: Gauge,
    time_to_secret: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        // Creation times are whole seconds, so finer buckets would say nothing.
        let buckets = [1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0];
        Self {
            leader: Gauge::default(),
            time_to_secret: Histogram::new(buckets),
        }
    }
}

impl Metrics {
    pub fn register(&self, registry: &mut Registry, store: Store, options: Options) {
        registry.register(
            "leader",
            "Whether this controller is the one at work",
            self.leader.clone(),
        );
        let help = "Time from the creation of a Machine, or else a BootConfig, to its Secret";
        registry.register("time_to_secret_seconds", help, self.time_to_secret.clone());
        registry.register_collector(Box::new(Fleet { store, options }));
    }

    pub(crate) fn secret_made(&self, asked: Timestamp) {
        self.time_to_secret.observe(
            Timestamp::now()
                .duration_since(asked)
                .as_secs_f64()
                .max(0.0),
        );
    }
}

/// If these writes make a machine's first Secret, since when it has waited.
pub(crate) fn waiting_since(world: &World, task: &Task, writes: &[Write]) -> Option<Timestamp> {
    let Task::BootConfig(key) = task else {
        return None;
    };
    writes
        .iter()
        .find(|write| write.kind == Kind::Secret && matches!(write.op, Op::Create(_)))?;
    let config = world
        .get::<BootConfig>(key)
        .filter(|config| config.body.token.is_none() && !config.body.is_shared())?;
    world
        .get::<Machine>(key)
        .and_then(|machine| machine.meta.created)
        .or(config.meta.created)
}

const PHASES: [(Phase, &str); 5] = [
    (Phase::Pending, "Pending"),
    (Phase::Issued, "Issued"),
    (Phase::Fetched, "Fetched"),
    (Phase::Joined, "Joined"),
    (Phase::Expired, "Expired"),
];
const CONDITIONS: [&str; 4] = ["Ready", "ConfigValid", "CertificateValid", "Approved"];
const STALLS: [&str; 2] = ["NeverFetched", "NeverJoined"];

#[derive(Default)]
struct Census {
    phases: [u64; PHASES.len()],
    unmet: [u64; CONDITIONS.len()],
    stalled: [u64; STALLS.len()],
    linked: u64,
    stranded: u64,
    ca_expiry: Option<Timestamp>,
}

impl Census {
    /// One pass, which allocates nothing for a machine, since changes wait for it.
    fn take(world: &World, options: &Options) -> Self {
        let (bundle, linked) = (
            pki::read_bundle(options, world),
            pki::linked(options, world, Timestamp::now()),
        );
        let mut census = Self {
            ca_expiry: bundle.as_ref().map(|it| it.not_after()),
            ..Self::default()
        };
        for config in world.all::<BootConfig>() {
            let status = &config.body.status;
            // These can last for ever with nothing wrong. The second is the installer's Secret, left alone.
            let at_rest = |it: &Condition| {
                it.reason == "MachineDeleted"
                    || it.reason == "SecretConflict" && config.body.is_shared()
            };
            for (count, (phase, _)) in census.phases.iter_mut().zip(PHASES) {
                *count += u64::from(status.phase.unwrap_or(Phase::Pending) == phase);
            }
            for (count, kind) in census.unmet.iter_mut().zip(CONDITIONS) {
                *count += u64::from(
                    status
                        .condition(kind)
                        .is_some_and(|it| !it.is_true() && !at_rest(it)),
                );
            }
            let stall = status.condition("Stalled").filter(|it| it.is_true());
            for (count, reason) in census.stalled.iter_mut().zip(STALLS) {
                *count += u64::from(stall.is_some_and(|it| it.reason == reason));
            }
            let live = config
                .body
                .token
                .as_ref()
                .filter(|state| state.is_minted() && state.ended.is_none());
            let (Some(state), Some(bundle)) = (live, &bundle) else {
                continue;
            };
            let carries = |sha256: &String| state.mint.ca.split(',').any(|ca| ca == sha256);
            if !bundle.certificates.iter().any(|ca| carries(&ca.sha256)) {
                *if linked.iter().any(carries) {
                    &mut census.linked
                } else {
                    &mut census.stranded
                } += 1;
            }
        }
        census
    }
}

struct Fleet {
    store: Store,
    options: Options,
}

impl fmt::Debug for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Fleet")
    }
}

impl Collector for Fleet {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        // A replica that is behind gives nothing, or its old figures could outvote the other's.
        let Ok(census) = self
            .store
            .whole_world()
            .map(|world| Census::take(&world, &self.options))
        else {
            return Ok(());
        };
        let mut gauges = |name, help, label: &str, values: &[&str], counts: &[u64]| {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            let mut series = values.iter().zip(counts);
            series.try_for_each(|(value, count)| {
                family
                    .encode_family(&[(label, *value)])?
                    .encode_gauge(count)
            })
        };
        gauges(
            "boot_configs",
            "BootConfigs",
            "phase",
            &PHASES.map(|(_, name)| name),
            &census.phases,
        )?;
        let help = "BootConfigs with a condition that is False";
        gauges(
            "unmet_conditions",
            help,
            "condition",
            &CONDITIONS,
            &census.unmet,
        )?;
        gauges(
            "stalled_machines",
            "Machines whose next step is overdue",
            "reason",
            &STALLS,
            &census.stalled,
        )?;
        let help = "Live tokens that were issued under an earlier CA";
        gauges(
            "stale_pointers",
            help,
            "state",
            &["linked", "stranded"],
            &[census.linked, census.stranded],
        )?;
        let Some(time) = census.ca_expiry else {
            return Ok(());
        };
        let (name, help) = (
            "ca_expiry_timestamp_seconds",
            "When the last CA that new pointers carry expires",
        );
        encoder
            .encode_descriptor(name, help, None, MetricType::Gauge)?
            .encode_gauge(&time.as_second())
    }
}
