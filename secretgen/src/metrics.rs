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
use strum::VariantArray;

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

const CONDITIONS: [ConditionType; 4] = [
    ConditionType::Ready,
    ConditionType::ConfigValid,
    ConditionType::CertificateValid,
    ConditionType::Approved,
];

/// Counts the live tokens of an earlier CA: those whose CA still verifies the server, and those whose CA does not.
fn count_stale_pointers(inputs: &CertificateInputs, options: &Options) -> (usize, usize) {
    let Some(bundle) = &inputs.bundle else {
        return (0, 0);
    };
    let accepted = accepted_cas(inputs, options, Timestamp::now());
    let is_current = |ca| bundle.certificates.iter().any(|it| it.sha256 == ca);
    let (mut cross_signed, mut stranded) = (0, 0);
    for state in inputs
        .boot_configs
        .iter()
        .filter_map(|it| it.body.live_token())
    {
        let cas = || state.mint.ca.split(',');
        if !cas().any(|ca| accepted.contains(ca)) {
            stranded += 1;
        } else if !cas().any(is_current) {
            cross_signed += 1;
        }
    }
    (cross_signed, stranded)
}

#[derive(derive_more::Debug)]
#[debug("FleetCollector")]
struct FleetCollector {
    store: Store,
    options: Options,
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
        let configs = || inputs.boot_configs.iter().map(|config| &config.body);
        let mut gauges = |name, help, label: &str, series: &[(String, usize)]| {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            series.iter().try_for_each(|(value, count)| {
                family
                    .encode_family(&[(label, value.as_str())])?
                    .encode_gauge(count)
            })
        };

        let phases = Phase::VARIANTS.iter().map(|&phase| {
            let in_phase = configs().filter(|it| it.status.phase() == phase);
            (phase.to_string(), in_phase.count())
        });
        gauges(
            "boot_configs",
            "BootConfigs",
            "phase",
            &Vec::from_iter(phases),
        )?;

        let unmet = CONDITIONS.map(|kind| {
            let unmet = configs().filter(|config| {
                config
                    .status
                    .condition(kind)
                    .is_some_and(|it| !it.is_true() && !is_at_rest(config, it))
            });
            (kind.into(), unmet.count())
        });
        let help = "BootConfigs with a condition that is False";
        gauges("unmet_conditions", help, "condition", &unmet)?;

        let stalled = Reason::OVERDUE.map(|reason| {
            let stalls = configs()
                .filter_map(|config| config.status.condition(ConditionType::Stalled))
                .filter(|it| it.is_true() && it.reason == reason);
            (reason.into(), stalls.count())
        });
        let help = "Machines whose next step is overdue";
        gauges("stalled_machines", help, "reason", &stalled)?;

        let (cross_signed, stranded) = count_stale_pointers(&inputs, &self.options);
        let stale = [
            ("linked".into(), cross_signed),
            ("stranded".into(), stranded),
        ];
        let help = "Live tokens that were issued under an earlier CA";
        gauges("stale_pointers", help, "state", &stale)?;

        let Some(bundle) = &inputs.bundle else {
            return Ok(());
        };
        let help = "When the last CA that new pointers carry expires";
        encoder
            .encode_descriptor("ca_expiry_timestamp_seconds", help, None, MetricType::Gauge)?
            .encode_gauge(&bundle.not_after().as_second())
    }
}
