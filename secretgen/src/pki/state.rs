//! What every BootConfig needs to know of the certificates.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::Reason;
use kindling_schemas::lifetime::later;

use super::certificate::Bundle;
use super::chain::CaChain;
use super::inputs::{CertificateInputs, EPOCH, parse_epoch};
use super::outside;
use super::own::{CaAction, OwnCa};
use super::tls_secret::TLS_CERT;
use super::verify::{Flaw, is_too_large, verify};
use crate::condition::ConditionState;
use crate::options::Options;
use crate::plan::Plan;

/// A certificate expires with no change to any object, so the check is repeated this often.
const CHECK_INTERVAL: SignedDuration = SignedDuration::from_mins(1);

/// The result of the last reconcile of the certificates.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Certificates {
    /// These CAs go into pointers.
    pub(crate) bundle: Option<Bundle>,
    /// New tokens get this epoch. Under Kindling's own CA, those of an earlier one are replaced.
    pub(crate) epoch: i64,
    /// A pointer with a CA of one of these fingerprints verifies the server.
    pub(crate) accepted: BTreeSet<String>,
    /// This says whether machines will accept the server. It is `None` until that is known.
    pub(crate) health: Option<ConditionState>,
}

impl Certificates {
    /// Returns whether a pointer with these CAs, given as fingerprints with commas between them, verifies the server.
    pub(crate) fn accepts(&self, fingerprints: &str) -> bool {
        fingerprints.split(',').any(|ca| self.accepted.contains(ca))
    }

    /// Plans, generates any key that the plan needs, and returns the next state with the plan.
    ///
    /// `refusal` says why the API server refused the last write, if it did.
    pub(crate) fn reconcile(
        &self,
        inputs: &CertificateInputs,
        options: &Options,
        refusal: Option<ConditionState>,
        now: Timestamp,
    ) -> (Self, Plan) {
        let mut next = Self {
            bundle: inputs.bundle.clone(),
            epoch: parse_epoch(inputs.published_annotation(EPOCH)),
            accepted: accepted_cas(inputs, options, now),
            health: Some(check(inputs, options, now)),
        };
        let next_check = later(now, CHECK_INTERVAL);
        if let Some(source) = &options.ca_from {
            // No machine depends on this write, so its refusal does not show in the status.
            let plan = Plan::writing(outside::announce(inputs, source));
            return (next, plan.requeued_at(Some(next_check)));
        }
        let own = OwnCa {
            inputs,
            options,
            now,
        };
        let write = match own.plan() {
            Ok(CaAction::Write(write)) => Ok(Some(write)),
            Ok(CaAction::Generate(request)) => own.generate(request),
            Ok(CaAction::Wait(until)) => {
                let requeue_at = until.unwrap_or(next_check).min(next_check);
                return (next, Plan::default().requeued_at(Some(requeue_at)));
            }
            Err(failure) => Err(failure),
        };
        match write {
            Ok(write) => {
                // Half-way through a change, the pieces need not fit, and the whole fleet need not be told so.
                next.accepted.extend(self.accepted.iter().cloned());
                next.health = refusal.or_else(|| self.health.clone());
                (next, Plan::writing(write))
            }
            Err(failure) => {
                next.health = Some(failure);
                (next, Plan::default().requeued_at(Some(next_check)))
            }
        }
    }
}

/// Returns the fingerprints of the CAs with which a pointer verifies the server.
pub(crate) fn accepted_cas(
    inputs: &CertificateInputs,
    options: &Options,
    now: Timestamp,
) -> BTreeSet<String> {
    let mut cas = Vec::from_iter(inputs.bundle.iter().flat_map(|bundle| &bundle.certificates));
    let chain = CaChain::load(&inputs.ca);
    if options.ca_from.is_none() {
        cas.extend(chain.iter().flat_map(|chain| chain.accepted(now)));
    } else if let Some(sent) = inputs.serving.certificates(TLS_CERT) {
        // While its owner brings in a new CA, the bundle has CAs that do not verify the server.
        cas.retain(|ca| verify(&sent, &Bundle::of(ca), &options.url.host(), now).is_ok());
    }
    cas.into_iter().map(|ca| ca.sha256.clone()).collect()
}

/// Checks the serving certificate as a machine with a new pointer would.
fn check(inputs: &CertificateInputs, options: &Options, now: Timestamp) -> ConditionState {
    let source = options.bundle();
    let serving = &inputs.serving.key;
    let host = options.url.host();
    let Some(bundle) = &inputs.bundle else {
        let message = format!("{source} holds no PEM certificate; create it, or correct --ca-from");
        return ConditionState::failed(Reason::CANotFound, message);
    };
    let Some(chain) = inputs.serving.certificates(TLS_CERT) else {
        let message = format!(
            "there is no certificate in Secret {serving} to check; --tls-secret names the server's"
        );
        return ConditionState::ok(Reason::NotChecked, message);
    };
    let certificate = format!("the certificate in Secret {serving}");
    let (reason, message) = match verify(&chain, bundle, &host, now) {
        Ok(()) => return ConditionState::ok(Reason::Verified, ""),
        Err(Flaw::Expired) => (
            Reason::CertificateExpired,
            format!(
                "{certificate}, or its CA, has expired or is not valid yet; renew it, or correct the clock"
            ),
        ),
        Err(Flaw::NameMissing) => (
            Reason::NameMissing,
            format!("{certificate} does not name {host}; add it there, or correct --url"),
        ),
        Err(Flaw::Untrusted) if is_too_large(&chain) => (
            Reason::CertificateUntrusted,
            format!(
                "{certificate} has more than the 64 KiB that Ignition takes, with its chain; give it fewer names"
            ),
        ),
        Err(Flaw::Untrusted) => (
            Reason::CertificateUntrusted,
            format!("{source} does not verify {certificate}; add its issuer to the bundle"),
        ),
    };
    ConditionState::failed(reason, message)
}
