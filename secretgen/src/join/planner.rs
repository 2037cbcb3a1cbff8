//! Decides the next step of a join token.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::join::{self, JoinState, JoinTarget, KubeadmFacts};
use kindling_schemas::kinds::{Data, Kind, Object, Secret};
use kindling_schemas::lifetime::later;
use kindling_schemas::{Key, Write, names};
use kindling_store::cluster::BootstrapToken;
use serde_json::json;

use super::call::{Call, Request, save};
use super::context::{Demand, JoinContext};
use super::workload::WorkloadInputs;
use crate::plan::Plan;

/// A machine whose Secret cannot be made yet is planned again this often.
const RECHECK: SignedDuration = SignedDuration::from_secs(5);

/// `new_token` is used only if one must be made. It is `None` if the system has no randomness to give.
pub(crate) fn plan(
    context: &JoinContext,
    new_token: Option<BootstrapToken>,
    now: Timestamp,
) -> Plan {
    let (Some(secret), Some((state, workload))) = (&context.secret, &context.stored) else {
        let Demand::Wanted { boot_token, target } = &context.demand else {
            return Plan::default();
        };
        // A Secret with no state is someone else's, and the status says so.
        let token = new_token.filter(|_| context.secret.is_none());
        let write = token.map(|token| create(&context.config, boot_token, target, &token));
        return Plan::writing(write).requeued_at(Some(later(now, RECHECK)));
    };
    let stored = Stored {
        config: &context.config,
        secret,
        state,
        workload,
    };
    match &context.demand {
        _ if state.revoked => stored.delete(),
        Demand::Unknown => Plan::default(),
        Demand::Wanted { boot_token, target }
            if *boot_token == state.boot_token && *target == state.target =>
        {
            stored.keep(now)
        }
        _ => stored.revoke(),
    }
}

fn create(config: &Key, boot_token: &str, target: &JoinTarget, token: &BootstrapToken) -> Write {
    let state = JoinState {
        boot_token: boot_token.into(),
        target: target.clone(),
        validity: None,
        kubeadm: None,
        revoked: false,
        problem: None,
    };
    // The label lets the servers' watch see the Secret. The first annotation keeps any layer from naming it.
    let mut secret = json!({
        "type": "kindling.dev/join-token",
        "metadata": {
            "labels": {names::SOURCE: "true"},
            "annotations": {names::BOOT_CONFIG: config.name, names::JOIN_STATE: state.to_annotation()},
        },
    });
    // OpenShift's token is made by the API server.
    if *target != JoinTarget::OpenShift {
        secret["data"] = json!({join::TOKEN_KEY: Data::encode(token.expose())});
    }
    Write::create(Kind::Secret, &join::secret_key(config), secret)
}

/// A join token's Secret as the controller last wrote it.
struct Stored<'a> {
    config: &'a Key,
    secret: &'a Arc<Object<Secret>>,
    state: &'a JoinState,
    workload: &'a WorkloadInputs,
}

impl Stored<'_> {
    /// Makes the token in its cluster, or renews it when that is due.
    fn keep(&self, now: Timestamp) -> Plan {
        let state = self.state;
        // A renewal that lies in the future was dated by a wrong clock.
        let renew_at = state
            .validity
            .filter(|it| state.problem.is_none() && it.renewed <= now && now < it.renew_at())
            .map(|it| it.renew_at());
        let wait = Plan::default().requeued_at(renew_at);
        if state.target == JoinTarget::OpenShift {
            return match renew_at.and(self.secret.body.data.text(join::TOKEN_KEY)) {
                Some(_) => wait,
                None => self.call(Request::IssueForOpenShift),
            };
        }
        let Some(token) = self.bootstrap_token() else {
            return self.revoke();
        };
        let (kubeconfig, facts) = match self.workload.ready() {
            Ok(ready) => ready,
            Err(problem) => {
                let next = JoinState {
                    problem: Some(problem),
                    ..state.clone()
                };
                return Plan::writing((next != *state).then(|| save(self.secret, &next, None)));
            }
        };
        let known = state.kubeadm.as_ref();
        // The same Secret now leads to another cluster, which must not accept the first one's token.
        if known.is_some_and(|known| is_another_cluster(known, &facts)) {
            return self.revoke();
        }
        let facts = KubeadmFacts {
            minor_version: facts
                .minor_version
                .or(known.and_then(|it| it.minor_version)),
            ..facts
        };
        if renew_at.is_some() && known == Some(&facts) {
            return wait;
        }
        self.call(Request::Issue(kubeconfig, token, facts))
    }

    /// Takes the token from the servers. This comes before its deletion, so that none serves a token that is gone.
    fn revoke(&self) -> Plan {
        let next = JoinState {
            revoked: true,
            problem: None,
            ..self.state.clone()
        };
        Plan::writing([save(self.secret, &next, None)])
    }

    fn delete(&self) -> Plan {
        if self.state.target == JoinTarget::OpenShift {
            return self.call(Request::DeleteForOpenShift);
        }
        match (self.workload.kubeconfig(), self.bootstrap_token()) {
            (Ok(kubeconfig), Some(token)) => self.call(Request::Delete(kubeconfig, token)),
            // With no way to the cluster, as when it has been deleted, the token is left to expire.
            _ => Plan::writing([Write::delete(self.secret)]),
        }
    }

    fn bootstrap_token(&self) -> Option<BootstrapToken> {
        BootstrapToken::parse(self.secret.body.data.text(join::TOKEN_KEY)?)
    }

    fn call(&self, request: Request) -> Plan {
        Plan {
            call: Some(Box::new(Call {
                config: self.config.clone(),
                secret: self.secret.clone(),
                state: self.state.clone(),
                request,
            })),
            ..Plan::default()
        }
    }
}

/// While a CA is rotated, the old and the new bundle have a certificate in common.
fn is_another_cluster(old: &KubeadmFacts, new: &KubeadmFacts) -> bool {
    old.endpoint != new.endpoint || !old.ca_hashes.iter().any(|it| new.ca_hashes.contains(it))
}
