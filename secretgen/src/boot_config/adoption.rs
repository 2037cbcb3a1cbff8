//! Taking over someone else's pointer Secret, such as the installer's, and giving it back.
//!
//! What Kindling writes over is saved in the Secret itself, so that giving it back needs no other object.

use kindling_schemas::kinds::{Data, Object, Secret};
use kindling_schemas::pointer::{Pointer, Target};
use kindling_schemas::{Write, names};
use serde_json::{Map, Value, json};

use super::recipe::{ANNOTATIONS, COMPRESSION_UNSUPPORTED, KEYS, LABELS, USER_DATA};
use super::secret::{Step, unready};
use crate::pointer::retarget;

/// Holds the merge patch that undoes the adoption.
const ORIGINAL: &str = "kindling-original";

pub(crate) fn is_offered(secret: &Object<Secret>) -> bool {
    secret.meta.label(names::ADOPT) == Some("true")
        && (is_adopted(secret) || secret.meta.annotation(names::BOOT_CONFIG).is_none())
}

pub fn is_adopted(secret: &Object<Secret>) -> bool {
    secret.body.data.get(ORIGINAL).is_some()
}

pub(crate) fn is_withdrawn(secret: &Object<Secret>) -> bool {
    is_adopted(secret) && !is_offered(secret)
}

/// Puts the original bytes back. `None` if the Secret is not adopted.
pub fn release(secret: &Object<Secret>) -> Option<Write> {
    let original = secret.body.data.get(ORIGINAL)?;
    let readable = saved(secret);
    let saved = readable.clone().unwrap_or_default();
    let restore = |field: &str, names: &[&str]| -> Map<_, _> {
        names
            .iter()
            .map(|name| ((*name).into(), saved[field][name].clone()))
            .collect()
    };
    let mut patch = json!({
        "metadata": {"labels": restore("labels", &LABELS), "annotations": restore("annotations", &ANNOTATIONS)},
        "data": restore("data", &KEYS),
    });
    patch["metadata"]["labels"][names::ADOPT] = Value::Null;
    if readable.is_none() {
        // All that is left of it is kept for its owner.
        patch["data"] = json!({format!("{ORIGINAL}-damaged"): Data::encode(original)});
    }
    patch["data"][ORIGINAL] = Value::Null;
    Some(Write::patch(secret, patch))
}

/// Removes a Secret that has served its purpose. One that was adopted is given back instead.
pub(crate) fn discard(secret: &Object<Secret>) -> Write {
    release(secret).unwrap_or_else(|| Write::delete(secret))
}

fn saved(secret: &Object<Secret>) -> Option<Value> {
    serde_json::from_slice(secret.body.data.get(ORIGINAL)?).ok()
}

/// The keys that differ in an adopted Secret. The error says why it cannot be adopted.
pub(super) fn data(
    secret: &Object<Secret>,
    target: &Target,
) -> Result<[(&'static str, String); 2], Step> {
    let cannot = |why: &str| {
        unready(
            "AdoptionFailed",
            format!(
                "{secret}: {why}; mend it, or remove the label {}",
                names::ADOPT
            ),
        )
    };
    let saved = match is_adopted(secret) {
        true => saved(secret).ok_or_else(|| cannot("the saved original is damaged"))?,
        false if secret.meta.annotation(names::BOOT_CONFIG).is_some() => {
            return Err(cannot("the saved original is gone"));
        }
        false => {
            let data = KEYS
                .into_iter()
                .filter_map(|key| Some((key.into(), Data::encode(secret.body.data.get(key)?))));
            let labels = LABELS
                .into_iter()
                .filter_map(|name| Some((name.into(), secret.meta.label(name)?.into())));
            json!({"data": Value::Object(data.collect()), "labels": Value::Object(labels.collect())})
        }
    };
    let original = Data::decode_value(&saved["data"][USER_DATA])
        .and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let original = original.ok_or_else(|| cannot("its userData is not JSON"))?;
    let original = Pointer::from_json(original)
        .ok_or_else(|| cannot("its userData is not an Ignition config"))?;
    let spec = original.spec().map_err(|why| cannot(&why.to_string()))?;
    if !target.compression.suits(spec) {
        let message = format!(
            "{secret} keeps its spec, {spec}, and gzip needs 3.1.0 or later; \
             set spec.pointer.compression to none in this BootConfig"
        );
        return Err(unready(COMPRESSION_UNSUPPORTED, message));
    }
    let pointer = retarget(original, target).map_err(|why| cannot(&why.to_string()))?;
    Ok([
        (USER_DATA, pointer.expose().to_string()),
        (ORIGINAL, saved.to_string()),
    ])
}
