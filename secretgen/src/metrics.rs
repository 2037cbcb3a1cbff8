//! The controller's metrics.
//!
//! The fleet's gauges are worked out at each scrape, by every replica. If only the leader gave them, a change
//! of leader would leave a gap, and every pending alert would start again.

use std::fmt;

use jiff::Timestamp;
use kindling_schemas::kinds::Phase;
use kindling_schemas::{ConditionType, Reason};
use kindling_store::Store;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::diagnosis::is_at_rest;
use crate::options::Options;
use crate::pki::{CertificateInputs, accepted_cas};

/// The controller's metrics. Clones share their values.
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
    /// Adds them to a registry, with the gauges that each scrape works out from the store.
    pub fn register(&self, registry: &mut Registry, store: Store, options: Options) {
        registry.register(
            "leader",
            "Whether this controller is the one at work",
            self.leader.clone(),
        );
        let help = "Time from the creation of a Machine, or else a BootConfig, to its Secret";
        registry.register("time_to_secret_seconds", help, self.time_to_secret.clone());
        registry.register_collector(Box::new(FleetCollector { store, options }));
    }

    pub(crate) fn observe_secret(&self, asked: Timestamp) {
        self.time_to_secret.observe(
            Timestamp::now()
                .duration_since(asked)
                .as_secs_f64()
                .max(0.0),
        );
    }
}

const PHASES: [Phase; 6] = [
    Phase::Pending,
    Phase::Issued,
    Phase::Fetched,
    Phase::Booted,
    Phase::Joined,
    Phase::Expired,
];
const CONDITIONS: [ConditionType; 4] = [
    ConditionType::Ready,
    ConditionType::ConfigValid,
    ConditionType::CertificateValid,
    ConditionType::Approved,
];
const STALLS: [Reason; 3] = [
    Reason::NeverFetched,
    Reason::NeverBooted,
    Reason::NeverJoined,
];

/// Counts of BootConfigs. Each array follows the order of its constant.
#[derive(Default)]
struct FleetStats {
    phases: [u64; PHASES.len()],
    unmet: [u64; CONDITIONS.len()],
    stalled: [u64; STALLS.len()],
    cross_signed: u64,
    stranded: u64,
}

impl FleetStats {
    fn count(inputs: &CertificateInputs, options: &Options) -> Self {
        let accepted = accepted_cas(inputs, options, Timestamp::now());
        let mut stats = Self::default();
        for config in &inputs.boot_configs {
            let status = &config.body.status;
            for (count, phase) in stats.phases.iter_mut().zip(PHASES) {
                *count += u64::from(status.phase.unwrap_or(Phase::Pending) == phase);
            }
            for (count, kind) in stats.unmet.iter_mut().zip(CONDITIONS) {
                let unmet = status
                    .condition(kind)
                    .filter(|it| !it.is_true() && !is_at_rest(&config.body, it));
                *count += u64::from(unmet.is_some());
            }
            let stall = status
                .condition(ConditionType::Stalled)
                .filter(|it| it.is_true());
            for (count, reason) in stats.stalled.iter_mut().zip(STALLS) {
                *count += u64::from(stall.is_some_and(|it| it.reason == reason));
            }
            let live = config.body.token.as_ref().filter(|state| state.is_live());
            let (Some(state), Some(bundle)) = (live, &inputs.bundle) else {
                continue;
            };
            let cas = || state.mint.ca.split(',');
            if !cas().any(|ca| accepted.contains(ca)) {
                stats.stranded += 1;
            } else if !cas().any(|ca| {
                bundle
                    .certificates
                    .iter()
                    .any(|current| current.sha256 == ca)
            }) {
                stats.cross_signed += 1;
            }
        }
        stats
    }
}

struct FleetCollector {
    store: Store,
    options: Options,
}

impl fmt::Debug for FleetCollector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FleetCollector")
    }
}

impl Collector for FleetCollector {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        // A replica that is behind gives nothing, or its old figures could outvote the other's.
        let Ok(inputs) = self
            .store
            .synced_world()
            .map(|world| CertificateInputs::gather(&world, &self.options, true))
        else {
            return Ok(());
        };
        let stats = FleetStats::count(&inputs, &self.options);
        let mut gauges = |name, help, label: &str, values: &[String], counts: &[u64]| {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            let mut series = values.iter().zip(counts);
            series.try_for_each(|(value, count)| {
                family
                    .encode_family(&[(label, value.as_str())])?
                    .encode_gauge(count)
            })
        };
        let phases = PHASES.map(|phase| format!("{phase:?}"));
        gauges(
            "boot_configs",
            "BootConfigs",
            "phase",
            &phases,
            &stats.phases,
        )?;
        let help = "BootConfigs with a condition that is False";
        gauges(
            "unmet_conditions",
            help,
            "condition",
            &CONDITIONS.map(String::from),
            &stats.unmet,
        )?;
        let help = "Machines whose next step is overdue";
        gauges(
            "stalled_machines",
            help,
            "reason",
            &STALLS.map(String::from),
            &stats.stalled,
        )?;
        let help = "Live tokens that were issued under an earlier CA";
        let states = ["linked", "stranded"].map(String::from);
        gauges(
            "stale_pointers",
            help,
            "state",
            &states,
            &[stats.cross_signed, stats.stranded],
        )?;
        let Some(bundle) = &inputs.bundle else {
            return Ok(());
        };
        let help = "When the last CA that new pointers carry expires";
        encoder
            .encode_descriptor("ca_expiry_timestamp_seconds", help, None, MetricType::Gauge)?
            .encode_gauge(&bundle.not_after().as_second())
    }
}
