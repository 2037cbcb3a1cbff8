//! Counts and logs failed TLS handshakes. A machine with a wrong clock or CA sends no request, so it
//! shows nowhere else.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use rustls::{AlertDescription as Alert, Error};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};
use tracing::warn;

use crate::metrics::Counters;
use crate::throttle::LogThrottle;

/// The least time between two warnings of one cause. Anyone who can reach the port can fail a handshake.
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// Why a handshake failed. Its name is the label of the metric.
#[derive(Clone, Copy, PartialEq, Eq, Hash, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Cause {
    /// Go's TLS library, and so Ignition, sends this alert whatever is wrong with a certificate.
    BadCertificate,
    UnknownCa,
    CertificateExpired,
    NoCertificate,
    Incompatible,
    NotTls,
    Interrupted,
    Other,
}

impl Cause {
    fn hint(self) -> &'static str {
        match self {
            Self::BadCertificate => {
                "the client rejects the certificate; check its clock, and the CA and host name in its pointer"
            }
            Self::UnknownCa => "the client does not trust the server's CA",
            Self::CertificateExpired => {
                "by the client's clock, the certificate has expired or is not yet valid"
            }
            Self::NoCertificate => "the server has no serving certificate yet",
            Self::Incompatible => "client and server share no TLS version, cipher or protocol",
            Self::NotTls => "the client does not speak TLS; use https://",
            Self::Interrupted => "the client left or fell silent; check the network and its MTU",
            Self::Other => "client and server disagree on TLS",
        }
    }

    pub(crate) fn of(error: &io::Error) -> Self {
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            None => Self::Interrupted,
            Some(Error::AlertReceived(Alert::BadCertificate | Alert::CertificateUnknown)) => {
                Self::BadCertificate
            }
            Some(Error::AlertReceived(Alert::UnknownCA)) => Self::UnknownCa,
            Some(Error::AlertReceived(Alert::CertificateExpired)) => Self::CertificateExpired,
            Some(
                Error::PeerIncompatible(_)
                | Error::NoApplicationProtocol
                | Error::AlertReceived(Alert::ProtocolVersion | Alert::HandshakeFailure),
            ) => Self::Incompatible,
            Some(Error::InvalidMessage(_)) => Self::NotTls,
            Some(_) => Self::Other,
        }
    }
}

#[derive(Default)]
pub(crate) struct Handshakes {
    failures: Counters,
    warned: Mutex<HashMap<Cause, LogThrottle>>,
}

impl Handshakes {
    pub(crate) fn register(&self, registry: &mut Registry) {
        // A series that starts at 1 shows no increase.
        for cause in Cause::iter() {
            self.failures
                .get_or_create_owned(&[("cause", cause.into())]);
        }
        registry.register(
            "tls_handshake_failures",
            "TLS handshakes that failed",
            self.failures.clone(),
        );
    }

    pub(crate) fn failed(&self, peer: IpAddr, cause: Cause) {
        let label = cause.into();
        let so_far = self.failures.get_or_create(&[("cause", label)]).inc() + 1;
        if self.is_due(cause) {
            warn!(%peer, cause = %label, so_far, "TLS handshake failed: {}", cause.hint());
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
                .filter(|_| handshakes.is_due(Cause::NotTls))
                .count(),
            1
        );
        assert!(handshakes.is_due(Cause::BadCertificate));
    }
}
