//! Keeps Kindling's own CA and serving certificate.
//!
//! The order is CA, serving certificate, published bundle. Pointers are made from the last, so none carries
//! a CA before the server can answer for it.

use std::fmt::Display;

use jiff::Timestamp;
use kindling_schemas::lifetime::later;
use kindling_schemas::{Reason, Write, names};
use serde_json::json;

use super::authority::{CertifiedKey, PkiError};
use super::certificate::Bundle;
use super::chain::CaChain;
use super::coverage::{Coverage, HOSTS, KEEP_UNTIL, hosts_to_record};
use super::inputs::{CertificateInputs, EPOCH};
use super::outside::OUTSIDE_CA;
use super::tls_secret::TLS_CERT;
use super::verify::verify;
use crate::condition::ConditionState;
use crate::options::Options;

const RESTORE_HINT: &str = "restore it from a backup, or run `kindling rotate-ca --compromised`";

/// What the CA and the serving certificate need next.
pub(super) enum CaAction {
    Write(Write),
    Generate(KeyRequest),
    /// Nothing is due before this time, if there is one.
    Wait(Option<Timestamp>),
}

/// A write that needs a new key. The planner only asks for it, and [`OwnCa::generate`] makes it.
pub(super) enum KeyRequest {
    FirstCa,
    NextCa(Box<CaChain>),
    ServingCertificate(Box<CaChain>, Coverage),
}

/// The planner of Kindling's own CA. Its errors are the CertificateValid condition.
pub(super) struct OwnCa<'a> {
    pub(super) inputs: &'a CertificateInputs,
    pub(super) options: &'a Options,
    pub(super) now: Timestamp,
}

