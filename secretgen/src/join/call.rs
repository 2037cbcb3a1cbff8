//! One exchange with a cluster that machines join, and the write that notes its outcome.

use std::error::Error;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::join::{self, JoinProblem, JoinState, KubeadmFacts, Validity};
use kindling_schemas::kinds::{Data, Object, Secret};
use kindling_schemas::lifetime::later;
use kindling_schemas::{Key, Reason, Token, Write, names};
use kindling_store::Store;
use kindling_store::cluster::{BootstrapToken, Workload, WorkloadError, WorkloadKubeconfig};
use serde_json::json;

use crate::metadata::annotating;

/// Cluster API's kubeadm provider gives its tokens the same life.
const KUBEADM_LIFETIME: SignedDuration = SignedDuration::from_mins(15);
/// OpenShift's token cannot be extended once a machine has it, and its approver waits this long for a new Machine.
const OPENSHIFT_LIFETIME: SignedDuration = SignedDuration::from_hours(2);

/// A request about one machine's token, with the Secret that it was planned from.
pub(crate) struct Call {
    pub(super) config: Key,
    pub(super) secret: Arc<Object<Secret>>,
    pub(super) state: JoinState,
    pub(crate) request: Request,
}

/// Each request can be made twice with no harm. To issue is to make or to renew.
pub(crate) enum Request {
    Issue(WorkloadKubeconfig, BootstrapToken, KubeadmFacts),
    Delete(WorkloadKubeconfig, BootstrapToken),
    IssueForOpenShift,
    DeleteForOpenShift,
}

pub(crate) enum Answer {
    Issued {
        validity: Validity,
        kubeadm: Option<KubeadmFacts>,
        /// This is a token that the API server has made.
        token: Option<Token>,
    },
    /// Someone has deleted the token before its time, perhaps because it leaked. It must not be made again.
    Lost,
    Deleted,
}

impl Call {
    /// Makes the request. The error says why it failed.
    pub(super) async fn send(
        &self,
        store: &Store,
        now: Timestamp,
    ) -> Result<Answer, Box<dyn Error + Send + Sync>> {
        let bootstrapper = || {
            store
                .node_bootstrapper()
                .ok_or("a folder is not an OpenShift cluster")
        };
        match &self.request {
            Request::Issue(kubeconfig, token, facts) => {
                let workload = Workload::connect(kubeconfig).await?;
                Ok(self.issue(&workload, token, facts, now).await?)
            }
            Request::Delete(kubeconfig, token) => {
                let workload = Workload::connect(kubeconfig).await?;
                workload.delete_token(token).await?;
                Ok(Answer::Deleted)
            }
            Request::IssueForOpenShift => {
                let (token, expires) = bootstrapper()?
                    .issue(&self.config, OPENSHIFT_LIFETIME)
                    .await?;
                Ok(Answer::Issued {
                    validity: Validity {
                        renewed: now,
                        expires,
                    },
                    kubeadm: None,
                    token: Some(token),
                })
            }
            Request::DeleteForOpenShift => {
                bootstrapper()?.revoke(&self.config).await?;
                Ok(Answer::Deleted)
            }
        }
    }

    async fn issue(
        &self,
        workload: &Workload,
        token: &BootstrapToken,
        facts: &KubeadmFacts,
        now: Timestamp,
    ) -> Result<Answer, WorkloadError> {
        let mut facts = facts.clone();
        if facts.minor_version.is_none() {
            facts.minor_version = Some(workload.minor_version().await?);
        }
        let expires = later(now, KUBEADM_LIFETIME);
        if !workload.renew_token(token, expires).await? {
            if self.may_still_work(now) {
                return Ok(Answer::Lost);
            }
            let description = format!("Made by Kindling for BootConfig {}", self.config);
            workload.create_token(token, expires, &description).await?;
        }
        Ok(Answer::Issued {
            validity: Validity {
                renewed: now,
                expires,
            },
            kubeadm: Some(facts),
            token: None,
        })
    }

    /// Returns whether a machine may have been given the token, and it has not expired.
    fn may_still_work(&self, now: Timestamp) -> bool {
        self.state.validity.is_some_and(|it| now < it.expires)
    }

    /// Returns the write that notes the outcome, unless the Secret says so already.
    pub(crate) fn conclude(
        &self,
        outcome: Result<Answer, String>,
        now: Timestamp,
    ) -> Option<Write> {
        let mut next = self.state.clone();
        let mut new_token = None;
        next.problem = None;
        match outcome {
            Ok(Answer::Issued {
                validity,
                kubeadm,
                token,
            }) => (next.validity, next.kubeadm, new_token) = (Some(validity), kubeadm, token),
            Ok(Answer::Lost) => next.revoked = true,
            Ok(Answer::Deleted) => return Some(Write::delete(&self.secret)),
            Err(_) if next.revoked && !self.may_still_work(now) => {
                return Some(Write::delete(&self.secret));
            }
            Err(why) => next.problem = Some(self.problem(&why)),
        }
        (next != self.state || new_token.is_some()).then(|| save(&self.secret, &next, new_token))
    }

    pub(super) fn problem(&self, why: &str) -> JoinProblem {
        let verb = match self.state.validity {
            _ if self.state.revoked => "delete",
            Some(_) => "renew",
            None => "make",
        };
        let hint = match self.request {
            Request::Issue(..) | Request::Delete(..) => {
                "check that the controller can reach the workload cluster, and that the kubeconfig's user may \
                 create, patch and delete Secrets in kube-system"
            }
            Request::IssueForOpenShift | Request::DeleteForOpenShift => {
                "check that this is an OpenShift cluster, and set the chart's openshiftJoinTokens"
            }
        };
        let message = format!("cannot {verb} the join token: {why}");
        JoinProblem::new(Reason::JoinTokenFailed, message, hint)
    }
}

/// Returns the write that stores a state, and a new token if there is one.
pub(super) fn save(secret: &Object<Secret>, state: &JoinState, token: Option<Token>) -> Write {
    let mut patch = annotating(json!({names::JOIN_STATE: state.to_annotation()}));
    if let Some(token) = token {
        patch["data"] = json!({join::TOKEN_KEY: Data::encode(token.expose())});
    }
    Write::patch(secret, patch)
}
