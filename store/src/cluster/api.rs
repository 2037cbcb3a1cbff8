//! Requests to the API server, each with a deadline.
//!
//! Bodies are parsed here rather than by kube, which logs any that it cannot parse, Secrets included.

use std::error::Error;
use std::time::Duration;

use futures::AsyncBufRead;
use jiff::Timestamp;
use kindling_schemas::kinds::Kind;
use kindling_schemas::{Op, Write, names};
use kube::api::{
    DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions, WatchParams,
};
use kube::core::Request;
use serde_json::{Value, json};

use super::Scope;

const DEADLINE: Duration = Duration::from_secs(30);
const PAGE: u32 = 500;

#[derive(Debug, thiserror::Error)]
pub(super) enum ApiError {
    #[error("{0}")]
    NotFound(String),
    #[error("the object has changed")]
    Conflict,
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Other(String),
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.code == 404 => Self::NotFound(status.message),
            kube::Error::Api(status) if status.code == 409 => Self::Conflict,
            kube::Error::Api(status) if status.code == 403 => Self::Forbidden(status.message),
            kube::Error::Api(status) => Self::Refused(status.message),
            other => {
                let mut cause: &dyn Error = &other;
                while let Some(deeper) = cause.source() {
                    cause = deeper;
                }
                Self::Other(format!("cannot reach the API server: {cause}"))
            }
        }
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::Other(format!(
            "the API server's answer is unreadable at column {}",
            error.column()
        ))
    }
}

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

#[derive(Clone)]
pub(super) struct Api {
    client: kube::Client,
}

impl Api {
    pub(super) fn new(client: kube::Client) -> Self {
        Self { client }
    }

    pub(super) async fn get(&self, scope: &Scope, name: &str) -> Result<String, ApiError> {
        self.send(of_scope(scope).get(name, &GetParams::default()))
            .await
    }

    /// One page of a list, as JSON.
    pub(super) async fn list(
        &self,
        scope: &Scope,
        continue_token: Option<String>,
    ) -> Result<String, ApiError> {
        let params = ListParams {
            field_selector: scope.field_selector(),
            label_selector: scope.label_selector(),
            limit: Some(PAGE),
            continue_token,
            ..Default::default()
        };
        self.send(of_scope(scope).list(&params)).await
    }

    /// One JSON event a line, until the server ends the watch after `seconds`.
    pub(super) async fn watch(
        &self,
        scope: &Scope,
        version: &str,
        seconds: u32,
    ) -> Result<impl AsyncBufRead + use<>, ApiError> {
        let params = WatchParams {
            field_selector: scope.field_selector(),
            label_selector: scope.label_selector(),
            timeout: Some(seconds),
            ..Default::default()
        };
        let request = of_scope(scope).watch(&params, version);
        in_time(
            self.client
                .request_stream(request.map_err(kube::Error::BuildRequest)?),
        )
        .await
    }

    pub(super) async fn write(&self, write: &Write) -> Result<String, ApiError> {
        let (target, name) = (of_kind(write.kind, &write.key.namespace), &*write.key.name);
        let patching = PatchParams {
            field_manager: Some(names::KINDLING.into()),
            ..Default::default()
        };
        let posting = PostParams {
            field_manager: Some(names::KINDLING.into()),
            ..Default::default()
        };
        let request = match &write.op {
            Op::Create(object) => target.create(&posting, serde_json::to_vec(object)?),
            Op::Patch(patch) => target.patch(name, &patching, &Patch::Merge(patch)),
            Op::PatchStatus(patch) => {
                target.patch_subresource("status", name, &patching, &Patch::Merge(patch))
            }
            Op::Delete { uid } => {
                let preconditions = Some(Preconditions {
                    uid: Some(uid.clone()),
                    resource_version: None,
                });
                target.delete(
                    name,
                    &DeleteParams {
                        preconditions,
                        ..DeleteParams::background()
                    },
                )
            }
            Op::ConfirmAbsent => target.get(name, &GetParams::default()),
            Op::Event {
                uid,
                warning,
                reason,
                message,
            } => {
                let namespace = if write.kind.is_namespaced() {
                    &write.key.namespace
                } else {
                    "default"
                };
                let event = event(write, uid, *warning, reason, message);
                collection("v1", "events", namespace).create(&posting, serde_json::to_vec(&event)?)
            }
        };
        self.send(request).await
    }

    pub(super) async fn send(&self, request: Built) -> Result<String, ApiError> {
        in_time(
            self.client
                .request_text(request.map_err(kube::Error::BuildRequest)?),
        )
        .await
    }
}

async fn in_time<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    let late = |_| {
        ApiError::Other(format!(
            "the API server did not answer in {} s",
            DEADLINE.as_secs()
        ))
    };
    Ok(tokio::time::timeout(DEADLINE, call).await.map_err(late)??)
}

fn of_scope(scope: &Scope) -> Request {
    collection(scope.api_version, scope.kind.plural(), &scope.namespace)
}

fn of_kind(kind: Kind, namespace: &str) -> Request {
    collection(kind.api_version(), kind.plural(), namespace)
}

pub(super) fn collection(api_version: &str, plural: &str, namespace: &str) -> Request {
    let root = if api_version.contains('/') {
        "apis"
    } else {
        "api"
    };
    Request::new(match namespace {
        "" => format!("/{root}/{api_version}/{plural}"),
        _ => format!("/{root}/{api_version}/namespaces/{namespace}/{plural}"),
    })
}

fn event(about: &Write, uid: &str, warning: bool, reason: &str, message: &str) -> Value {
    let now = Timestamp::now();
    let prefix = names::label_value(&about.key.name);
    json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": format!("{prefix}.{:x}", now.as_nanosecond())},
        "involvedObject": {
            "apiVersion": about.kind.api_version(),
            "kind": about.kind.name(),
            "namespace": about.key.namespace,
            "name": about.key.name,
            "uid": uid,
        },
        "type": if warning { "Warning" } else { "Normal" },
        "reason": reason,
        "message": message,
        "source": {"component": names::KINDLING},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    })
}
