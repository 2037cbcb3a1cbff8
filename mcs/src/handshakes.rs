//! Counts and logs failed TLS handshakes. A machine with a wrong clock or CA sends no request, so it
//! shows nowhere else.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use rustls::{AlertDescription as Alert, Error};
use tracing::warn;

use crate::throttle::LogThrottle;

/// The least time between two warnings of one cause. Anyone who can reach the port can fail a handshake.
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// Why a handshake failed: the label of the metric, and the hint for the log.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Cause {
    label: &'static str,
    hint: &'static str,
}

impl Cause {
    /// Go's TLS library, and so Ignition, sends this alert whatever is wrong with a certificate.
    const BAD_CERTIFICATE: Self = Self {
        label: "bad_certificate",
        hint: "the client rejects the certificate; check its clock, and the CA and host name in its pointer",
    };
    const UNKNOWN_CA: Self = Self {
        label: "unknown_ca",
        hint: "the client does not trust the server's CA",
    };
    const EXPIRED: Self = Self {
        label: "certificate_expired",
        hint: "by the client's clock, the certificate has expired or is not yet valid",
    };
    pub(crate) const NO_CERTIFICATE: Self = Self {
        label: "no_certificate",
        hint: "the server has no serving certificate yet",
    };
    const INCOMPATIBLE: Self = Self {
        label: "incompatible",
        hint: "client and server share no TLS version, cipher or protocol",
    };
    const NOT_TLS: Self = Self {
        label: "not_tls",
        hint: "the client does not speak TLS; use https://",
    };
    const INTERRUPTED: Self = Self {
        label: "interrupted",
        hint: "the client left or fell silent; check the network and its MTU",
    };
    const OTHER: Self = Self {
        label: "other",
        hint: "client and server disagree on TLS",
    };

    const ALL: [Self; 8] = [
        Self::BAD_CERTIFICATE,
        Self::UNKNOWN_CA,
        Self::EXPIRED,
        Self::NO_CERTIFICATE,
        Self::INCOMPATIBLE,
        Self::NOT_TLS,
        Self::INTERRUPTED,
        Self::OTHER,
    ];

    pub(crate) fn of(error: &io::Error) -> Self {
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            None => Self::INTERRUPTED,
            Some(Error::AlertReceived(Alert::BadCertificate | Alert::CertificateUnknown)) => {
                Self::BAD_CERTIFICATE
            }
            Some(Error::AlertReceived(Alert::UnknownCA)) => Self::UNKNOWN_CA,
            Some(Error::AlertReceived(Alert::CertificateExpired)) => Self::EXPIRED,
            Some(
                Error::PeerIncompatible(_)
                | Error::NoApplicationProtocol
                | Error::AlertReceived(Alert::ProtocolVersion | Alert::HandshakeFailure),
            ) => Self::INCOMPATIBLE,
            Some(Error::InvalidMessage(_)) => Self::NOT_TLS,
            Some(_) => Self::OTHER,
        }
    }
}

#[derive(Default)]
pub(crate) struct Handshakes {
    failures: Family<[(&'static str, &'static str); 1], Counter>,
    warned: Mutex<HashMap<Cause, LogThrottle>>,
}

impl Handshakes {
    pub(crate) fn register(&self, registry: &mut Registry) {
        // A series that starts at 1 shows no increase.
        for cause in Cause::ALL {
            self.failures
                .get_or_create(&[("cause", cause.label)])
                .inc_by(0);
        }
        registry.register(
            "tls_handshake_failures",
            "TLS handshakes that failed",
            self.failures.clone(),
        );
    }

    pub(crate) fn failed(&self, peer: IpAddr, cause: Cause) {
        let so_far = self.failures.get_or_create(&[("cause", cause.label)]).inc() + 1;
        if self.is_due(cause) {
            warn!(%peer, cause = %cause.label, so_far, "TLS handshake failed: {}", cause.hint);
        }
    }

    fn is_due(&self, cause: Cause) -> bool {
        self.warned
            .lock()
            .entry(cause)
            .or_default()
            .is_due(Instant::now(), WARNING_INTERVAL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_one_cause_is_logged_once_and_hides_no_other() {
        let handshakes = Handshakes::default();
        assert_eq!(
            (0..100)
                .filter(|_| handshakes.is_due(Cause::NOT_TLS))
                .count(),
            1
        );
        assert!(handshakes.is_due(Cause::BAD_CERTIFICATE));
    }
}
