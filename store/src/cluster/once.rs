//! Reads a scope once, for a command that only looks. It needs no right to watch.

use kindling_schemas::kinds::AnyObject;

use super::api::{Api, Content};
use super::connection::Cluster;
use super::error::ApiError;
use super::scope::Scope;
use super::wire::decode;

/// Why a scope could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The user lacks the right.
    #[error("you may not read {0}")]
    Forbidden(Scope),
    /// The request failed for the cause that is given.
    #[error("cannot read {0}: {1}")]
    Failed(Scope, String),
}

impl Cluster {
    /// Reads the objects of a scope. An object that does not exist gives nothing, and so does a kind that the cluster lacks.
    pub async fn read(&self, scope: &Scope) -> Result<Vec<AnyObject>, ReadError> {
        for versioned in scope.at_each_version() {
            match read(&self.api, &versioned).await {
                Ok(objects) => return Ok(objects),
                Err(ApiError::NotFound(_)) => {}
                Err(ApiError::Forbidden(_)) => return Err(ReadError::Forbidden(scope.clone())),
                Err(other) => return Err(ReadError::Failed(scope.clone(), other.to_string())),
            }
        }
        Ok(Vec::new())
    }
}

async fn read(api: &Api, scope: &Scope) -> Result<Vec<AnyObject>, ApiError> {
    let in_one_place = !scope.namespace.is_empty() || !scope.kind.is_namespaced();
    if let Some(name) = scope.name.as_ref().filter(|_| in_one_place) {
        let text = api.get(scope, name).await?;
        return Ok(vec![decode(scope.kind, &text)]);
    }
    let mut objects = Vec::new();
    let keep = |text: &str| {
        objects.push(decode(scope.kind, text));
        Ok(())
    };
    api.list(scope, Content::Whole, keep).await?;
    Ok(objects)
}
