//! What the server counts. Every series is made in advance, so that a fetch only adds to a number.

use std::fmt;
use std::marker::PhantomData;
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

use crate::certificate::CurrentCertificate;

/// How a request for a config ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
        let (result, spec) = match self {
            Self::Served(spec) => ("served", spec.as_str()),
            Self::RenderError(spec) => ("render_error", spec.as_str()),
            Self::NoToken => ("no_token", "none"),
            Self::Unknown => ("unknown", "none"),
            Self::TokenEnded => ("token_ended", "none"),
            Self::NotApproved => ("not_approved", "none"),
            Self::UnknownSpec => ("unknown_spec", "none"),
            Self::NotReady => ("not_ready", "none"),
        };
        [("result", result), ("spec", spec)]
    }
}

pub(crate) struct Fetches {
    family: Family<[(&'static str, &'static str); 2], Counter>,
    /// The family's counters, which are kept here so that counting takes no lock.
    counters: Vec<(FetchResult, Counter)>,
    duration: Histogram,
}

impl Fetches {
    pub(crate) fn new() -> Self {
        let family = Family::default();
        let counters = FetchResult::all()
            .map(|result| (result, family.get_or_create_owned(&result.labels())))
            .collect();
        let duration = Histogram::new([
            0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1.0, 5.0, 10.0,
        ]);
        Self {
            family,
            counters,
            duration,
        }
    }

    pub(crate) fn register(&self, registry: &mut Registry) {
        registry.register("fetches", "Requests for a config", self.family.clone());
        let help = "Time from a request until its config is ready to send";
        registry.register("fetch_duration_seconds", help, self.duration.clone());
    }

    pub(crate) fn count(&self, result: FetchResult, took: Duration) {
        if let Some((_, counter)) = self.counters.iter().find(|(known, _)| *known == result) {
            counter.inc();
        }
        // Refusals are quick, and a flood of them would hide slow configs.
        if let FetchResult::Served(_) = result {
            self.duration.observe(took.as_secs_f64());
        }
    }
}

/// The values of a counter's label `result`.
pub(crate) trait Outcome: Copy + 'static {
    const ALL: &[Self];

    fn label(self) -> &'static str;
}

/// Counts requests of one sort by how they ended.
pub(crate) struct Outcomes<T>(
    Family<[(&'static str, &'static str); 1], Counter>,
    PhantomData<T>,
);

impl<T: Outcome> Outcomes<T> {
    pub(crate) fn new() -> Self {
        let family = Family::default();
        for outcome in T::ALL {
            family.get_or_create_owned(&[("result", outcome.label())]);
        }
        Self(family, PhantomData)
    }

    pub(crate) fn register(&self, registry: &mut Registry, name: &str, help: &str) {
        registry.register(name, help, self.0.clone());
    }

    pub(crate) fn count(&self, outcome: T) {
        self.0.get_or_create(&[("result", outcome.label())]).inc();
    }
}

/// How a machine's report ended.
#[derive(Clone, Copy)]
pub(crate) enum ReportResult {
    Accepted,
    /// A wrong name and a wrong credential count as one.
    Unknown,
    Repeated,
    TooLarge,
    Invalid,
    NotWritten,
}

impl Outcome for ReportResult {
    const ALL: &[Self] = &[
        Self::Accepted,
        Self::Unknown,
        Self::Repeated,
        Self::TooLarge,
        Self::Invalid,
        Self::NotWritten,
    ];

    fn label(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::Unknown => "unknown",
            Self::Repeated => "repeated",
            Self::TooLarge => "too_large",
            Self::Invalid => "invalid",
            Self::NotWritten => "not_written",
        }
    }
}

/// How a request for a boot medium ended.
#[derive(Clone, Copy)]
pub(crate) enum MediaResult {
    Script,
    Archive,
    Iso,
    FromDisk,
    Held,
    Unknown,
    Forbidden,
}

impl Outcome for MediaResult {
    const ALL: &[Self] = &[
        Self::Script,
        Self::Archive,
        Self::Iso,
        Self::FromDisk,
        Self::Held,
        Self::Unknown,
        Self::Forbidden,
    ];

    fn label(self) -> &'static str {
        match self {
            Self::Script => "script",
            Self::Archive => "archive",
            Self::Iso => "iso",
            Self::FromDisk => "from_disk",
            Self::Held => "held",
            Self::Unknown => "unknown",
            Self::Forbidden => "forbidden",
        }
    }
}

/// Reports when the certificate in use expires, and that need not be the one in its Secret or file.
#[derive(Debug)]
pub(crate) struct CertificateExpiry(pub(crate) Arc<CurrentCertificate>);

impl Collector for CertificateExpiry {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Some(time) = self.0.not_after() else {
            return Ok(());
        };
        let (name, help) = (
            "serving_certificate_expiry_timestamp_seconds",
            "When the certificate expires",
        );
        encoder
            .encode_descriptor(name, help, None, MetricType::Gauge)?
            .encode_gauge(&time)
    }
}
