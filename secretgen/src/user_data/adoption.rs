//! Takes over someone else's pointer Secret, such as the installer's, and gives it back.
//!
//! What Kindling writes over is saved in the Secret itself, so that giving it back needs no other object.

use std::fmt::Display;

use kindling_schemas::kinds::{Data, Object, Secret};
use kindling_schemas::pointer::{Pointer, PointerError, Target};
use kindling_schemas::{Reason, Write, names};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::layout::{DISABLE_TEMPLATING, MCO_OPT_OUT, TOKEN, USER_DATA};
use crate::condition::ConditionState;
use crate::pki::Bundle;

/// This key of an adopted Secret holds its [`Original`].
pub(crate) const ORIGINAL: &str = "kindling-original";

// Kindling sets these on an adopted Secret, and nothing else.
const KEYS: [&str; 3] = [USER_DATA, DISABLE_TEMPLATING, TOKEN];
const LABELS: [&str; 4] = [
    names::MANAGED_BY,
    MCO_OPT_OUT,
    names::POOL,
    names::BOOT_MEDIA,
];
const ANNOTATIONS: [&str; 7] = [
    names::BOOT_CONFIG,
    names::SHARED,
    names::URL,
    names::CA_SHA256,
    names::CA_NOT_AFTER,
    names::MINT,
    names::TOKEN_ENDED,
];

/// The values that [`KEYS`] and [`LABELS`] had before the adoption.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Original {
    data: Map<String, Value>,
    labels: Map<String, Value>,
}

impl Original {
    fn of(secret: &Object<Secret>) -> Self {
        let key = |key: &str| Some((key.into(), Data::encode(secret.body.data.get(key)?)));
        let label = |name: &str| Some((name.into(), secret.meta.label(name)?.into()));
        Self {
            data: KEYS.into_iter().filter_map(key).collect(),
            labels: LABELS.into_iter().filter_map(label).collect(),
        }
    }
}

/// Returns whether the Secret's owner has handed it to Kindling.
pub(crate) fn is_offered(secret: &Object<Secret>) -> bool {
    secret.meta.is_labelled(names::ADOPT)
        && (is_adopted(secret) || !secret.meta.has_annotation(names::BOOT_CONFIG))
}

/// Returns whether Kindling has taken the Secret over and saved its original contents.
pub fn is_adopted(secret: &Object<Secret>) -> bool {
    secret.body.data.get(ORIGINAL).is_some()
}

/// Returns whether the owner of an adopted Secret wants it back.
pub(crate) fn is_withdrawn(secret: &Object<Secret>) -> bool {
    is_adopted(secret) && !is_offered(secret)
}

/// Returns the write that puts the original bytes back, or `None` if the Secret is not adopted.
pub fn release(secret: &Object<Secret>) -> Option<Write> {
    let saved = secret.body.data.get(ORIGINAL)?;
    let restore = |names: &[&str], values: &Map<_, _>| -> Map<_, _> {
        names
            .iter()
            .map(|name| ((*name).into(), json!(values.get(*name))))
            .collect()
    };
    let (labels, data) = match serde_json::from_slice::<Original>(saved) {
        Ok(original) => (original.labels, json!(restore(&KEYS, &original.data))),
        // What is left of a damaged original is kept for its owner.
        Err(_) => (
            Map::new(),
            json!({format!("{ORIGINAL}-damaged"): Data::encode(saved)}),
        ),
    };
    let mut patch = json!({
        "metadata": {"labels": restore(&LABELS, &labels), "annotations": restore(&ANNOTATIONS, &Map::new())},
        "data": data,
    });
    patch["metadata"]["labels"][names::ADOPT] = Value::Null;
    patch["data"][ORIGINAL] = Value::Null;
    Some(Write::patch(secret, patch))
}

/// Removes a Secret that has served its purpose. One that was adopted is given back instead.
pub(crate) fn discard(secret: &Object<Secret>) -> Write {
    release(secret).unwrap_or_else(|| Write::delete(secret))
}

/// Returns the Secret's original pointer aimed at Kindling, and the value of [`ORIGINAL`].
///
/// The error is the Ready condition, and says why the Secret cannot be adopted.
pub(crate) fn adopt(
    secret: &Object<Secret>,
    target: &Target,
) -> Result<(Pointer, String), ConditionState> {
    let cannot = |why: &dyn Display| {
        let message = format!(
            "{secret}: {why}; fix it, or remove the label {}",
            names::ADOPT
        );
        ConditionState::failed(Reason::AdoptionFailed, message)
    };
    let original = match secret.body.data.get(ORIGINAL) {
        Some(saved) => {
            serde_json::from_slice(saved).map_err(|_| cannot(&"the saved original is damaged"))?
        }
        None if secret.meta.has_annotation(names::BOOT_CONFIG) => {
            return Err(cannot(&"the saved original is gone"));
        }
        None => Original::of(secret),
    };
    let user_data = original.data.get(USER_DATA).and_then(Data::decode_value);
    let pointer = user_data
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .ok_or_else(|| cannot(&"its userData is not JSON"))?;
    let pointer = Pointer::from_json(pointer)
        .ok_or_else(|| cannot(&"its userData is not an Ignition config"))?;
    let spec = pointer.spec().map_err(|why| cannot(&why))?;
    if !target.compression.suits(spec) {
        let message = format!(
            "{secret} keeps its spec, {spec}, and gzip needs 3.1.0 or later; \
             set spec.pointer.compression to none in this BootConfig"
        );
        return Err(ConditionState::failed(
            Reason::CompressionUnsupported,
            message,
        ));
    }
    let pointer = retarget(pointer, target).map_err(|why| cannot(&why))?;
    Ok((pointer, json!(original).to_string()))
}

/// Sends someone else's pointer to Kindling in place of OpenShift's server.
pub(crate) fn retarget(pointer: Pointer, target: &Target) -> Result<Pointer, PointerError> {
    pointer.retarget(target, |pem| {
        let mut certificates = Bundle::parse(pem)
            .into_iter()
            .flat_map(|bundle| bundle.certificates);
        certificates.any(|ca| {
            ca.subject.contains("machine-config-server") || ca.subject.contains("OU=openshift")
        })
    })
}
