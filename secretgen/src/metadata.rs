//! The labels, annotations and owners that the controller writes on objects of any kind.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kindling_schemas::kinds::Object;
use kindling_schemas::{Owner, Write, names};
use serde_json::{Value, json};

/// Returns the metadata of a new object that Kindling manages.
pub(crate) fn managed(annotation: Option<(&str, String)>) -> ObjectMeta {
    ObjectMeta {
        labels: Some([(names::MANAGED_BY.into(), names::KINDLING.into())].into()),
        annotations: annotation.map(|(name, value)| [(name.into(), value)].into()),
        ..ObjectMeta::default()
    }
}

/// Returns a merge patch that sets these annotations, and removes those that are null.
pub(crate) fn annotating(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

/// Returns the object's owners with this one among them, or `None` if it is there already.
///
/// A restore drops owners, or leaves them with UIDs that no longer exist.
pub(crate) fn owners_with<T>(object: &Object<T>, mut owner: Owner) -> Option<Vec<Owner>> {
    if object
        .meta
        .owners
        .iter()
        .any(|known| known.uid == owner.uid)
    {
        return None;
    }
    let mut owners = object.meta.owners.clone();
    owners.retain(|known| known.kind != owner.kind || known.name != owner.name);
    // An object may have only one controller.
    if owners.iter().any(|known| known.controller == Some(true)) {
        owner.controller = None;
    }
    owners.push(owner);
    Some(owners)
}

/// Returns the write that adds this owner, if the object lacks it.
pub(crate) fn repair_owner<T>(object: &Object<T>, owner: Owner) -> Option<Write> {
    let patch = json!({"metadata": {"ownerReferences": owners_with(object, owner)?}});
    Some(Write::patch(object, patch))
}
