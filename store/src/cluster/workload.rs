//! Bootstrap tokens in a cluster that machines join with kubeadm.
//!
//! A tenant may have written its kubeconfig, and may run its server. So nothing that it answers is read beyond a
//! limit or put into a message, and the client is made from the checked fields of the kubeconfig alone.

use http::header::CONTENT_TYPE;
use http::{Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use jiff::Timestamp;
use kindling_schemas::kinds::Data;
use kube::client::Body;
use serde_json::{Value, json};

use super::client_config;
use super::error::ApiError;
use super::kubeconfig::WorkloadKubeconfig;

const SECRETS: &str = "/api/v1/namespaces/kube-system/secrets";
const MAX_ANSWER_BYTES: usize = 64 << 10;

/// A token of the form `abcdef.0123456789abcdef`. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone)]
pub struct BootstrapToken {
    id: String,
    secret: String,
}

impl BootstrapToken {
    /// How many random bytes a token is made from: four for each character, so that none is noticeably likelier.
    pub const BYTES: usize = 4 * (6 + 16);

    /// Makes a token from bytes that the caller drew from a secure source.
    pub fn from_random(bytes: [u8; Self::BYTES]) -> Self {
        let (numbers, _) = bytes.as_chunks();
        let mut id: String = numbers
            .iter()
            .filter_map(|number| char::from_digit(u32::from_le_bytes(*number) % 36, 36))
            .collect();
        let secret = id.split_off(6);
        Self { id, secret }
    }

    /// Returns `None` if the text does not have a token's form.
    pub fn parse(text: &str) -> Option<Self> {
        let is_word = |word: &str, length| {
            let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
            word.len() == length && word.bytes().all(is_allowed)
        };
        let (id, secret) = text.split_once('.')?;
        (is_word(id, 6) && is_word(secret, 16)).then(|| Self {
            id: id.into(),
            secret: secret.into(),
        })
    }

    /// Returns the secret text. It must never reach a log.
    pub fn expose(&self) -> String {
        format!("{}.{}", self.id, self.secret)
    }

    fn secret_name(&self) -> String {
        format!("bootstrap-token-{}", self.id)
    }
}

/// Why a request to a workload cluster failed.
#[derive(Debug, thiserror::Error)]
pub enum WorkloadError {
    /// No client can be made from the kubeconfig. The library's own message is dropped, since it may quote a key.
    #[error("the kubeconfig's certificates, key or token cannot be used")]
    Unusable,
    /// No answer came.
    #[error("{0:.200}")]
    Unreachable(String),
    /// The answer was not a success.
    #[error("the API server answered {0}")]
    Refused(StatusCode),
    /// The answer about the version is not that of Kubernetes.
    #[error("the API server does not tell its version")]
    UnknownVersion,
}

/// A client of a workload cluster. Its requests have no timeout of their own.
pub struct Workload(kube::Client);

impl Workload {
    /// Makes a client. Nothing is sent until it is used.
    pub async fn connect(kubeconfig: &WorkloadKubeconfig) -> Result<Self, WorkloadError> {
        let file =
            serde_json::from_value(kubeconfig.to_value()).map_err(|_| WorkloadError::Unusable)?;
        let mut config = client_config::of(&file, None).map_err(|_| WorkloadError::Unusable)?;
        config.default_retry = false;
        kube::Client::try_from(config)
            .map(Self)
            .map_err(|_| WorkloadError::Unusable)
    }

    /// Returns the API server's minor version.
    pub async fn minor_version(&self) -> Result<u32, WorkloadError> {
        let body = self.send(Method::GET, "/version", None).await?;
        let bytes = Limited::new(body, MAX_ANSWER_BYTES).collect().await.ok();
        let answer = bytes.and_then(|it| serde_json::from_slice::<Value>(&it.to_bytes()).ok());
        answer
            .and_then(|answer| minor_version(answer["gitVersion"].as_str()?))
            .ok_or(WorkloadError::UnknownVersion)
    }

    /// Makes a token with which kubeadm can find the cluster and ask for a node's certificate.
    pub async fn create_token(
        &self,
        token: &BootstrapToken,
        expires: Timestamp,
        description: &str,
    ) -> Result<(), WorkloadError> {
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "type": "bootstrap.kubernetes.io/token",
            "metadata": {"name": token.secret_name()},
            "stringData": {
                "token-id": token.id, "token-secret": token.secret, "expiration": expires,
                "usage-bootstrap-signing": "true", "usage-bootstrap-authentication": "true",
                "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
                "description": description,
            },
        });
        self.send(Method::POST, SECRETS, Some(secret))
            .await
            .map(drop)
    }

    /// Moves a token's expiry, and returns whether the token exists. Another token with the same id is left alone.
    pub async fn renew_token(
        &self,
        token: &BootstrapToken,
        expires: Timestamp,
    ) -> Result<bool, WorkloadError> {
        let patch = json!([
            {"op": "test", "path": "/data/token-secret", "value": Data::encode(&token.secret)},
            {"op": "add", "path": "/data/expiration", "value": Data::encode(expires.to_string())},
        ]);
        self.send_to_token(Method::PATCH, token, Some(patch)).await
    }

    /// Deletes a token, if it exists.
    pub async fn delete_token(&self, token: &BootstrapToken) -> Result<(), WorkloadError> {
        self.send_to_token(Method::DELETE, token, None)
            .await
            .map(drop)
    }

    async fn send_to_token(
        &self,
        method: Method,
        token: &BootstrapToken,
        body: Option<Value>,
    ) -> Result<bool, WorkloadError> {
        let path = format!("{SECRETS}/{}", token.secret_name());
        match self.send(method, &path, body).await {
            Err(WorkloadError::Refused(StatusCode::NOT_FOUND)) => Ok(false),
            answer => answer.map(|_| true),
        }
    }

    /// Returns the body of a successful answer, still unread.
    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<Body, WorkloadError> {
        let content_type = match method {
            Method::PATCH => "application/json-patch+json",
            _ => "application/json",
        };
        let body = body.map(|it| it.to_string().into_bytes());
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header(CONTENT_TYPE, content_type)
            .body(Body::from(body.unwrap_or_default()))
            .map_err(|_| WorkloadError::Unusable)?;
        let response = self
            .0
            .send(request)
            .await
            .map_err(|error| WorkloadError::Unreachable(ApiError::from(error).to_string()))?;
        if !response.status().is_success() {
            return Err(WorkloadError::Refused(response.status()));
        }
        Ok(response.into_body())
    }
}

/// Returns 34 for a version of Kubernetes such as `v1.34.3+k3s1`.
pub fn minor_version(version: &str) -> Option<u32> {
    let rest = version.trim_start_matches('v').strip_prefix("1.")?;
    rest.split('.').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_make_a_token_and_nothing_else_reaches_a_path() {
        fastrand::seed(1);
        for _ in 0..100 {
            let text =
                BootstrapToken::from_random(std::array::from_fn(|_| fastrand::u8(..))).expose();
            assert_eq!(BootstrapToken::parse(&text).unwrap().expose(), text);
        }
        for text in [
            "",
            "abcdef",
            "a/../b.0123456789abcdef",
            "ABCDEF.0123456789abcdef",
        ] {
            assert!(BootstrapToken::parse(text).is_none(), "{text}");
        }
    }

    #[test]
    fn the_minor_version_is_read_with_or_without_a_prefix_or_suffix() {
        let versions = ["v1.34.3+k3s1", "1.30.0", "v1.31", "v2.0.0", "latest"];
        let expected = [Some(34), Some(30), Some(31), None, None];
        assert_eq!(versions.map(minor_version), expected);
    }
}
