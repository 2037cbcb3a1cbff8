//! Requests to the API server, each with a timeout.
//!
//! Answers are read here rather than by kube, which drops `Retry-After`, and logs any body that it cannot
//! parse, Secrets included.

use std::io;
use std::time::Duration;

use futures::{AsyncBufRead, TryStreamExt};
use http::header::RETRY_AFTER;
use http_body_util::BodyExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kindling_schemas::{Op, Write, names};
use kube::api::{
    DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions,
};
use kube::client::Body;
use kube::core::{Request, Status};
use serde::de::DeserializeOwned;

use super::error::ApiError;
use super::scope::Scope;
use super::wire::Page;

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const PAGE_SIZE: u32 = 500;

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// How much of each object a list gives.
pub(super) enum Content {
    Whole,
    Metadata,
}

#[derive(Clone)]
pub(super) struct Api {
    pub(super) client: kube::Client,
}

impl Api {
    pub(super) async fn get(&self, scope: &Scope, name: &str) -> Result<String, ApiError> {
        self.send(of_scope(scope).get(name, &GetParams::default()))
            .await
    }

    /// Gives the JSON of each object to `each`, and returns the list's resource version.
    ///
    /// The request names no resource version, which makes it a consistent read: it holds every write that
    /// was finished when it was sent, and it fails if the API server has lost etcd.
    pub(super) async fn list(
        &self,
        scope: &Scope,
        content: Content,
        each: impl FnMut(&str) -> serde_json::Result<()>,
    ) -> Result<String, ApiError> {
        let params = ListParams {
            field_selector: scope.field_selector(),
            label_selector: scope.label_selector(),
            ..Default::default()
        };
        self.list_pages(of_scope(scope), params, content, each)
            .await
    }

    /// Does the same for any collection, a page at a time.
    pub(super) async fn list_pages(
        &self,
        target: Request,
        mut params: ListParams,
        content: Content,
        mut each: impl FnMut(&str) -> serde_json::Result<()>,
    ) -> Result<String, ApiError> {
        params.limit = Some(PAGE_SIZE);
        loop {
            let request = match content {
                Content::Whole => target.list(&params),
                Content::Metadata => target.list_metadata(&params),
            };
            let text = self.send(request).await?;
            let page: Page = serde_json::from_str(&text)?;
            for item in page.items.into_iter().flatten() {
                each(item.get())?;
            }
            if page.metadata.next_page.is_empty() {
                return Ok(page.metadata.resource_version);
            }
            params.continue_token = Some(page.metadata.next_page);
        }
    }

    /// Gives one JSON event a line, until the API server ends the watch after `length`.
    pub(super) async fn watch(
        &self,
        scope: &Scope,
        version: &str,
        length: Duration,
    ) -> Result<impl AsyncBufRead + use<>, ApiError> {
        // The query is built here, since kube refuses a watch of five minutes or more.
        let query = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("watch", "true")
            .append_pair("allowWatchBookmarks", "true")
            .append_pair("resourceVersion", version)
            .append_pair("timeoutSeconds", &length.as_secs().to_string())
            .extend_pairs(scope.field_selector().map(|it| ("fieldSelector", it)))
            .extend_pairs(scope.label_selector().map(|it| ("labelSelector", it)))
            .finish();
        let request = get_request(&format!("{}?{query}", of_scope(scope).url_path));
        let body = in_time(self.open(request)).await?;
        Ok(body
            .into_data_stream()
            .map_err(io::Error::other)
            .into_async_read())
    }

