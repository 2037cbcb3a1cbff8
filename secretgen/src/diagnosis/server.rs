//! The findings that follow from a server's answer.

use itertools::Itertools;
use kindling_schemas::pointer::Route;
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Reason, names};

use super::observations::{Observations, Probe, Trust, host};
use crate::finding::Finding;

/// Returns that the server gave no answer, or else the kinds and namespaces that it holds.
///
/// A held one blocks only a machine whose `inputs` depend on it.
pub fn probe_findings(probe: &Probe, inputs: Option<&MachineInputs>) -> Vec<Finding> {
    let answer = match probe {
        Ok(answer) => answer,
        Err(why) => {
            let cause = format!("no answer from here: {why}");
            let hint = "check that the server runs. If only machines can reach it, try --connect with a port-forward";
            // The machine's network is not the operator's, so this is only a warning.
            return vec![Finding::new(Reason::ServerUnreachable, cause, hint).blocking_if(false)];
        }
    };
    let held = answer.held.iter().map(|held| {
        let cause = format!("the server holds the machines that depend on {}", held.0);
        let hint = "read the server's log for the API server's answer. If it is denied, let Kindling list and watch them";
        Finding::new(Reason::NotReady, cause, hint)
            .blocking_if(inputs.is_some_and(|inputs| held.concerns(inputs)))
    });
    held.collect()
}

/// Returns why a machine with the Secret's pointer would get no config from the server that answered.
pub(super) fn fault(seen: &Observations, trust: Trust) -> Option<Finding> {
    let name = host(seen.server()?);
    let answer = seen.answer()?;
    let secret = seen.secret.as_ref()?;
    // The Secret of an ended token is not kept up to date until the token is rearmed.
    if secret.meta.has_annotation(names::TOKEN_ENDED) {
        return None;
    }
    Some(match trust {
        Trust::Untrusted => Finding::new(
            Reason::StaleCA,
            "no CA in the pointer verifies the server's certificate",
            if secret.meta.has_annotation(names::BOOT_CONFIG) {
                "check that the controller runs, and that the bundle of --ca-from has the certificate's issuer. \
                 Then launch the machine again"
            } else {
                "put the server's present CA into the Secret, or run `kindling adopt` on it. Then launch the machine again"
            },
        ),
        Trust::NameMissing => {
            let names = answer.chain.first()?.names.iter().join(", ");
            Finding::new(
                Reason::NameMissing,
                format!("the server's certificate does not name {name}, but only: {names}"),
                format!("issue it with {name} too, or correct the pointer's URL"),
            )
        }
        Trust::Expired => Finding::new(
            Reason::CertificateExpired,
            "the server's certificate, or the pointer's CA, has expired",
            "renew it. After a new CA, launch the machine again",
        ),
        _ if answer.lacks_pools => Finding::new(
            Reason::PoolNotServed,
            "the server answers the pointer's URL with 404, which ends a boot",
            "run `kindling adopt` on the Secret, or start the server with --anonymous-pools",
        ),
        _ if answer.status >= 500 => Finding::new(
            Reason::ServerNotReady,
            format!("the server answers {} with {}", answer.path, answer.status),
            "read its log, which says what it lacks",
        ),
        _ => return None,
    })
}

/// Returns why the server's answer, though it shows no fault, does not prove that the pointer works.
pub(super) fn doubt(seen: &Observations, trust: Trust) -> Option<Finding> {
    let answer = seen.answer()?;
    let url = seen.server()?;
    let (cause, hint) = if answer.status != 200 {
        (
            "the server does not answer as a config server does",
            "check the pointer's URL",
        )
    } else if Route::of(url) == Route::Boot && seen.inputs.is_none() {
        (
            "no BootConfig is known for this Secret, so its token may not work",
            "inspect the one in its URL",
        )
    } else if trust == Trust::NotChecked && !answer.chain.is_empty() {
        (
            "the pointer holds no CA that verifies the server",
            "check that the boot image trusts the issuer",
        )
    } else {
        return None;
    };
    Some(Finding::new(Reason::NotChecked, cause, hint).blocking_if(false))
}
