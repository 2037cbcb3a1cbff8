//! Finds out which kinds the cluster serves, once for all namespaces.

use std::collections::HashMap;
use std::time::Instant;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use tokio::sync::Mutex;

use super::api::{Api, get_request};
use super::error::ApiError;
use super::scope::Scope;

/// The names that a discovery document lists, or why it could not be read.
struct Document {
    asked: Instant,
    names: Result<Vec<String>, ApiError>,
}

pub(super) struct Discovery {
    api: Api,
    /// The key is an API version, or `None` for the list of all API versions. The lock is held during a
    /// request, so that all who wait share its answer.
    documents: Mutex<HashMap<Option<&'static str>, Document>>,
}

impl Discovery {
    pub(super) fn new(api: Api) -> Self {
        Self {
            api,
            documents: Mutex::default(),
        }
    }

    /// Returns the scope at the API version that the cluster serves, if any, as of `since` or later.
    pub(super) async fn find(
        &self,
        scope: &Scope,
        since: Instant,
    ) -> Result<Option<Scope>, ApiError> {
        if scope.api_version == "v1" {
            return Ok(Some(scope.clone()));
        }
        for scope in scope.at_each_version() {
            let (version, plural) = (scope.api_version, scope.kind.plural());
            if self.lists(None, version, since).await?
                && self.lists(Some(version), plural, since).await?
            {
                return Ok(Some(scope));
            }
        }
        Ok(None)
    }

    async fn lists(
        &self,
        api_version: Option<&'static str>,
        name: &str,
        since: Instant,
    ) -> Result<bool, ApiError> {
        let mut documents = self.documents.lock().await;
        let is_recent = |document: &Document| {
            let pause = document.names.as_ref().err().map(ApiError::retry_after);
            document.asked + pause.unwrap_or_default() >= since
        };
        let document = match documents.remove(&api_version).filter(is_recent) {
            Some(document) => document,
            None => Document {
                asked: Instant::now(),
                names: self.read(api_version).await,
            },
        };
        let found = match &document.names {
            Ok(names) => Ok(names.iter().any(|listed| listed == name)),
            Err(ApiError::NotFound(_)) => Ok(false),
            Err(error) => Err(error.clone()),
        };
        documents.insert(api_version, document);
        found
    }

    async fn read(&self, api_version: Option<&str>) -> Result<Vec<String>, ApiError> {
        if let Some(api_version) = api_version {
            let request = get_request(&format!("/apis/{api_version}"));
            let list: APIResourceList = self.api.fetch(request).await?;
            return Ok(list.resources.into_iter().map(|it| it.name).collect());
        }
        let list: APIGroupList = self.api.fetch(get_request("/apis")).await?;
        let versions = list.groups.into_iter().flat_map(|group| group.versions);
        Ok(versions.map(|it| it.group_version).collect())
    }
}