    /// Makes a write at an API version of its kind that the cluster serves.
    pub(super) async fn write_at(
        &self,
        api_version: &str,
        write: &Write,
    ) -> Result<String, ApiError> {
        let target = collection(api_version, write.kind.plural(), &write.key.namespace);
        let name = &write.key.name;
        let patching = PatchParams {
            field_manager: Some(names::KINDLING.into()),
            ..Default::default()
        };
        let posting = PostParams {
            field_manager: Some(names::KINDLING.into()),
            ..Default::default()
        };
        let request = match &write.op {
            Op::Create(object) => {
                let mut object = object.clone();
                object["apiVersion"] = api_version.into();
                target.create(&posting, serde_json::to_vec(&object)?)
            }
            Op::Patch(patch) => target.patch(name, &patching, &Patch::Merge(patch)),
            Op::PatchStatus(patch) => {
                target.patch_subresource("status", name, &patching, &Patch::Merge(patch))
            }
            Op::Delete { uid } => {
                let preconditions = Preconditions {
                    uid: Some(uid.clone()),
                    resource_version: None,
                };
                target.delete(
                    name,
                    &DeleteParams::background().preconditions(preconditions),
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

    /// Sends a request, and parses its answer.
    pub(super) async fn fetch<T: DeserializeOwned>(&self, request: Built) -> Result<T, ApiError> {
        Ok(serde_json::from_str(&self.send(request).await?)?)
    }

    pub(super) async fn send(&self, request: Built) -> Result<String, ApiError> {
        in_time(async {
            let bytes = self.open(request).await?.collect_bytes().await?;
            String::from_utf8(bytes.into())
                .map_err(|_| ApiError::transient("the API server's answer is not UTF-8"))
        })
        .await
    }

    /// Returns the body of a successful answer, still unread.
    async fn open(&self, request: Built) -> Result<Body, ApiError> {
        let request = request.map_err(|error| ApiError::Refused(error.to_string()))?;
        let (head, body) = self
            .client
            .send(request.map(Body::from))
            .await?
            .into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let retry_after = head.headers.get(RETRY_AFTER);
        let seconds = retry_after.and_then(|value| value.to_str().ok()?.parse().ok());
        // Priority and fairness, and any balancer on the way, answer with plain text.
        let message = match serde_json::from_slice::<Status>(&body.collect_bytes().await?) {
            Ok(status) if !status.message.is_empty() => status.message,
            _ => format!("the API server answered {}", head.status),
        };
        let retry_after = Duration::from_secs(seconds.unwrap_or(0));
        Err(ApiError::of_status(head.status, message, retry_after))
    }
}

async fn in_time<T>(call: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    let seconds = REQUEST_TIMEOUT.as_secs();
    let late = |_| ApiError::transient(format!("the API server did not answer in {seconds} s"));
    tokio::time::timeout(REQUEST_TIMEOUT, call)
        .await
        .map_err(late)?
}

pub(super) fn get_request(path: &str) -> Built {
    http::Request::get(path)
        .body(Vec::new())
        .map_err(kube::core::request::Error::BuildRequest)
}

fn of_scope(scope: &Scope) -> Request {
    collection(scope.api_version, scope.kind.plural(), &scope.namespace)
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

fn event(about: &Write, uid: &str, warning: bool, reason: &str, message: &str) -> Event {
    let now = Timestamp::now();
    let prefix = names::label_value(&about.key.name);
    Event {
        metadata: ObjectMeta {
            name: Some(format!("{prefix}.{:x}", now.as_nanosecond())),
            ..Default::default()
        },
        involved_object: ObjectReference {
            api_version: Some(about.kind.api_version().into()),
            kind: Some(about.kind.name().into()),
            namespace: Some(about.key.namespace.to_string()),
            name: Some(about.key.name.to_string()),
            uid: Some(uid.into()),
            ..Default::default()
        },
        type_: Some(if warning { "Warning" } else { "Normal" }.into()),
        reason: Some(reason.into()),
        message: Some(message.into()),
        source: Some(EventSource {
            component: Some(names::KINDLING.into()),
            host: None,
        }),
        first_timestamp: Some(Time(now)),
        last_timestamp: Some(Time(now)),
        count: Some(1),
        ..Default::default()
    }
}
