//! Tokens of the ServiceAccount whose certificate requests OpenShift approves for new nodes.
//!
//! Such a token is stored nowhere, so it cannot be deleted. It is bound to an empty Secret of the account's
//! namespace, and the API server refuses it once that Secret is gone.

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::{Key, Token, names, sha256_hex};
use kube::api::{DeleteParams, PostParams};
use serde_json::{Value, json};

use super::api::{Api, collection};
use super::error::ApiError;

const NAMESPACE: &str = "openshift-machine-config-operator";
const ACCOUNT: &str = "node-bootstrapper";

/// The API server's refusal, or why it could not be reached.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct BootstrapperError(#[from] ApiError);

/// Makes and ends tokens in the cluster that Kindling runs on.
pub struct NodeBootstrapper(pub(super) Api);

impl NodeBootstrapper {
    /// Returns a new token for this BootConfig, and its expiry, which the API server may have brought forward.
    pub async fn issue(
        &self,
        config: &Key,
        lifetime: SignedDuration,
    ) -> Result<(Token, Timestamp), BootstrapperError> {
        let name = bound_secret_name(config);
        let params = PostParams::default();
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {
            "name": name,
            "labels": {names::MANAGED_BY: names::KINDLING},
            "annotations": {names::JOIN_FOR: config.to_string()},
        }});
        let secrets = collection("v1", "secrets", NAMESPACE);
        match self
            .0
            .send(secrets.create(&params, secret.to_string().into()))
            .await
        {
            Ok(_) | Err(ApiError::Conflict) => {}
            Err(error) => return Err(error.into()),
        }
        let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {
            "expirationSeconds": lifetime.as_secs(),
            "boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": name},
        }});
        let accounts = collection("v1", "serviceaccounts", NAMESPACE);
        let request =
            accounts.create_subresource("token", ACCOUNT, &params, request.to_string().into());
        let answer: Value = self.0.fetch(request).await?;
        let text = |field: &str| answer["status"][field].as_str();
        let expires = text("expirationTimestamp").and_then(|time| time.parse().ok());
        let issued = text("token").map(Token::new).zip(expires);
        issued.ok_or_else(|| ApiError::transient("the API server's answer has no token").into())
    }

    /// Ends every token that was issued for this BootConfig.
    pub async fn revoke(&self, config: &Key) -> Result<(), BootstrapperError> {
        let secrets = collection("v1", "secrets", NAMESPACE);
        let request = secrets.delete(&bound_secret_name(config), &DeleteParams::default());
        match self.0.send(request).await {
            Ok(_) | Err(ApiError::NotFound(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

/// The name follows from the BootConfig's, so that nothing that a tenant writes can choose the Secret to delete.
fn bound_secret_name(config: &Key) -> String {
    format!(
        "kindling-join-{:.32}",
        sha256_hex(config.to_string().as_bytes())
    )
}
