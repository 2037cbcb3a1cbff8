//! What the server counts. Every series is made in advance, so that a fetch only adds to a number.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use kindling_schemas::ignition::Spec;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use crate::certificate::CurrentCertificate;

/// Counters that differ in one label.
pub(crate) type Counters = Family<[(&'static str, &'static str); 1], Counter>;

/// How a request for a config ended.
#[derive(Clone, Copy, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum FetchResult {
    Served(Spec),
    RenderError(Spec),
    NoToken,
    /// A wrong name and a wrong token count as one, or the metrics would tell anyone which names exist.
    Unknown,
    TokenEnded,
    NotApproved,
    UnknownSpec,
    NotReady,
}

impl FetchResult {
    fn all() -> impl Iterator<Item = Self> {
        use FetchResult::*;
        let refusals = [
            NoToken,
            Unknown,
            TokenEnded,
            NotApproved,
            UnknownSpec,
            NotReady,
        ];
        Spec::ALL
            .map(Served)
            .into_iter()
            .chain(Spec::ALL.map(RenderError))
            .chain(refusals)
    }

    fn labels(self) -> [(&'static str, &'static str); 2] {
        let spec = match self {
            Self::Served(spec) | Self::RenderError(spec) => spec.as_str(),
            _ => "none",
        };
        [("result", self.into()), ("spec", spec)]
    }
}

/// How a machine's report ended.
#[derive(Clone, Copy, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum ReportResult {
    Accepted,
    /// A wrong name and a wrong credential count as one.
    Unknown,
    Repeated,
    TooLarge,
    Invalid,
    NotWritten,
}

/// How a request for a boot medium ended.
#[derive(EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum MediaResult {
    Script,
    Archive,
    Iso,
    FromDisk,
    Held,
    Unknown,
    Forbidden,
}

/// Counts requests by how they ended.
pub(crate) struct Metrics {
    fetches: Family<[(&'static str, &'static str); 2], Counter>,
    /// The counters of `fetches`, which are kept here so that counting takes no lock.
    fetch_counters: Vec<(FetchResult, Counter)>,
    fetch_duration: Histogram,
    media: Counters,
    machine_reports: Counters,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let fetches = Family::default();
        Self {
            fetch_counters: FetchResult::all()
                .map(|result| (result, fetches.get_or_create_owned(&result.labels())))
                .collect(),
            fetches,
            fetch_duration: Histogram::new([
                0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1.0, 5.0, 10.0,
            ]),
            media: by_result(MediaResult::iter()),
            machine_reports: by_result(ReportResult::iter()),
        }
    }

    pub(crate) fn register(&self, registry: &mut Registry) {
        registry.register("fetches", "Requests for a config", self.fetches.clone());
        registry.register(
            "fetch_duration_seconds",
            "Time from a request until its config is ready to send",
            self.fetch_duration.clone(),
        );
        registry.register(
            "boot_media_requests",
            "Requests for a script, archive or ISO",
            self.media.clone(),
        );
        registry.register(
            "machine_reports",
            "Reports of a boot or an installation",
            self.machine_reports.clone(),
        );
    }

    pub(crate) fn count_fetch(&self, result: FetchResult, took: Duration) {
        if let Some((_, counter)) = self
            .fetch_counters
            .iter()
            .find(|(known, _)| *known == result)
        {
            counter.inc();
        }
        // Refusals are quick, and a flood of them would hide slow configs.
        if let FetchResult::Served(_) = result {
            self.fetch_duration.observe(took.as_secs_f64());
        }
    }

    pub(crate) fn count_medium(&self, result: MediaResult) {
        self.media.get_or_create(&[("result", result.into())]).inc();
    }

    pub(crate) fn count_report(&self, result: ReportResult) {
        self.machine_reports
            .get_or_create(&[("result", result.into())])
            .inc();
    }
}

/// Returns counters with a series for each of these values of the label `result`.
fn by_result(results: impl Iterator<Item: Into<&'static str>>) -> Counters {
    let counters = Counters::default();
    for result in results {
        counters.get_or_create_owned(&[("result", result.into())]);
    }
    counters
}

/// Reports when the certificate in use expires, and that need not be the one in its Secret or file.
#[derive(Debug)]
pub(crate) struct CertificateExpiry(pub(crate) Arc<CurrentCertificate>);

impl Collector for CertificateExpiry {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Some(time) = self.0.not_after() else {
            return Ok(());
        };
        encoder
            .encode_descriptor(
                "serving_certificate_expiry_timestamp_seconds",
                "When the certificate expires",
                None,
                MetricType::Gauge,
            )?
            .encode_gauge(&time)
    }
}