impl OwnCa<'_> {
    pub(super) fn plan(&self) -> Result<CaAction, ConditionState> {
        let Self {
            inputs,
            options,
            now,
        } = *self;
        if inputs.ca.stored.is_none() {
            return self.plan_first_ca();
        }
        let chain = CaChain::load(&inputs.ca)
            .map(Box::new)
            .map_err(|error| self.unusable(error))?;
        if let Some(hosts) = hosts_to_record(inputs, options) {
            return Ok(CaAction::Write(
                inputs.ca.put(Vec::new(), Some((HOSTS, hosts))),
            ));
        }
        let ca = &chain.current.certificate;
        if ca.renew_at() <= now || now < ca.not_before {
            return Ok(CaAction::Generate(KeyRequest::NextCa(chain)));
        }
        if inputs.serving.is_foreign() {
            let key = &inputs.serving.key;
            let message =
                format!("Secret {key} is not Kindling's; delete it, or name its CA with --ca-from");
            return Err(ConditionState::failed(Reason::SecretConflict, message));
        }
        let coverage = Coverage::needed(inputs, options, chain.reachable(now), now);
        let leaf = CertifiedKey::load(&inputs.serving).ok();
        let Some(leaf) = leaf
            .filter(|leaf| now < leaf.certificate.renew_at() && self.fits(leaf, &chain, &coverage))
        else {
            return Ok(CaAction::Generate(KeyRequest::ServingCertificate(
                chain, coverage,
            )));
        };
        if let Some(write) = self
            .serve(&leaf, &chain, &coverage)
            .or_else(|| self.publish(ca.pem()))
        {
            return Ok(CaAction::Write(write));
        }
        let cross_certs = chain
            .reachable(now)
            .iter()
            .map(|old| later(old.cross_cert.issued(), options.keep_links));
        let deadlines = cross_certs.chain([leaf.certificate.renew_at(), ca.renew_at()]);
        Ok(CaAction::Wait(deadlines.filter(|at| *at > now).min()))
    }

    /// A new CA would strand the machines that hold the last one, so it is made only if there was none.
    fn plan_first_ca(&self) -> Result<CaAction, ConditionState> {
        let inputs = self.inputs;
        let was_in_use = inputs.published.is_some()
            || inputs.boot_configs.iter().any(|it| it.body.token.is_some());
        if was_in_use && inputs.published_annotation(OUTSIDE_CA).is_none() {
            let key = &inputs.ca.key;
            let message =
                format!("Secret {key} is gone, and pointers carry its certificate; {RESTORE_HINT}");
            return Err(ConditionState::failed(Reason::CAMissing, message));
        }
        Ok(CaAction::Generate(KeyRequest::FirstCa))
    }

    /// Generates the key that the planner asked for, and returns the write that stores it.
    pub(super) fn generate(&self, request: KeyRequest) -> Result<Option<Write>, ConditionState> {
        let Self {
            inputs,
            options,
            now,
        } = *self;
        let data = match request {
            KeyRequest::FirstCa => CertifiedKey::new_ca(now, options.ca_lifetime, None)
                .map(|(ca, _)| ca.secret_data([])),
            KeyRequest::NextCa(chain) => chain.rotate(now, options.ca_lifetime),
            KeyRequest::ServingCertificate(chain, coverage) => {
                let leaf = chain
                    .current
                    .issue(coverage.names.clone(), now, options.cert_lifetime)
                    .map_err(|error| self.cannot_issue(error))?;
                // Without this check, a CA with constraints would have the controller issue for ever.
                if !self.fits(&leaf, &chain, &coverage) {
                    return Err(self
                        .cannot_issue("it does not verify; check the CA's constraints and --url"));
                }
                return Ok(self.serve(&leaf, &chain, &coverage));
            }
        };
        let hosts = hosts_to_record(inputs, options).map(|hosts| (HOSTS, hosts));
        Ok(Some(
            inputs
                .ca
                .put(data.map_err(|error| self.unusable(error))?, hosts),
        ))
    }

    fn fits(&self, leaf: &CertifiedKey, chain: &CaChain, coverage: &Coverage) -> bool {
        let sent = Bundle::of(&leaf.certificate);
        let roots = Bundle::of(&chain.current.certificate);
        leaf.certificate.names == coverage.names
            && verify(&sent, &roots, &self.options.url.host(), self.now).is_ok()
    }

    /// Returns the write that puts this certificate and its chain into the serving Secret, unless they are there.
    fn serve(&self, leaf: &CertifiedKey, chain: &CaChain, coverage: &Coverage) -> Option<Write> {
        let serving = &self.inputs.serving;
        let retired = chain.reachable(self.now);
        let data = leaf.secret_data(
            retired
                .iter()
                .take(coverage.depth)
                .map(|old| &old.cross_cert),
        );
        let is_stored = data
            .iter()
            .any(|(key, pem)| *key == TLS_CERT && serving.get(key) == Some(pem.as_bytes()));
        let keep_until = (KEEP_UNTIL, leaf.certificate.renew_at().to_string());
        (!is_stored).then(|| serving.put(data, coverage.revives.then_some(keep_until)))
    }

    /// Returns the write that puts the CA and its epoch into the ConfigMap, unless they are there.
    fn publish(&self, pem: String) -> Option<Write> {
        let epoch = self.inputs.ca.annotation(EPOCH);
        let Some(map) = &self.inputs.published else {
            return Some(
                self.inputs
                    .create_published(Some(pem), epoch.map(|epoch| (EPOCH, epoch.into()))),
            );
        };
        let epoch = epoch.or(map.meta.annotation(EPOCH));
        let is_current = map.body.data.text(names::CA_BUNDLE_KEY) == Some(&pem)
            && map.meta.annotation(EPOCH) == epoch
            && !map.meta.has_annotation(OUTSIDE_CA);
        let patch = json!({
            "metadata": {"labels": {names::MANAGED_BY: names::KINDLING}, "annotations": {EPOCH: epoch, OUTSIDE_CA: null}},
            "data": {names::CA_BUNDLE_KEY: pem},
        });
        (!is_current).then(|| Write::patch(map, patch))
    }

    fn unusable(&self, error: PkiError) -> ConditionState {
        let message = format!("Secret {}: {error}; {RESTORE_HINT}", self.inputs.ca.key);
        ConditionState::failed(Reason::CAInvalid, message)
    }

    fn cannot_issue(&self, cause: impl Display) -> ConditionState {
        let message = format!(
            "cannot issue a certificate for {}: {cause}",
            self.options.url.host()
        );
        ConditionState::failed(Reason::CAInvalid, message)
    }
}
